import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { list, pull } from '../dist/index.js';
import { eventAlias, originalOf, parseKey, segmentKey } from '../dist/layout/names.js';
import { isFull } from '../dist/layout/segment-size.js';

const eventName = fc.stringMatching(/^events\.out\.tfevents\.\d{10}\.[a-z.-]{1,8}\.\d{1,5}$/);

it('names segments so that they sort by offset and read back', () => {
  fc.assert(
    fc.property(eventName, fc.maxSafeNat(), fc.maxSafeNat(), (path, a, b) => {
      expect(parseKey(segmentKey(path, a))).toEqual({ path, start: a });
      expect(segmentKey(path, a) < segmentKey(path, b)).toBe(a < b);
    }),
  );
});

it('tells the segments of any other file from files with numbers in their names', () => {
  const key = segmentKey('a.csv', 7);
  expect([key, parseKey(key)]).toEqual([
    'a.csv.0000000000000007.segment',
    { path: 'a.csv', start: 7 },
  ]);
  for (const path of [
    'a.csv.0000000000000007',
    'a.1700000000000000.segment',
    'a.log.0000000000000007.segment',
  ]) {
    expect(parseKey(path)).toEqual({ path, start: 0 });
  }
});

it('keeps the objects of a long run few, at a bounded cost for each sync', () => {
  const [syncs, bytesPerSync] = [7 * 2880, 60_000];
  let [objects, start, longest] = [1, 0, 0];
  for (let end = 0; end < syncs * bytesPerSync; end += bytesPerSync) {
    if (isFull('events', { start, end }, end + bytesPerSync)) [objects, start] = [objects + 1, end];
    longest = Math.max(longest, end + bytesPerSync - start);
  }
  expect(objects).toBeLessThan((syncs * bytesPerSync) / 2 ** 20 / 2);
  expect(longest).toBeLessThan(4 * 2 ** 20 + bytesPerSync);
});

/** MinIO cannot list a file and a folder of one name, which S3 can. */
it.each([
  ['2026', '2027', ['a', 'a/b']],
  ['2027', '2026', ['a']],
])(
  'pulls the newer of a file from %s and a folder from %s',
  async (fileYear, folderYear, paths) => {
    const contents = Object.entries({ a: fileYear, 'a/b': folderYear }).map(
      ([key, year]) =>
        `<Contents><Key>${key}</Key><Size>1</Size><LastModified>${year}-01-01T00:00:00Z</LastModified></Contents>`,
    );
    const options = await serve(
      `<ListBucketResult><Name>bucket</Name>${contents.join('')}</ListBucketResult>`,
    );
    const root = scratchDir();
    expect((await pull('s3://bucket', root, options)).notes).toEqual([
      expect.stringContaining('both a file and a folder'),
    ]);
    expect(readdirSync(root, { recursive: true })).toEqual(paths);
  },
);

it('names each alias after every segment before it, without growing ever longer', () => {
  fc.assert(
    fc.property(eventName, fc.array(eventName), fc.maxSafeNat(), (first, later, offset) => {
      let newest = `run/${first}`;
      for (const name of later) {
        const alias = eventAlias(`run/${name}`, newest);
        expect(alias > segmentKey(newest, offset)).toBe(true);
        expect(originalOf(alias)).toBe(`run/${name}`);
        expect(alias.length).toBeLessThan(110);
        newest = alias;
      }
    }),
  );
});

/** MinIO refuses odd keys that S3 takes, so a stand-in lists them. Every object holds `x`. */
async function serve(listing: string) {
  const server = createServer(({ url }, response) =>
    response.end(url?.includes('list-type') ? listing : 'x'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

it('pulls nothing outside the directory, whatever the keys are', async () => {
  const root = scratchDir();
  const keys = ['../out', 'a/../../out', `${root}/out`, 'a//b', './a', '..', 'fine'];
  const contents = keys.map(
    (key) =>
      `<Contents><Key>run/${key}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>`,
  );
  const options = await serve(
    `<ListBucketResult><Name>bucket</Name>${contents.join('')}</ListBucketResult>`,
  );
  await expect(pull('s3://bucket/run', join(root, 'in'), options)).rejects.toMatchObject({
    code: 'ERR_UNSAFE_PATH',
    message: expect.stringContaining('6 files failed'),
  });
  expect(readdirSync(root, { recursive: true })).toEqual(['in', 'in/fine']);
});

it('does not take a web page for an empty bucket', async () => {
  const options = await serve('<html><body>Console</body></html>');
  await expect(list('s3://bucket', options)).rejects.toMatchObject({ code: 'ERR_S3_ENDPOINT' });
});
