// Runs the references that live in other processes: PyTorch, and TensorFlow.js without corrections.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runProcess, runScript, scratchDir } from '@pkg/harness';

import { peersPython } from '../python';

function fileWith(jobs) {
  const path = join(scratchDir(), 'jobs.json');
  writeFileSync(path, JSON.stringify(jobs));
  return path;
}

function resultOf({ code, stdout, stderr }) {
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout.trim().split('\n').at(-1));
}

/** Evaluates `{ torch, inputs, weights }` jobs, each to a plain tensor. */
export async function inTorch(jobs) {
  const script = join(import.meta.dirname, 'layer_reference.py');
  return resultOf(await runProcess(peersPython(), [script, fileWith(jobs)]));
}

/** Loads and runs `{ artifacts, inputs }` jobs, each to its outputs or to `{ error }`. */
export async function inStock(jobs) {
  const script = `
    import { readFileSync } from 'node:fs';
    import * as tf from '@tensorflow/tfjs';
    const results = [];
    for (const { artifacts, inputs } of JSON.parse(readFileSync(${JSON.stringify(fileWith(jobs))}))) {
      try {
        const weightData = new Uint8Array(artifacts.weightData).buffer;
        const model = await tf.loadLayersModel(tf.io.fromMemory({ ...artifacts, weightData }));
        const outputs = [model.predict(inputs.map(({ values, shape }) => tf.tensor(values, shape)))];
        results.push(outputs.flat().map((y) => ({ shape: y.shape, values: [...y.dataSync()] })));
      } catch (error) {
        results.push({ error: error.message });
      }
    }
    console.log(JSON.stringify(results));`;
  return resultOf(await runScript(script));
}
