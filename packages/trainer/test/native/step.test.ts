import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hasConda, scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { loadNativePackage } from '../../dist/backend/native/load-package.js';
import { Executor } from '../../dist/step/executor.js';
import { lazyBackend } from '../../dist/trace/lazy/lazy-backend.js';
import { useBackend } from '../../dist/use-backend.js';
import { expectClose, expectSameCompiled, play, playOpByOp, times } from './compare.js';

/** A small regression, whose `step` minimises the loss after `alter` has had its say. */
function problem(optimizer = tf.train.adam(0.01)) {
  const w = tf.variable(tf.randomNormal([6, 4]));
  const b = tf.variable(tf.zeros([4]));
  const loss = (rows = 5, alter = (h) => h) =>
    alter(tf.randomNormal([rows, 6]).matMul(w).add(b).tanh())
      .square()
      .mean();
  const step = (rows?, alter?) => optimizer.minimize(() => loss(rows, alter), true, [w, b]);
  return { w, b, optimizer, loss, step };
}

/** A scenario of twelve steps, which gives every loss and the last weights. */
const training = (stepOf, optimizer?) => (run) => {
  const p = problem(optimizer?.());
  return [...times(12, (i) => run(() => stepOf(p, i))), p.w, p.b];
};
const plain = training((p) => p.step());

test('says once that another backend is not compiled, and only if it was asked to be', async () => {
  await useBackend('wasm', { log: () => {} });
  for (const [compile, expected] of [
    [true, [expect.stringContaining('not wasm')]],
    [undefined, []],
  ]) {
    const lines = [];
    const executor = new Executor({ compile }, { warn: (line) => lines.push(line) });
    const steps = [];
    times(3, (i) => executor.run(() => steps.push(i)));
    expect(steps).toEqual([0, 1, 2]);
    expect(lines).toEqual(expected);
  }
});

