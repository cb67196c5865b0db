// Shared memory that its owner lends to a device, so that an upload needs no copy on the training
// thread.

/** For each block that is on loan, whether the device has finished with it. */
const loans = new WeakMap<ArrayBufferLike, () => boolean>();

/** Lends a block. Its owner must not change it until {@link takeBack} succeeds. */
export function lend(block: SharedArrayBuffer): void {
  loans.set(block, () => true);
}

/**
 * For a device's `upload`: says whether the values are on loan, and so need no copy.
 *
 * @param isDone Says whether the device has finished reading them.
 */
export function borrow(values: ArrayBufferView, isDone: () => boolean): boolean {
  if (!loans.has(values.buffer)) return false;
  loans.set(values.buffer, isDone);
  return true;
}

/** Ends a loan and returns true, or returns false if a device still has to read the block. */
export function takeBack(block: SharedArrayBuffer): boolean {
  if (loans.get(block)?.() === false) return false;
  loans.delete(block);
  return true;
}
