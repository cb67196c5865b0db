/**
 * The processes of one run. Each call blocks until every rank has made it, so all ranks must make
 * the same calls in the same order. If one calls `fail` instead, the others' calls throw.
 */
export interface Cluster {
  readonly rank: number;
  readonly worldSize: number;
  /** Replaces each element with its sum over the ranks. */
  sum(values: Float32Array): void;
  /** Whether the flag is set on any rank. */
  any(flag: boolean): boolean;
  /** Every rank's value, in rank order. Values must survive structured cloning. */
  gather<Value>(value: Value): Value[];
  /** Rank 0's value. */
  broadcast<Value>(value: Value): Value;
  /** Tells the other ranks of an error here. Only the first failure in the run counts. */
  fail(error: unknown): void;
  /** Waits until every rank has cleaned up, since a launcher kills them all when one exits. */
  leave(): void;
}

/** A job of one process. */
export const ALONE: Cluster = {
  rank: 0,
  worldSize: 1,
  sum: () => {},
  any: (flag) => flag,
  gather: (value) => [value],
  broadcast: (value) => value,
  fail: () => {},
  leave: () => {},
};
