// Six models through the Runner on XLA, with logging on, beside PyTorch on the same card.
// `main.js [SECONDS] [MODEL…]` changes how long each is measured for, and which are.
// PYTHON names the interpreter that has PyTorch. It needs no network.
import { fileURLToPath } from 'node:url';
import { messageOf } from '@pkg/shared/errors';
import type { Report } from '../../check/run-cases.js';
import { answerOf, runJson } from '../../children.js';
import { duration, figure, printTable } from '../../report.js';
import type { Job, Timing } from './measure.js';
import { WORKLOADS } from './models.js';

/** On a CPU the batches are this much smaller. Such a run only shows that the suite works. */
const CPU_SHRINKAGE = 32;
const PEER = fileURLToPath(new URL('../../../peers/torch_gpu.py', import.meta.url));

const [seconds = '3', ...asked] = process.argv.slice(2);
const probe = new URL('../../check/run-cases.js', import.meta.url);
const { backend, device } = await runJson<Report>(probe, ['xla', '^$']).catch((error) => {
  console.error(/useBackend: .*/.exec(messageOf(error))?.[0] ?? messageOf(error));
  process.exit(1);
});
console.log(backend);

/** One job that fails, say for want of memory, must not cost the others their figures. */
async function attempt<Result>(
  what: string,
  measuring: Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await measuring;
  } catch (error) {
    console.error(`${what} failed: ${messageOf(error)}`);
    process.exitCode = 1;
    return undefined;
  }
}

const rows = [];
for (const model of asked.length > 0 ? asked : Object.keys(WORKLOADS)) {
  for (const precision of ['float32', 'bf16'] as const) {
    const batchSize = WORKLOADS[model].batchSize / (device === 'gpu' ? 1 : CPU_SHRINKAGE);
    const job: Job = { model, batchSize, precision, seconds: Number(seconds) };
    const text = JSON.stringify({ ...job, device });
    const name = `${model} in ${precision}`;
    const ours = await attempt(
      name,
      runJson<Timing>(new URL('./measure.js', import.meta.url), [text]),
    );
    const python = process.env.PYTHON ?? 'python3';
    const peer = await attempt(
      `PyTorch's ${name}`,
      answerOf<Pick<Timing, 'stepMs'>>(python, PEER, [text]),
    );
    const row = {
      model,
      batch: batchSize,
      precision,
      Runner: ours ? duration(ours.stepMs) : '',
      PyTorch: peer ? duration(peer.stepMs) : '',
      speed: ours && peer ? `${figure(peer.stepMs / ours.stepMs)}×` : '',
      'training thread': ours ? duration(ours.threadMs) : '',
      'first step': ours ? duration(ours.firstStepMs) : '',
    };
    // Time on a card is often limited, so each figure is shown as soon as it is known.
    console.error(Object.values(row).join('  '));
    rows.push(row);
  }
}
printTable(`A training step on the ${device.toUpperCase()}`, rows);
