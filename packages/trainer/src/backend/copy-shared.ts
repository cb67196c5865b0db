import { types } from 'node:util';

/** Below this, making two views takes longer than the copy. */
const LEAST_BYTES = 2 ** 10;

/**
 * Does `target.set(source, offset)`, but several times as fast where the target is shared memory,
 * which `set` fills a word or even a byte at a time.
 */
export function copyShared(
  target: Float32Array | Int32Array | Uint8Array,
  source: ArrayLike<number>,
  offset = 0,
): void {
  const isSameType = types.isTypedArray(source) && source.constructor === target.constructor;
  if (!isSameType || source.byteLength < LEAST_BYTES) {
    target.set(source, offset);
    return;
  }
  const start = target.byteOffset + offset * target.BYTES_PER_ELEMENT;
  Buffer.from(target.buffer, start, source.byteLength).fill(
    new Uint8Array(source.buffer, source.byteOffset, source.byteLength),
  );
}
