import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Binding, DataType } from '../backend/native/binding.js';
import { encodeSavedModel } from './saved-model.js';
import type { Work } from './work.js';

/** A TensorFlow session that runs one sequence of ops for one set of fetches. */
export class Graph {
  readonly #binding: Binding;
  readonly #id: number;
  readonly #inputNames: string;
  readonly #outputNames: string;

  constructor(binding: Binding, work: Work) {
    const { bytes, tag, inputNames, outputNames } = encodeSavedModel(work);
    // The binding loads graphs only from disk.
    const directory = mkdtempSync(join(tmpdir(), 'sidelog-graph-'));
    try {
      writeFileSync(join(directory, 'saved_model.pb'), bytes);
      this.#id = binding.loadSavedModel(directory, tag);
    } finally {
      rmSync(directory, { recursive: true });
    }
    this.#binding = binding;
    this.#inputNames = inputNames;
    this.#outputNames = outputNames;
  }

  /** Runs on the feeds and scalars of `work`, and returns the ids of the fetches. */
  run({ feeds, scalars }: Work): number[] {
    const binding = this.#binding;
    const packed = binding.createTensor(
      [scalars.length],
      DataType.float32,
      new Float32Array(scalars),
    );
    try {
      const fetched = binding.runSavedModel(
        this.#id,
        [...feeds, packed],
        this.#inputNames,
        this.#outputNames,
      );
      return fetched.map(({ id }) => id);
    } finally {
      binding.deleteTensor(packed);
    }
  }

  /** Whether a run on `work` gives, bit for bit, the tensors that `expected` names. */
  reproduces(work: Work, expected: number[]): boolean {
    const fetched = this.run(work);
    const same = fetched.every((id, index) => this.#bytes(id).equals(this.#bytes(expected[index])));
    for (const id of fetched) this.#binding.deleteTensor(id);
    return same;
  }

  dispose(): void {
    this.#binding.deleteSavedModel(this.#id);
  }

  #bytes(id: number): Buffer {
    return Buffer.from((this.#binding.tensorDataSync(id) as Uint8Array).buffer);
  }
}
