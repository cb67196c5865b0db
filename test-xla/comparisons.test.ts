// The comparisons of `npm run check:gpu`.
import { useBackend } from '@pkg/trainer';
import { expect, test } from 'vitest';
import { compareCases } from '../bench/dist/check/compare.js';
import { PROPERTIES } from '../bench/dist/check/properties.js';
import './quick-compiles.js';

const { device } = await useBackend('xla', {
  deterministic: true,
  tf32: false,
  cacheDir: false,
  log() {},
});

test('ops, layers, losses, optimizers and changing steps agree with the native backend', {
  timeout: 900_000,
}, async () => {
  const { judged, unjudged, faults } = await compareCases(['tensorflow', 'cpu']);
  expect({ unjudged, faults }).toEqual({ unjudged: [], faults: {} });
  expect(judged.tensorflow).toBeGreaterThan(650);
});

test.each(Object.keys(PROPERTIES))('%s', async (name) => {
  await expect(PROPERTIES[name](device)).resolves.toBeUndefined();
});
