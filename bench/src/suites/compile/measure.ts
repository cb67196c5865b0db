// `measure.js ENGINE MODEL SECONDS` prints a `Timing`, and `measure.js ENGINE MODEL count` `Counts`.
import {
  type Binding,
  nativeBackend,
} from '../../../../packages/trainer/dist/backend/native/binding.js';
import { BATCH_SIZE, ENGINES } from './engines.js';
import { randomData, WORKLOADS } from './models.js';

export interface Timing {
  /** The mean, after a warm-up of a third of the time that is measured. */
  stepMs: number;
  /** From the start of the process, less the making of the data. */
  firstStepMs: number;
  /** Likewise. By then a graph has been made and checked. */
  fifthStepMs: number;
}

/** What one settled step asks of the native addon. */
export type Counts = Record<
  'ops' | 'graph runs' | 'feeds' | 'fetches' | 'bytes in' | 'bytes out',
  number
>;

const SETTLED_AFTER_STEPS = 5;
const [engineName, modelName, seconds] = process.argv.slice(2);
const engine = ENGINES[engineName];
const workload = WORKLOADS[modelName];

const dataStart = performance.now();
const data = randomData(workload, 200 * BATCH_SIZE);
const dataMs = performance.now() - dataStart;

async function time(measureMs: number): Promise<Timing> {
  const ends: number[] = [];
  let warm: number | undefined;
  await engine.train(workload.build(), data, () => {
    const now = performance.now();
    ends.push(now);
    if (warm !== undefined) return now - ends[warm] > measureMs;
    if (now - ends[SETTLED_AFTER_STEPS] > measureMs / 3) warm = ends.length - 1;
    return false;
  });
  const measured = ends.slice(warm);
  return {
    stepMs: (measured[measured.length - 1] - measured[0]) / (measured.length - 1),
    firstStepMs: ends[0] - dataMs,
    fifthStepMs: ends[4] - dataMs,
  };
}

async function count(): Promise<Counts> {
  const counts = { ops: 0, 'graph runs': 0, feeds: 0, fetches: 0, 'bytes in': 0, 'bytes out': 0 };
  let steps = 0;
  const add = (name: keyof Counts, amount: number): void => {
    if (steps === SETTLED_AFTER_STEPS) counts[name] += amount;
  };
  const { binding } = nativeBackend();
  const counting: Partial<Binding> = {
    executeOp(...args) {
      add('ops', 1);
      return binding.executeOp(...args);
    },
    runSavedModel(...args) {
      const fetched = binding.runSavedModel(...args);
      add('graph runs', 1);
      add('feeds', args[1].length);
      add('fetches', fetched.length);
      return fetched;
    },
    createTensor(...args) {
      add('bytes in', (args[2] as Float32Array).byteLength);
      return binding.createTensor(...args);
    },
    tensorDataSync(id) {
      const values = binding.tensorDataSync(id);
      add('bytes out', (values as Float32Array).byteLength);
      return values;
    },
  };
  nativeBackend().binding = Object.setPrototypeOf(counting, binding);
  await engine.train(workload.build(), data, () => ++steps > SETTLED_AFTER_STEPS);
  return counts;
}

await engine.load();
console.log(JSON.stringify(await (seconds === 'count' ? count() : time(1000 * Number(seconds)))));