describe.runIf(hasConda())('on the native backend', () => {
  beforeAll(() => useBackend('tensorflow', { log: () => {} }));
  afterEach(() => vi.unstubAllEnvs());

  test('a model is loaded from the file:// URL that it was saved to, or from its JSON file', async () => {
    const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [2], units: 1 })] });
    const url = `file://${scratchDir()}`;
    await model.save(url);
    // An editor may add a byte-order mark.
    const json = new URL(`${url}/model.json`);
    writeFileSync(json, `\uFEFF${readFileSync(json, 'utf8')}`);
    for (const source of [url, `${url}/model.json`]) {
      const [kernel] = (await tf.loadLayersModel(source)).getWeights();
      expect(kernel.arraySync()).toEqual(model.getWeights()[0].arraySync());
    }
  });

  describe('gives the eager results with', () => {
    test.each(['sgd', 'momentum', 'adam', 'adamax', 'adagrad', 'adadelta', 'rmsprop'])(
      '%s',
      (name) => {
        const { graphsLoaded } = expectSameCompiled(
          training(
            (p) => p.step(),
            () => tf.train[name](0.01, 0.9),
          ),
        );
        expect(graphsLoaded).toBe(1);
      },
    );

    test('a schedule, in one graph', () => {
      const { graphsLoaded } = expectSameCompiled(
        training((p, i) => {
          p.optimizer.learningRate = 0.1 / (1 + i);
          return p.step();
        }),
      );
      expect(graphsLoaded).toBe(1);
    });

    test.each([
      ['dropout', (p) => p.step(5, (h) => tf.dropout(h, 0.5))],
      ['a short batch', (p, i) => p.step(i % 3 === 2 ? 2 : 5)],
      ['a branch that flips', (p, i) => p.step(5, (h) => (i % 2 ? h.relu() : h.sigmoid()))],
      ['a branch first taken late', (p, i) => p.step(5, (h) => (i === 9 ? h.exp() : h))],
      ['a slice that moves', (p, i) => p.step(5, (h) => h.slice([i < 8 ? 0 : 1, 0], [2, 4]))],
      ['an attribute that changes', (p, i) => p.step(5, (h) => h.leakyRelu(i < 8 ? 0.1 : 0.2))],
      [
        'operands that swap',
        (p, i) =>
          p.step(5, (h) => {
            const e = h.exp();
            return i < 8 ? h.sub(e) : e.sub(h);
          }),
      ],
      [
        'a branch on a value read in mid-step',
        (p) => p.step(5, (h) => (h.sum().arraySync() > 0 ? h.mul(2) : h)),
      ],
      [
        'a shape that depends on data',
        (p) => p.step(5, (h) => h.mul(tf.unique(h.round().flatten()).values.size)),
      ],
      [
        'a custom gradient',
        (p, i) =>
          p.step(
            5,
            tf.customGrad((h) => ({ value: h.round(), gradFunc: (dy) => dy.mul(i) })),
          ),
      ],
      [
        'a scalar that is used twice',
        (p, i) => {
          const k = tf.scalar(i);
          return p.step(5, (h) => h.mul(k).add(k));
        },
      ],
    ])('%s', (_, stepOf) => {
      expectSameCompiled(training(stepOf));
    });

    test('accumulation', () => {
      expectSameCompiled((run) => {
        const { w, loss, optimizer } = problem();
        const sum = tf.variable(tf.zerosLike(w), false);
        times(15, (i) =>
          run(() => {
            sum.assign(sum.add(tf.variableGrads(loss, [w]).grads[w.name]));
            if (i % 3 < 2) return;
            optimizer.applyGradients({ [w.name]: sum });
            sum.assign(tf.zerosLike(sum));
          }),
        );
        return [w, sum];
      });
    });

    test('an array that is refilled in mid-step', () => {
      // The binding shares only an aligned array, and one of these sixteen views is.
      const memory = new Float32Array(32);
      const refill = (h, offset) => {
        const view = memory.subarray(offset, offset + 4);
        const first = h.mul(tf.tensor(view.fill(2)));
        return first.add(tf.tensor(view.fill(3)));
      };
      expectSameCompiled(
        training((p) => times(16, (offset) => refill(p.w, offset)).reduce((a, b) => tf.add(a, b))),
      );
    });

    test('sums, quotients and denormals that an optimiser would rewrite', () => {
      expectSameCompiled((run) =>
        times(5, () =>
          run(() => {
            const [a, b, c, d] = times(4, () => tf.randomUniform([300], 0.1, 9));
            const sums = [
              a.add(b).add(c.add(d)),
              tf.addN([a.exp(), b, c.sin(), d.cos()]),
              a.mul(b).add(a.mul(c)),
            ];
            return tf.stack([
              ...sums,
              a.div(b.sqrt()),
              a.mul(1e-30).mul(1e-10),
              a.mul(1e-41).mul(1e30),
            ]);
          }),
        ),
      );
    });

    test('any sequence of programs', () => {
      const ops = [
        (a, b) => a.add(b),
        (a, b) => a.sub(b),
        (a, b) => a.matMul(b).tanh(),
        (a, _, i) => a.mul(i),
        (a) => a.transpose(),
        (a) => a.add(a.max().arraySync()),
        (a) => a.add(tf.randomNormal([3, 3])),
        (a, b) => tf.where(a.greater(b), a, b),
      ];
      const instruction = fc.tuple(fc.nat(ops.length - 1), fc.nat(99), fc.nat(99));
      const program = fc.array(instruction, { minLength: 8, maxLength: 14 });
      const choices = fc.array(fc.nat(1), { minLength: 8, maxLength: 12 });
      fc.assert(
        fc.property(program, fc.tuple(program, program), choices, (start, endings, picks) => {
          const scenario = (run) => {
            const state = tf.variable(tf.randomNormal([3, 3]));
            return picks.map((pick, i) =>
              run(() => {
                const values = [state.clone()];
                for (const [op, a, b] of [...start, ...endings[pick]]) {
                  values.push(ops[op](values[a % values.length], values[b % values.length], i));
                }
                state.assign(values.at(-1).sin());
                return tf.stack(values);
              }),
            );
          };
          const { results, lines } = play(scenario, true);
          expect(lines).toEqual([]);
          expectClose(results, play(scenario, false).results);
        }),
        { numRuns: 25 },
      );
    });
  });

  test.each([
    [
      'JavaScript',
      (_, bad) => {
        if (bad) throw new Error('no');
      },
    ],
    ['a shape', (w, bad) => tf.where(w.greater(0), w, w).matMul(tf.ones([bad ? 3 : 4, 2]))],
    ['TensorFlow', (w, bad) => tf.slice(w, 0, [bad ? 9 : 2, 2])],
    [
      'an index',
      (w, bad) =>
        tf.gather(
          w,
          w
            .mul(0)
            .add(bad ? 99 : 1)
            .toInt(),
        ),
    ],
    ['a segment', (w, bad) => tf.unsortedSegmentSum(w, [0, 0, 1, 1, 1, bad ? 9 : 1], 2)],
    [
      'a division of integers',
      (w, bad) =>
        tf.floorDiv(
          w.toInt(),
          w
            .mul(0)
            .add(bad ? 0 : 1)
            .toInt(),
        ),
    ],
  ])('an error from %s comes at its place, and leaves what came before it', (_, risky) => {
    const { results } = expectSameCompiled((run) => {
      const p = problem();
      const outcomes = times(12, (i) => {
        try {
          return run(() => {
            p.step();
            risky(p.w, i === 8);
            return p.step();
          });
        } catch (error) {
          return error instanceof Error && 'threw';
        }
      });
      return [...outcomes, p.w];
    });
    expect(results.map((result) => result === 'threw')).toEqual(times(13, (i) => i === 8));
  });

  test('a step goes on after it has caught an error of an op', () => {
    expectSameCompiled(
      training((p) => {
        expect(() => tf.slice(tf.ones([2]), 0, 9)).toThrow();
        return p.step();
      }),
    );
  });

  test('images that tf.node decodes work in a step and outside one', async () => {
    const { node } = loadNativePackage().module;
    const pixels = tf.range(0, 12, 1, 'int32').reshape([2, 2, 3]);
    const png = await node.encodePng(pixels);
    const sum = () => node.decodePng(png).add(pixels).sum();
    expect(sum().arraySync()).toBe(132);
    expect(play((run) => [run(sum).arraySync()], true).results).toEqual([132]);
  });

  test('a tensor whose program has failed cannot be read, and later steps go on', () => {
    const outOfMemory = () => {
      throw new Error('out of memory');
    };
    play(
      (run) => {
        const step = () => times(40, () => 1).reduce((x) => x.sin(), tf.randomNormal([3]));
        // The graph's check passes, and its next run fails.
        times(2, () => run(step));
        let lost: tf.Tensor;
        const failing = () => {
          lost = step();
          return lost;
        };
        expect(() => run(failing)).toThrow('out of memory');
        expect(() => lost.dataSync()).toThrow('work that failed');
        expect(() => run(() => lost.add(1))).toThrow('work that failed');
        expect(run(() => tf.add(1, 2)).arraySync()).toBe(3);
        return [];
      },
      true,
      vi.fn(outOfMemory).mockImplementationOnce((fetched) => fetched),
    );
  });

  test.each([
    ['gru', { units: 5 }, 'Tanh', 6],
    ['lstm', { units: 5, dropout: 0.5, recurrentDropout: 0.5 }, 'Tanh', 12],
    // One product of the input, one a step each way but the first backwards, and one for each kernel.
    ['simpleRNN', { units: 5 }, 'BatchMatMulV2', 1 + 6 + 5 + 2],
    ['conv1d', { filters: 2, kernelSize: 2, activation: 'relu' }, 'Conv2D', 1],
    ['batchNormalization', {}, 'FusedBatchNormV3', 1],
  ])('the backward pass of %s does not repeat its forward pass', (kind, options, op, count) => {
    const layer = tf.layers[kind]({ inputShape: [6, 3], ...options });
    const model = tf.sequential({ layers: [layer] });
    const x = tf.randomNormal([20, 6, 3]);
    const loss = () => model.apply(x, { training: true }).square().sum();
    const { ops } = play((run) => [run(() => tf.train.sgd(1).minimize(loss, true))], true);
    expect(ops.filter((name) => name === op)).toHaveLength(count);
  });

  test("a model whose settings keep changing resumes with the bits of one that didn't stop", () => {
    const { dense, layerNormalization, dropout, add } = tf.layers;
    const train = (run, steps, weights) => {
      const inputs = tf.input({ shape: [16] });
      const [first, drop] = [dense({ units: 16 }).apply(inputs), dropout({ rate: 0.1 })];
      const outputs = add().apply([first, drop.apply(layerNormalization().apply(first))]);
      const model = tf.model({ inputs, outputs });
      if (weights) model.setWeights(weights);
      const x = tf.randomNormal([8, 16], 0, 1, 'float32', 1);
      const loss = () => model.apply(x, { training: true }).square().mean();
      for (const step of steps) {
        vi.mocked(Math.random).mockReturnValue(step / 11);
        drop.rate = 0.1 + step / 100;
        run(() => void tf.train.sgd(0.1).minimize(loss));
      }
      return model.getWeights();
    };
    const start = train(undefined, [], undefined);
    const steps = times(10, (step) => step);
    const unbroken = play((run) => train(run, steps, start), true);
    const resumed = play(
      (run) => train(run, steps.slice(6), train(run, steps.slice(0, 6), start)),
      true,
    );
    expect(resumed.bits).toEqual(unbroken.bits);
  });

  test("Adam's betas can be on a schedule, in one graph", () => {
    const { graphsLoaded, graphRuns } = play((run, calls) => {
      const w = tf.variable(tf.randomNormal([128, 128]));
      const optimizer = tf.train.adam(0.01);
      times(30, (i) => {
        // The first settings are recorded.
        if (i === 10) Object.assign(calls, { graphsLoaded: 0, graphRuns: 0 });
        optimizer.beta1 = 0.9 - i / 100;
        run(() => void optimizer.minimize(() => w.square().sum(), false, [w]));
      });
      return [];
    }, true);
    expect({ graphsLoaded, graphRuns }).toEqual({ graphsLoaded: 0, graphRuns: 20 });
  });

  test('with compile: false, an inner gradient passes through a batch norm from outside it', () => {
    const norm = tf.layers.batchNormalization();
    const [x, weights] = times(2, () => tf.randomNormal([5, 3]));
    const score = (y) => norm.apply(y, { training: true }).mul(weights).sin().sum();
    const penalty = (inner) => (run) => [run(() => tf.grad((y) => inner(y).square())(x))];
    const fromOutside = (y) => {
      const scored = score(y);
      return tf.grad(() => scored)(y);
    };
    score(x);
    expectClose(
      play(penalty(fromOutside), false).results,
      play(penalty(tf.grad(score)), false).results,
    );
  });

  describe('a model that has been recorded', () => {
    const recorded = () => {
      const model = tf.sequential({ layers: [tf.layers.dense({ units: 2, inputShape: [3] })] });
      const x = tf.tensor([[1, -2, 3]]).sqrt();
      model.apply(x).dataSync();
      return () => model.apply(x);
    };

    test('shows its kernels to tf.profile', async () => {
      expect((await tf.profile(recorded())).kernelNames).toContain('_FusedMatMul');
    });

    test('gives a tensor that JSON.stringify and structuredClone take', () => {
      const y = recorded()();
      for (const copy of [JSON.parse(JSON.stringify(y)), structuredClone(y)])
        expect(copy.shape).toEqual([1, 2]);
    });

    test('has run when tf.time ends', async () => {
      const apply = recorded();
      const { binding } = tf.backend();
      const before = binding.getNumOfTensors();
      await tf.time(apply);
      expect(binding.getNumOfTensors()).toBeGreaterThan(before);
    });

    test('has its NaN found in debug mode', async () => {
      const apply = recorded();
      const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
      const log = vi.spyOn(console, 'log').mockImplementation(() => {});
      const flags = ['DEBUG', 'CHECK_COMPUTATION_FOR_ERRORS'];
      for (const flag of flags) tf.env().set(flag, true);
      apply();
      recorded()();
      for (const flag of flags) tf.env().set(flag, false);
      await new Promise(setImmediate);
      const lines = warn.mock.calls.flat();
      for (const spy of [warn, log]) spy.mockRestore();
      expect(lines.filter((line) => line.includes("NaN in the result of '_Fused"))).toHaveLength(3);
    });
  });

  test('prediction on ever new lengths stops making programs, until a length comes again', () => {
    const model = tf.sequential({ layers: [tf.layers.gru({ inputShape: [null, 2], units: 3 })] });
    const compile = vi.spyOn(lazyBackend().device, 'compile');
    const predict = (length) => model.predict(tf.ones([1, length, 2])).arraySync()[0];
    times(8, (index) => predict(1 + index));
    compile.mockClear();
    const eager = times(10, (index) => predict(9 + index));
    expect(compile).not.toHaveBeenCalled();
    expect(predict(18)).toEqual(eager[9].map((value) => expect.closeTo(value, 6)));
    expect(compile).toHaveBeenCalledOnce();
    compile.mockRestore();
  });

  test('a step that has settled is one run of a graph and no op', () => {
    play((run, calls) => {
      const p = problem();
      times(4, () => run(() => p.step()));
      Object.assign(calls, { ops: [], graphsLoaded: 0, graphRuns: 0 });
      run(() => p.step());
      expect(calls).toEqual({ ops: [], graphsLoaded: 0, graphRuns: 1 });
      return [];
    }, true);
  });

  test('a graph that disagrees is dropped, and said so once', () => {
    const { bits, lines, graphRuns } = play(plain, true, (fetched) => fetched.reverse());
    expect(bits).toEqual(play(plain, true).bits);
    expect(lines).toEqual([expect.stringMatching(/not that of its ops.*runs op by op/)]);
    expect(graphRuns).toBe(1);
  });

  test('with nowhere to write a graph, training goes on', () => {
    const { bits, lines } = playOpByOp(plain);
    expect(bits).toEqual(play(plain, true).bits);
    expect(lines).toEqual([expect.stringContaining('ENOENT')]);
  });

  test('tensors stay flat, graphs are made only where they pay and are freed, and no file is left', () => {
    const directory = scratchDir();
    vi.stubEnv('TMPDIR', directory);
    const { binding } = tf.backend();
    const census = () => [
      binding.getNumOfTensors(),
      tf.memory().numTensors,
      tf.memory().numDataBuffers,
    ];
    play((run) => {
      const p = problem();
      const step = (rows) => run(() => void p.step(rows));
      times(2, () => step(1));
      const before = census();
      times(120, (i) => step(1 + (i % 40)));
      expect(census()).toEqual(before);
      // Three runs of a shape do not pay for a graph, once there is one.
      expect(binding.getNumOfSavedModels()).toBe(1);
      times(64, () => step(40));
      expect(binding.getNumOfSavedModels()).toBe(2);
      return [];
    }, true);
    expect(binding.getNumOfSavedModels()).toBe(0);
    expect(readdirSync(directory)).toEqual([]);
  });
});
