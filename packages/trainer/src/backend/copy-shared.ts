import { types } from 'node:util';

/** Below this, making two views takes longer than the copy. */
const MIN_BYTES = 2 ** 10;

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
  // `set` refuses to write outside the target, which a view of the target's buffer would do.
  const isInside = offset >= 0 && offset + source.length <= target.length;
  if (!isSameType || !isInside || source.byteLength < MIN_BYTES) {
    target.set(source, offset);
    return;
  }
  // Filling a buffer with a pattern of its own length is one `memcpy`.
  const start = target.byteOffset + offset * target.BYTES_PER_ELEMENT;
  Buffer.from(target.buffer, start, source.byteLength).fill(
    new Uint8Array(source.buffer, source.byteOffset, source.byteLength),
  );
}
