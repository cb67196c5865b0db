// Hosts the mirrors. A call on a mirror that is not running starts it, so one that was lost with
// its thread comes back by itself.
import { parentPort } from 'node:worker_threads';
import { type PlainError, toPlainError } from '@pkg/shared/errors';
import type { Mirror, MirrorModule } from '@pkg/shared/mirror';
import type { MirrorTarget } from '../protocol/messages.js';

export type MirrorCall =
  | { method: 'open' }
  | { method: 'sync'; remove: readonly string[]; folder?: string }
  | { method: 'close'; exiting: boolean };

export interface MirrorTask {
  key: string;
  target: MirrorTarget;
  call: MirrorCall;
}

/** Posted to the sidecar when a mirror's background work fails. */
export interface MirrorFailure {
  key: string;
  error: PlainError;
}

interface Hosted {
  mirror: Promise<Mirror>;
  closing?: Promise<unknown>;
}

const hosted = new Map<string, Hosted>();

/** Makes one call on a mirror, and returns its error if it fails. */
export default async function callMirror({
  key,
  target,
  call,
}: MirrorTask): Promise<PlainError | undefined> {
  let entry = hosted.get(key);
  if (!entry || (entry.closing && call.method === 'open')) {
    // Two mirrors must never write to one place at once.
    entry = { mirror: Promise.resolve(entry?.closing).then(() => open(key, target)) };
    hosted.set(key, entry);
  }
  try {
    if (call.method === 'close') await close(key, entry, call.exiting);
    else if (call.method === 'sync')
      await (await entry.mirror).sync({ remove: call.remove, folder: call.folder });
    else await entry.mirror;
    return undefined;
  } catch (error) {
    return toPlainError(error, 'ERR_MIRROR_FAILED');
  }
}

async function open(key: string, { directory, spec }: MirrorTarget): Promise<Mirror> {
  const { openMirror }: MirrorModule = await import(spec.module);
  const onError = (error: Error): void =>
    parentPort?.postMessage({
      key,
      error: toPlainError(error, 'ERR_MIRROR_FAILED'),
    } satisfies MirrorFailure);
  return openMirror({ directory, options: spec.options, onError });
}

async function close(key: string, entry: Hosted, exiting: boolean): Promise<void> {
  const closed = entry.mirror.then((mirror) => mirror.close({ exiting }));
  entry.closing = closed.catch(() => {});
  try {
    await closed;
  } finally {
    if (hosted.get(key) === entry) hosted.delete(key);
  }
}
