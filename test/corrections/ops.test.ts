import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasConda, runProcess, scratchDir } from '@pkg/harness';
import { useBackend } from '@pkg/trainer';
import { beforeAll, describe, test } from 'vitest';
import { peersPython } from '../python';
import { cases } from './op-cases';
import { compute, expectAgreement, inputsOf, sweep } from './op-sweep';

describe('plain JavaScript', () => sweep('cpu'));
describe('WASM', () => sweep('wasm'));
describe.runIf(hasConda())('native', () => sweep('tensorflow'));

describe.runIf(hasConda())('beside PyTorch', () => {
  const shared = cases.filter(({ torch }) => torch);
  let expected = {};
  beforeAll(async () => {
    const file = join(scratchDir(), 'cases.json');
    writeFileSync(
      file,
      JSON.stringify(shared.map((each) => ({ ...each, inputs: inputsOf(each) }))),
    );
    const { stdout, stderr } = await runProcess(peersPython(), [
      join(import.meta.dirname, 'ops.py'),
      file,
    ]);
    if (!stdout) throw new Error(stderr);
    expected = JSON.parse(stdout);
    await useBackend('tensorflow', { log() {} });
  }, 900_000);

  test.each(shared.map((each) => [each.name, each]))('%s', async (name, each) =>
    expectAgreement(await compute(each), expected[name]),
  );
});
