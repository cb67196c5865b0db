import * as tf from '@tensorflow/tfjs';
import { expect, vi } from 'vitest';
import { Executor } from '../../dist/step/executor.js';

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

/** Runs a scenario. Gives its results with the values of their tensors, and the bits of those. */
export function play(scenario, compile, tamper?) {
  const random = reseed();
  const { calls, stop } = watchBinding(tamper);
  const lines = [];
  const executor = new Executor({ compile }, { warn: (line) => lines.push(line) });
  const run = (step) => {
    let result: tf.TensorContainer;
    executor.run(() => {
      result = step();
      for (const each of [result].flat()) if (each instanceof tf.Tensor) tf.keep(each);
    });
    return result;
  };
  try {
    const results = scenario(run, calls).map((result) =>
      result instanceof tf.Tensor
        ? { type: `${result.dtype}[${result.shape}]`, values: result.dataSync() }
        : result,
    );
    const bits = results.map((each) =>
      each?.values ? Buffer.from(each.values.buffer).toString('hex') : each,
    );
    return { results, bits, lines, ...calls };
  } finally {
    executor.dispose();
    stop();
    random.mockRestore();
  }
}

/** The same, with nowhere to write a graph, so that every program runs op by op. */
export function playOpByOp(scenario) {
  vi.stubEnv('TMPDIR', '/no such folder');
  try {
    return play(scenario, true);
  } finally {
    vi.unstubAllEnvs();
  }
}

export function expectClose(results, expected) {
  expect(results.map((each) => each?.type ?? each)).toEqual(
    expected.map((each) => each?.type ?? each),
  );
  const wrong = expected.flatMap((each, index) =>
    [...(each?.values ?? [])].flatMap((value, at) => {
      const got = results[index].values[at];
      const isClose =
        Object.is(got, value) || Math.abs(got - value) <= 1e-4 * (1 + Math.abs(value));
      return isClose ? [] : `result ${index}, element ${at}: ${got}, not ${value}`;
    }),
  );
  expect(wrong.slice(0, 3)).toEqual([]);
}

/** Checks that graphs ran, and gave the bits of their ops and the eager results to rounding. */
export function expectSameCompiled(scenario) {
  const eager = play(scenario, false);
  const compiled = play(scenario, undefined);
  expect(compiled.lines).toEqual([]);
  expectClose(compiled.results, eager.results);
  expect(compiled.bits).toEqual(playOpByOp(scenario).bits);
  expect(eager.graphRuns).toBe(0);
  // A graph's first run is only its check.
  expect(compiled.graphRuns).toBeGreaterThan(compiled.graphsLoaded);
  return compiled;
}

export const times = (count, fn) => Array.from({ length: count }, (_, index) => fn(index));
