import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Cluster } from '../distributed/cluster.js';
import type { Snapshot } from './format.js';
import type { Retention } from './retention.js';
import type { CheckpointStore } from './store.js';

/** The options that a hook may give when it asks for a save. */
export interface SaveRequest {
  /** Keeps at least this many of the newest checkpoints, beside the best. */
  keepLast?: number;
  /** Makes this checkpoint the best. */
  isBest?: boolean;
}

export const keepLastSchema: v.GenericSchema<number> = v.union(
  [integer(1), v.literal(Number.POSITIVE_INFINITY)],
  'a whole number of at least 1, or Infinity',
);

const requestSchema = v.strictObject({
  keepLast: v.optional(keepLastSchema),
  isBest: v.optional(v.boolean()),
});

/**
 * Collects the hooks' requests for a checkpoint, from every rank, and makes one save when the loop
 * allows it.
 */
export class Checkpointer {
  readonly #cluster: Cluster;
  readonly #retention: Retention;
  /** On rank 0 only. */
  readonly #store: CheckpointStore | undefined;
  #requests: SaveRequest[] = [];
  /** Where the run stood at its last checkpoint, or at its start, and whether that one is the best. */
  #saved: { point: string; isBest: boolean };
  #hasSaved = false;
  #isClosed = false;

  constructor(
    cluster: Cluster,
    retention: Retention,
    store: CheckpointStore | undefined,
    point: string,
  ) {
    this.#cluster = cluster;
    this.#retention = retention;
    this.#store = store;
    this.#saved = { point, isBest: false };
  }

  /** Whether the run is set up to save checkpoints. */
  get isInUse(): boolean {
    return this.#retention.isSet || this.#requests.length > 0 || this.#hasSaved;
  }

  keepAtLeast(keepLast: number): void {
    parseOptions('keepCheckpoints', requestSchema, { keepLast });
    this.#retention.declare(keepLast);
  }

  request(request: SaveRequest = {}): void {
    if (this.#isClosed) {
      throw new SidelogError(
        'ERR_INVALID_ARGUMENT',
        'saveCheckpoint: the last stage that can ask for a save is afterTrain',
      );
    }
    this.#requests.push(parseOptions('saveCheckpoint', requestSchema, request));
  }

  /** Starts to send what an earlier attempt left unsent. Call it once hooks have said what to keep. */
  start(): void {
    this.#store?.start();
  }

  /** Whether any rank has asked for a save. */
  isAsked(): boolean {
    return this.#cluster.any(this.#requests.length > 0);
  }

  /**
   * Starts the save that was asked for, unless this point of the run has been saved already.
   *
   * @param point Identifies the run's current position.
   */
  async save(point: string, take: () => Promise<Snapshot | undefined>): Promise<void> {
    const requests = this.#cluster.gather(this.#requests.splice(0)).flat();
    for (const { keepLast } of requests) if (keepLast) this.#retention.request(keepLast);
    const isBest = requests.some((request) => request.isBest);
    if (point === this.#saved.point && (this.#saved.isBest || !isBest)) return;
    this.#saved = { point, isBest };
    this.#hasSaved = true;
    // Only one snapshot is in memory at a time.
    await this.#store?.written();
    const snapshot = await take();
    if (snapshot) this.#store?.save(snapshot, isBest);
  }

  /** Refuses any further request, since no save would follow it. */
  close(): void {
    this.#isClosed = true;
  }
}
