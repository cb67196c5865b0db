import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';

/** The key under which a step says how much its batch counts, if that is not its size. */
export const BATCH_WEIGHT = 'batchWeight';

/** Gives back a weight that has been read, or throws if no mean can be taken with it. */
export function checkBatchWeight(weight: unknown): number {
  if (typeof weight === 'number' && Number.isFinite(weight) && weight >= 0) return weight;
  throw new SidelogError(
    'ERR_INVALID_STEP',
    `A step's ${BATCH_WEIGHT} must be a number or a scalar tensor of at least 0, got ${describe(weight)}`,
  );
}
