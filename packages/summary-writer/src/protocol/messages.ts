// What the caller and the sidecar say to each other over their MessageChannel.
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import type { PlainError } from '@pkg/shared/errors';
import type { MirrorSpec } from '@pkg/shared/mirror';
import type { Job } from './jobs.js';

/** What the sidecar starts with. */
export interface SidecarData {
  port: MessagePort;
  signals: SharedArrayBuffer;
  scalars: SharedArrayBuffer;
}

/** A directory tree and where it is mirrored to. */
export interface MirrorTarget {
  directory: string;
  spec: MirrorSpec;
}

export interface WriterSettings {
  directory: string;
  flushIntervalMs: number;
  renderTimeoutMs: number;
  purgeStep?: number;
  mirror?: MirrorTarget;
}

/** A job's share of the caller's memory budget. The sidecar releases it when the job is done. */
export interface Reservation {
  /** Counted in {@link Signal.pendingKiB}. */
  kibibytes: number;
  /** A cell that stays non-zero while the job's block of the arena is in use. */
  busy?: Int32Array;
}

/** Something that the caller awaits, for a writer and its children. */
export type Request = { action: 'flush' | 'close' } | { action: 'sync'; remove: readonly string[] };

export type Command =
  | { type: 'open'; writer: number; settings: WriterSettings }
  | { type: 'series'; writer: number; series: number; tag: string; description?: string }
  | { type: 'job'; writer: number; job: Job; reservation: Reservation }
  | { type: 'request'; id: number; writers: number[]; request: Request }
  | { type: 'page' }
  /** The caller has dropped its arena, in answer to a `release` notice. */
  | { type: 'release' }
  | { type: 'exit'; withMirrors: boolean };

/** A command, and how many scalars were logged before it, which fixes its place in call order. */
export interface Envelope {
  command: Command;
  scalarsBefore: number;
}

export type Notice =
  | { type: 'error'; writer: number; error: PlainError; lost: boolean }
  /** A large backlog is over, and its memory should go back to the system. */
  | { type: 'release' }
  | { type: 'reply'; id: number; error?: PlainError };

/** The messages that wait on a port, taken one by one without the event loop. */
export function* takeMessages<Message>(port: MessagePort): Generator<Message> {
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) {
    yield next.message;
  }
}
