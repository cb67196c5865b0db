import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasConda, metricsBin, runProcess, scratchDir } from '@pkg/harness';
import { ClassificationHook, Runner, useBackend } from '@pkg/trainer';
import { cocoEvaluate } from '@pkg/trainer/detection';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

async function references(kind, cases) {
  const file = join(scratchDir(), 'cases.json');
  writeFileSync(file, JSON.stringify(cases));
  const script = join(import.meta.dirname, 'references.py');
  const { code, stdout, stderr } = await runProcess(join(metricsBin(), 'python'), [
    script,
    kind,
    file,
  ]);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const near = (values) => values.map((value) => expect.closeTo(value, 10));
const some = (each, minLength, maxLength) => fc.array(each, { minLength, maxLength, size: 'max' });

/** Boxes lie on a coarse grid and scores have few values, so that overlaps, areas and scores often tie. */
function cocoCase(imageIds, categoryIds, maxResults) {
  const side = fc.constantFrom(0, 16, 24, 32, 32, 40, 48, 96, 96, 120, 33.3);
  const corner = fc.constantFrom(0, 0, 4, 8, 16, 0.1);
  const box = {
    image_id: fc.constantFrom(...imageIds),
    bbox: fc.tuple(corner, corner, side, side),
  };
  const object = fc.record({
    ...box,
    category_id: fc.constantFrom(...categoryIds),
    iscrowd: fc.constantFrom(0, 0, 0, 0, 1),
    fill: fc.constantFrom(1, 1, 0.5),
  });
  const score = fc.integer({ min: 0, max: 8 }).map((eighths) => eighths / 8);
  const result = fc.record({ ...box, category_id: fc.constantFrom(...categoryIds, 99), score });
  return fc.tuple(some(object, 1, 40), some(result, 1, maxResults)).map(([objects, results]) => ({
    annotations: {
      images: imageIds.map((id) => ({ id })),
      categories: [...categoryIds, 50].map((id) => ({ id })),
      annotations: objects.map(({ fill, ...rest }, index) => ({
        ...rest,
        id: index + 1,
        area: fill * rest.bbox[2] * rest.bbox[3],
      })),
    },
    results,
  }));
}

describe.runIf(hasConda())('metrics equal those of', { timeout: 600_000 }, () => {
  test('pycocotools, with crowds, areas on a bound, ties and over 100 detections', async () => {
    const cases = [
      ...fc.sample(cocoCase([10, 9, 100, 0], [3, 1], 80), 80),
      ...fc.sample(cocoCase(['b', 'a10', 'a9'], [0], 40), 20),
      ...fc.sample(cocoCase([1], [1], 400), 10),
    ];
    const wanted = await references('coco', cases);
    for (const [index, { annotations, results }] of cases.entries())
      expect((await cocoEvaluate(annotations, results)).stats, `case ${index}`).toEqual(
        near(wanted[index]),
      );
    expect(new Set(wanted.flat()).size).toBeGreaterThan(300);
  });

  test('scikit-learn, with ties and with classes that never come', async () => {
    await useBackend('wasm', { log() {} });
    const samples = fc.integer({ min: 1, max: 6 }).chain((width) => {
      const logits = some(fc.integer({ min: -3, max: 3 }), width, width);
      return some(fc.tuple(logits, fc.nat(Math.max(1, width - 1))), 2, 30);
    });
    const cases = fc
      .sample(
        samples.filter((rows) => new Set(rows.map(([, label]) => label)).size > 1),
        60,
      )
      .map((rows) => ({
        logits: rows.map(([logits]) => logits),
        labels: rows.map(([, label]) => label),
      }));
    const wanted = await references('classification', cases);

    const hook = new ClassificationHook({ topK: [1, 2] });
    const runner = new Runner({ variables: [], valStep: () => ({}), hooks: [hook], quiet: true });
    for (const [index, { logits, labels }] of cases.entries()) {
      const metrics = await runner.evaluate(function* () {
        for (let at = 0; at < labels.length; at += 7)
          yield {
            logits: tf.tensor(logits.slice(at, at + 7)),
            y: tf.tensor(labels.slice(at, at + 7)),
          };
      });
      const { classes, confusion } = hook.report();
      expect(
        {
          metrics: Object.values(metrics),
          classes: classes.flatMap(({ precision, recall, f1, support }) => [
            precision,
            recall,
            f1,
            support,
          ]),
          confusion,
        },
        `case ${index}`,
      ).toEqual({
        ...wanted[index],
        metrics: near(wanted[index].metrics),
        classes: near(wanted[index].classes),
      });
    }
  });
});
