import { deserialize, serialize } from 'node:v8';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import type { Cluster } from './cluster.js';
import type { Mpi } from './mpi.js';

/**
 * One run's ranks. Every call starts with the same tiny all-reduce, the roll call, so a rank that
 * has failed can report that whichever call the others are in. They then all throw and clean up,
 * and rank 0 still flushes and uploads its logs, which `MPI_Abort` would not let it do.
 */
export class MpiCluster implements Cluster {
  readonly rank: number;
  readonly worldSize: number;
  readonly #mpi: Mpi;
  readonly #answers = new Float32Array(2);
  #failure: SidelogError | undefined;

  constructor(mpi: Mpi) {
    this.rank = mpi.rank;
    this.worldSize = mpi.worldSize;
    this.#mpi = mpi;
    mpi.isAwaited = true;
  }

  any(flag: boolean): boolean {
    const isSet = this.#rollCall(flag, undefined);
    if (this.#failure) throw this.#failure;
    return isSet;
  }

  sum(values: Float32Array): void {
    this.any(false);
    this.#mpi.sum(values);
  }

  gather<Value>(value: Value): Value[] {
    // Serialising may throw, which must happen before the others are told to go ahead.
    const bytes = serialize(value);
    this.any(false);
    return this.#mpi.gather(bytes).map((each) => deserialize(each));
  }

  broadcast<Value>(value: Value): Value {
    const mine = this.rank === 0 ? serialize(value) : new Uint8Array();
    this.any(false);
    const bytes = this.#mpi.broadcast(mine);
    return this.rank === 0 ? value : deserialize(bytes);
  }

  fail(error: unknown): void {
    this.#rollCall(false, messageOf(error));
  }

  leave(): void {
    const knewOfFailure = this.#failure !== undefined;
    this.#rollCall(false, undefined);
    this.#mpi.sum(this.#answers);
    this.#mpi.isAwaited = false;
    if (this.#failure && !knewOfFailure) throw this.#failure;
  }

  #rollCall(flag: boolean, message: string | undefined): boolean {
    if (this.#failure) return false;
    const answers = this.#answers;
    answers[0] = Number(flag);
    answers[1] = Number(message !== undefined);
    this.#mpi.sum(answers);
    if (answers[1] > 0) {
      const messages = this.#mpi.gather(serialize(message)).map((each) => deserialize(each));
      const rank = messages.findIndex((each) => each !== undefined);
      this.#failure = new SidelogError('ERR_RANK_FAILED', `Rank ${rank} failed: ${messages[rank]}`);
    }
    return answers[0] > 0;
  }
}
