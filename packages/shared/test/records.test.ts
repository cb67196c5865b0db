import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readRecordBatches } from '../dist/event-files.js';
import { frameRecord, maskedCrc32c } from '../dist/records.js';

const path = join(scratchDir(), 'records');
const payloads = fc.array(fc.uint8Array({ maxLength: 40 }), { minLength: 1, maxLength: 8 });

async function read(bytes, found = []) {
  writeFileSync(path, bytes);
  for await (const { bytes, ends } of readRecordBatches(path)) {
    found.push(
      ...ends.map((end, i) => Uint8Array.from(bytes.subarray((ends[i - 1] ?? 0) + 12, end - 4))),
    );
  }
  return found;
}

test('masks the standard CRC32C check value', () => {
  const unrotated = (maskedCrc32c(Buffer.from('123456789')) - 0xa282ead8) >>> 0;
  expect(((unrotated << 15) | (unrotated >>> 17)) >>> 0).toBe(0xe3069283);
});

test('a file cut anywhere gives exactly its whole records', () =>
  fc.assert(
    fc.asyncProperty(payloads, fc.nat(), async (list, cut) => {
      const file = Buffer.concat(list.map(frameRecord));
      const size = cut % (file.length + 1);
      let end = 0;
      const whole = list.filter((payload) => {
        end += payload.length + 16;
        return end <= size;
      });
      expect(await read(file.subarray(0, size))).toEqual(whole);
    }),
  ));

test('any flipped bit is an error that names the record, after the good ones', () =>
  fc.assert(
    fc.asyncProperty(payloads, fc.nat(), async (list, bit) => {
      const records = list.map(frameRecord);
      const last = records.at(-1);
      last[(bit >> 3) % last.length] ^= 1 << (bit & 7);
      const file = Buffer.concat(records);
      const found = [];
      await expect(read(file, found)).rejects.toThrow(
        `${path}: the record at byte ${file.length - last.length} `,
      );
      expect(found).toEqual(list.slice(0, -1));
    }),
  ));

test('reads records that are longer than a chunk', async () => {
  const list = [3, 700_000, 0, 262_130, 5].map((length) => new Uint8Array(length).fill(length));
  const found = await read(Buffer.concat(list.map(frameRecord)));
  expect(found.map((payload, i) => Buffer.compare(payload, list[i]))).toEqual([0, 0, 0, 0, 0]);
});
