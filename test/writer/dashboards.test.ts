import { join } from 'node:path';
import {
  hasConda,
  ROOT_DIR,
  runNode,
  runScript,
  scratchDir,
  TensorBoard,
  waitFor,
} from '@pkg/harness';
import { SummaryWriter } from '@pkg/summary-writer';
import { beforeAll, describe, expect, test } from 'vitest';

describe.runIf(hasConda()).each(['python', 'rust'])("TensorBoard's %s loader", (loader) => {
  const logDir = scratchDir();
  let board: TensorBoard;
  const tags = (plugin, run = 'all') =>
    waitFor(plugin, async () => (await board.json(`plugin/${plugin}/tags`))[run]);
  const bytes = async (route, query) =>
    Buffer.from(await (await board.fetch(`plugin/${route}`, query)).arrayBuffer());
  const imageOf = async (tag, sample = '0') => {
    const [{ query }] = await board.json('plugin/images/images', { run: 'all', tag, sample });
    return bytes(`images/individualImage?${query}`);
  };

  beforeAll(async () => {
    const example = await runNode([
      join(ROOT_DIR, 'examples/dist/dashboards/main.js'),
      join(logDir, 'all'),
    ]);
    expect(example).toMatchObject({ code: 0, stderr: '' });

    const edges = new SummaryWriter({ logDir: join(logDir, 'edges') });
    for (const [step, values] of [[], [3, 3], [Number.NaN, 1, 2, 1 / 0]].entries())
      edges.histogram('h', values, step);
    edges.scalar('猫/"a" b\ud83d', Number.NaN, 2 ** 40, { wallTime: 12.5 });
    edges.scalar('zero', 0, -1);
    await edges.close();

    for (const [run, options] of [
      ['resumed', '{}'],
      ['resumed', '{ purgeStep: 2 }'],
      ['twice', '{}'],
      ['twice', '{}'],
    ]) {
      await runScript(`
        import { readdirSync } from 'node:fs';
        import { SummaryWriter } from '@pkg/summary-writer';
        const writer = new SummaryWriter({ logDir: '${join(logDir, run)}', ...${options} });
        await writer.flush();
        const turn = readdirSync(writer.logDir).length;
        const first = turn === 1 ? 0 : ${run === 'resumed' ? 2 : 4};
        for (let step = first; step < first + 4; step++) writer.scalar('loss', turn, step);`);
    }
    board = await TensorBoard.start(logDir, loader);
    await board.series('mesh/meshes', 'all', 'tetrahedron');
    return () => board.stop();
  });

  test('scalars, sub-runs, descriptions and wall times', async () => {
    expect((await board.scalars('all', 'loss', 10))[3]).toEqual([3, 0.25]);
    expect((await board.scalars('all/val', 'loss', 10)).length).toBe(10);
    expect((await tags('scalars')).loss.description).toBe('<p>One over the <em>step</em>.</p>');
    expect(await board.series('scalars/scalars', 'edges', '猫/"a" b\ufffd')).toEqual([
      [12.5, 2 ** 40, 'NaN'],
    ]);
    expect(await board.scalars('edges', 'zero')).toEqual([[-1, 0]]);
  });

  test('purgeStep gives one curve, and without it a second run erases nothing', async () => {
    await expect
      .poll(() => board.scalars('resumed', 'loss', 6))
      .toEqual([
        [0, 1],
        [1, 1],
        [2, 2],
        [3, 2],
        [4, 2],
        [5, 2],
      ]);
    expect((await board.scalars('twice', 'loss', 8)).map(([step]) => step)).toEqual([
      0, 1, 2, 3, 4, 5, 6, 7,
    ]);
  });

  test('text and tables', async () => {
    expect((await board.series('text/text', 'all', 'notes'))[0].text).toBe(
      '<p><strong>Markdown</strong>, in any script: 猫</p>',
    );
    expect((await board.series('text/text', 'all', 'table'))[0].text).toMatch(
      /<table>.*class.*recall.*<\/tr>.*cat.*0\.9/s,
    );
  });

  test('images, boxes, grids, batches and video', async () => {
    const info = await tags('images');
    expect([info.image.description, info.batch.samples, info.grid.samples]).toEqual([
      '<p>Waves.</p>',
      2,
      1,
    ]);
    const pngs = await Promise.all([
      imageOf('image'),
      imageOf('boxes'),
      imageOf('grid'),
      imageOf('batch', '1'),
    ]);
    expect(pngs.map((png) => [png.readUInt32BE(16), png.readUInt32BE(20)])).toEqual([
      [96, 96],
      [320, 320],
      [148, 98],
      [48, 48],
    ]);
    expect((await imageOf('video')).toString('latin1', 0, 6)).toBe('GIF89a');
  });

  test('histograms and distributions', async () => {
    const points = await board.series('histograms/histograms', 'all', 'weights', 10);
    expect(points[9][2].reduce((sum, [, , count]) => sum + count, 0)).toBe(5000);
    expect((await tags('histograms')).weights.description).toBe('<p>They spread.</p>');
    const edges = await board.series('histograms/histograms', 'edges', 'h', 3);
    expect(
      edges.map(([, , buckets]) => buckets.reduce((sum, [, , count]) => sum + count, 0)),
    ).toEqual([0, 2, 2]);
    expect((await board.series('distributions/distributions', 'edges', 'h', 3))[1][2][4]).toEqual([
      5000, 3,
    ]);
  });

  test('audio', async () => {
    const [{ query, contentType }] = await board.series('audio/audio', 'all', 'tone');
    expect([contentType, (await bytes(`audio/individualAudio?${query}`)).length]).toEqual([
      'audio/wav',
      16_044,
    ]);
  });

  test('PR curves', async () => {
    const [curve] = (await board.json('plugin/pr_curves/pr_curves', { run: 'all', tag: 'pr' })).all;
    expect([curve.precision[0], curve.recall[0], curve.precision.at(-1)]).toEqual([0.5, 1, 1]);
  });

  test('hyperparameters', async () => {
    const body = JSON.stringify({ allowedStatuses: ['STATUS_SUCCESS'], sliceSize: 10 });
    const { sessionGroups } = await (
      await board.fetch('plugin/hparams/session_groups', {}, { method: 'POST', body })
    ).json();
    expect(sessionGroups[0].hparams).toEqual({
      rate: 0.01,
      'optimizer.name': 'adam',
      'optimizer.amsgrad': false,
    });
    expect(sessionGroups[0].metricValues).toContainEqual(
      expect.objectContaining({ name: { group: '', tag: 'loss' }, trainingStep: 9 }),
    );
  });

  test('embeddings with labels and sprite', async () => {
    await waitFor('the projector', async () =>
      (await board.json('plugin/projector/runs')).includes('all'),
    );
    const query = { run: 'all', name: 'spiral "猫":00000' };
    const vectors = await bytes('projector/tensor', query);
    expect([vectors.length, vectors.readFloatLE(16)]).toEqual([
      40 * 4 * 4,
      Math.fround(Math.cos(1 / 3)),
    ]);
    expect(String(await bytes('projector/metadata', query))).toMatch(/^index\tside\n0\tlow\n/);
    expect((await bytes('projector/sprite_image', query)).readUInt32BE(16)).toBe(7 * 16);
  });

  test('meshes', async () => {
    const part = (type) =>
      bytes('mesh/data', {
        run: 'all',
        tag: 'tetrahedron',
        content_type: type,
        sample: '0',
        step: '0',
      });
    expect((await part('VERTEX')).readFloatLE(12)).toBe(-1);
    expect((await part('FACE')).readInt32LE(4)).toBe(2);
    expect([...(await part('COLOR')).subarray(0, 6)]).toEqual([255, 0, 0, 0, 255, 0]);
  });

  test('the graph', async () => {
    expect(String(await bytes('graphs/graph', { run: 'all' }))).toMatch(
      /name: "sum"\s+op: "Add"\s+input: "input"\s+input: "hidden"/,
    );
  });

  test('custom scalar layouts', async () => {
    const [{ chart }] = (await board.json('plugin/custom_scalars/layout')).category;
    const matched = await Promise.all(
      chart[0].multiline.tag.map(async (tag) =>
        Object.keys(
          (await board.json('plugin/custom_scalars/scalars', { run: 'all', tag })).tag_to_events,
        ).sort(),
      ),
    );
    expect(matched).toEqual([['loss'], ['loss/high', 'loss/low']]);
    expect(chart[1].margin.series).toEqual([
      { value: 'loss', lower: 'loss/low', upper: 'loss/high' },
    ]);
  });
});
