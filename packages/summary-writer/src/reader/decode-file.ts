import { messageOf } from '@pkg/shared/errors';
import { corruptRecord, readRecordBatches } from '@pkg/shared/event-files';
import { FOOTER_BYTES, HEADER_BYTES } from '@pkg/shared/records';
import protobuf from 'protobufjs/minimal.js';
import { Event } from '../../generated/events.js';

/**
 * Decodes a file's events for `visit`, and yields after each chunk of them.
 *
 * @param isWanted For a quick search: only the chunks that it accepts are decoded, and payload
 * checksums are skipped.
 * @throws `ERR_CORRUPT_RECORD`, after yielding for the events before the damage.
 */
export async function* decodeFile(
  file: string,
  visit: (event: Event, offset: number) => void,
  isWanted?: (chunk: Buffer) => boolean,
): AsyncGenerator<void> {
  for await (const { offset, bytes, ends } of readRecordBatches(file, 0, {
    checksPayloads: !isWanted,
  })) {
    if (isWanted && !isWanted(bytes)) continue;
    const reader = protobuf.Reader.create(bytes);
    let start = 0;
    try {
      for (const end of ends) {
        reader.pos = start + HEADER_BYTES;
        visit(Event.decode(reader, end - FOOTER_BYTES - reader.pos), offset + start);
        start = end;
      }
    } catch (error) {
      yield;
      throw corruptRecord(file, offset + start, `is not an event (${messageOf(error)})`);
    }
    yield;
  }
}
