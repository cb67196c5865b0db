import * as tf from '@tensorflow/tfjs';
import { expect, vi } from 'vitest';
import { createStepCompiler } from '../../dist/compile/step-compiler.js';

/** Counts the calls that reach the native addon from now on. `tamper` may change a graph's results. */
function watchBinding(tamper = (fetched) => fetched) {
  const backend = tf.findBackend('tensorflow');
  const { binding } = backend;
  const calls = { ops: [], graphsLoaded: 0, graphRuns: 0 };
  const watch = (name, note, after = (result) => result) => ({
    value: (...args) => {
      note(...args);
      return after(binding[name](...args));
    },
  });
  backend.binding = Object.create(binding, {
    executeOp: watch('executeOp', (name) => calls.ops.push(name)),
    loadSavedModel: watch('loadSavedModel', () => calls.graphsLoaded++),
    runSavedModel: watch('runSavedModel', () => calls.graphRuns++, tamper),
  });
  return { calls, stop: () => Object.assign(backend, { binding }) };
}

/** Makes `Math.random`, from which TensorFlow.js seeds its draws, start the same sequence again. */
function reseed() {
  let state = 1;
  return vi.spyOn(Math, 'random').mockImplementation(() => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  });
}

/** Runs a scenario, and gives the exact bytes of the tensors that it returns. */
export function play(scenario, enabled, tamper?) {
  const random = reseed();
  const { calls, stop } = watchBinding(tamper);
  const lines = [];
  const compiler = createStepCompiler({ enabled, log: (line) => lines.push(line) });
  try {
    const results = scenario((step) => compiler.run(() => tf.tidy(step)), calls).map((result) =>
      result instanceof tf.Tensor
        ? `${result.dtype}[${result.shape}] ${Buffer.from(result.dataSync().buffer).toString('hex')}`
        : result,
    );
    return { results, lines, ...calls };
  } finally {
    compiler.dispose();
    stop();
    random.mockRestore();
  }
}

/** Checks that a scenario gives the same bits compiled as eagerly, and that graphs did run. */
export function expectSameCompiled(scenario) {
  const eager = play(scenario, false);
  const compiled = play(scenario, undefined);
  expect(compiled.lines).toEqual([]);
  expect(compiled.results).toEqual(eager.results);
  expect(eager.graphRuns).toBe(0);
  // A graph's first run is only its check.
  expect(compiled.graphRuns).toBeGreaterThan(compiled.graphsLoaded);
  return compiled;
}

export const times = (count, fn) => Array.from({ length: count }, (_, index) => fn(index));
