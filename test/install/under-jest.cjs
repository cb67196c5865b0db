// A user's test, which install.test.ts runs with Jest. Its values come from Jest's sandbox.
const { pathToFileURL } = require('node:url');
const { readEvents, SummaryWriter } = require('@pkg/summary-writer');
const { pull } = require('@pkg/s3-sync');

test('the writer logs', async () => {
  const logDir = pathToFileURL('jest-runs');
  const writer = new SummaryWriter({ logDir });
  writer.scalar('loss', 0.5, 1);
  writer.histogram('weights', new Float32Array([1, 2, 3]), 1);
  writer.image('noise', { data: new Uint8Array(16), shape: [4, 4] }, 1);
  writer.text('note', 'hello', 1);
  await writer.close();

  const values = {};
  for await (const { tag, value } of readEvents(logDir)) values[tag] = value;
  expect(Object.keys(values).sort()).toEqual(['loss', 'noise', 'note', 'weights']);
  expect(values.loss).toBe(0.5);
});

test('the mirror loads', async () => {
  await expect(pull('no-url', 'copy')).rejects.toThrow('s3://');
});
