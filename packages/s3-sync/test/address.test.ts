import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { findAddress } from '../dist/bucket/address.js';

const CONFIG = `
[default]
endpoint_url = http://127.0.0.1:2
[profile lab]
endpoint_url = http://127.0.0.1:3
region = lab-1
[profile split]
endpoint_url = http://127.0.0.1:3
services = local
[services local]
s3 =
  endpoint_url = http://127.0.0.1:4
`;

beforeEach(() => {
  const path = join(scratchDir(), 'config');
  writeFileSync(path, CONFIG);
  vi.stubEnv('AWS_CONFIG_FILE', path);
  for (const name of ['ENDPOINT_URL', 'REGION', 'DEFAULT_REGION']) vi.stubEnv(`AWS_${name}`, '');
});
afterEach(() => vi.unstubAllEnvs());

it.each([
  [undefined, 'http://127.0.0.1:2', 'us-east-1', true],
  ['lab', 'http://127.0.0.1:3', 'lab-1', false],
  ['split', 'http://127.0.0.1:4', 'us-east-1', true],
])('reads the profile %s', async (profile, endpoint, region, isRegionGuessed) => {
  expect(await findAddress({ profile })).toEqual({ endpoint, region, isRegionGuessed });
});

it('puts options before variables, and variables before the profile', async () => {
  vi.stubEnv('AWS_ENDPOINT_URL', 'http://127.0.0.1:5');
  vi.stubEnv('AWS_ENDPOINT_URL_S3', 'http://127.0.0.1:6');
  vi.stubEnv('AWS_DEFAULT_REGION', 'env-1');
  expect(await findAddress({ profile: 'lab' })).toMatchObject({
    endpoint: 'http://127.0.0.1:6',
    region: 'env-1',
  });
  const options = { endpoint: 'http://127.0.0.1:7', region: 'option-1' };
  expect(await findAddress(options)).toMatchObject(options);
});
