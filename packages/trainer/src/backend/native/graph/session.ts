import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Binding } from '../binding.js';
import type { RunPlan } from './op-by-op.js';
import type { Plan } from './plan.js';
import { encodeSavedModel } from './saved-model.js';

/**
 * A plan that TensorFlow runs as one graph. It uses all cores, and overwrites tensors that are no
 * longer needed.
 */
export interface Session {
  readonly run: RunPlan;
  close(): void;
}

export function openSession(binding: Binding, plan: Plan): Session {
  const { bytes, tag, inputNames, outputNames } = encodeSavedModel(plan);
  // The binding loads graphs only from disk.
  const directory = mkdtempSync(join(tmpdir(), 'sidelog-graph-'));
  try {
    writeFileSync(join(directory, 'saved_model.pb'), bytes);
    const id = binding.loadSavedModel(directory, tag);
    return {
      run: (inputs) =>
        binding.runSavedModel(id, inputs, inputNames, outputNames).map((handle) => handle.id),
      close: () => binding.deleteSavedModel(id),
    };
  } finally {
    rmSync(directory, { recursive: true });
  }
}
