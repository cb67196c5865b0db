// Runs in a user's project. The loader's workers must find the project's sharp to decode a WebP.
import { mkdirSync } from 'node:fs';
import { imageFolder, useBackend } from '@pkg/trainer';
import sharp from 'sharp';

mkdirSync('photos/red', { recursive: true });
const create = { width: 300, height: 200, channels: 3, background: 'red' };
await sharp({ create }).webp({ lossless: true }).toFile('photos/red/1.webp');

await useBackend();
const pictures = await imageFolder('photos', { size: 8, batchSize: 1 });
const pass = { epoch: 0, seed: 1, rank: 0, worldSize: 1 };
for await (const { batch } of pictures.batchesFrom(0, pass)) {
  console.log(`${batch.x.dataSync().filter((value) => value > 0.99).length} red pixels`);
}
