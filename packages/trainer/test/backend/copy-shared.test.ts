import fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyShared } from '../../dist/backend/copy-shared.js';

const arrays = fc.constantFrom(Float32Array, Int32Array, Uint8Array);

test('copies as set does, between views of any type and offset', () => {
  const length = fc.noBias(fc.nat(2000));
  fc.assert(
    fc.property(arrays, arrays, length, fc.nat(9), (Target, Source, count, offset) => {
      const source = Source.from({ length: count + 3 }, (_, at) => 1.5 * at - 9).subarray(3);
      const [got, wanted] = [copyShared, (to, from, at) => to.set(from, at)].map((copy) => {
        const memory = new SharedArrayBuffer(4 * (count + 16));
        copy(new Target(memory, 12, count + 10), source, offset);
        return Buffer.from(memory);
      });
      expect(got.equals(wanted)).toBe(true);
    }),
  );
});

test.each([-1, 1])('refuses to write outside the target, at the offset %i', (offset) => {
  const target = new Float32Array(new SharedArrayBuffer(8000), 40, 1000);
  expect(() => copyShared(target, new Float32Array(1000), offset)).toThrow(RangeError);
});
