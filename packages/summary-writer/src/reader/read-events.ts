import { fileURLToPath } from 'node:url';
import type { LoggedEvent } from './event-types.js';

/**
 * Streams what was logged to an event file or a directory tree, by this package or any other
 * writer: run by run, in the order written. A truncated last record ends a file quietly.
 *
 * @throws `ERR_CORRUPT_RECORD`, with the file and offset, after the events before the damage.
 */
export async function* readEvents(path: string | URL): AsyncGenerator<LoggedEvent, void> {
  // Loaded here so that a program that only logs never loads the decoders on its own thread.
  const { readEventBatches } = await import('./event-batches.js');
  for await (const events of readEventBatches(path instanceof URL ? fileURLToPath(path) : path)) {
    for (let i = 0; i < events.length; i++) yield events[i];
  }
}
