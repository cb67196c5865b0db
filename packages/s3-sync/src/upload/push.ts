import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import type { PushSettings, TransferSummary } from '../caller/options.js';
import type { Location } from '../layout/location.js';
import { ifPresent } from '../local/read.js';
import { Uploader } from './uploader.js';

export async function pushTree(
  directory: string,
  location: Location,
  settings: PushSettings,
): Promise<TransferSummary> {
  const { watch, timeoutMs, signal = new AbortController().signal } = settings;
  if (!(await ifPresent(stat(directory)))?.isDirectory()) {
    throw new SidelogError('ERR_INVALID_ARGUMENT', `${printable(directory)} is not a directory`);
  }
  const onError = settings.onError ?? (watch ? (error) => process.emitWarning(error) : undefined);
  const uploader = new Uploader(directory, location, { ...settings, onError });
  if (watch) {
    await uploader.connect({ timeoutMs });
    uploader.watch();
    if (!signal.aborted) await once(signal, 'abort');
    await uploader.close({ timeoutMs });
  } else {
    signal.throwIfAborted();
    await uploader.finish({ timeoutMs, signal });
  }
  return uploader.tally.summary;
}
