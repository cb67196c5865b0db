// Reads a summary's entry, in the legacy or the tensor form, into one shape for each kind.
import {
  type Histogram,
  HParamsContent,
  type Metadata,
  type SummaryValue,
  type Tensor,
} from '../../generated/events.js';
import type { Bucket, KindAndValue, Outcome } from './event-types.js';
import { cellsOf, numbersOf, shapeOf, toRows } from './tensors.js';

type Plugin = Metadata.Plugin.$Properties;

/** By the number of their status. */
const OUTCOMES: Outcome[] = ['unknown', 'success', 'failure', 'running'];
const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

/** @param plugin From the tag's first entry, since writers may leave it out of later ones. */
export function readValue(
  entry: SummaryValue,
  plugin: Plugin | undefined,
): KindAndValue | undefined {
  const { simpleValue, image, histo, audio, tensor } = entry;
  if (typeof simpleValue === 'number') return { kind: 'scalar', value: simpleValue };
  if (histo) return { kind: 'histogram', value: { buckets: legacyBuckets(histo as Histogram) } };
  if (audio) return { kind: 'audio', value: { files: audio.file ? [audio.file] : [] } };
  if (image) {
    const files = image.file ? [image.file] : [];
    return { kind: 'image', value: { width: image.width ?? 0, height: image.height ?? 0, files } };
  }
  return (
    hparamsOf(plugin) ?? (tensor ? tensorValue(tensor as Tensor, plugin?.name ?? '') : undefined)
  );
}

function tensorValue(tensor: Tensor, plugin: string): KindAndValue {
  const shape = shapeOf(tensor);
  const strings = tensor.stringVal;
  switch (plugin) {
    case 'scalars':
      return { kind: 'scalar', value: numbersOf(tensor)[0] ?? Number.NaN };
    case 'text': {
      const cells = strings.map((cell) => utf8.decode(cell));
      return {
        kind: 'text',
        value: [cells[0] ?? '', cells][shape.length] ?? toRows(cells, shape[shape.length - 1]),
      };
    }
    case 'images': {
      const [width, height] = strings.slice(0, 2).map((cell) => Number(utf8.decode(cell)));
      return { kind: 'image', value: { width, height, files: strings.slice(2) } };
    }
    case 'audio':
      return {
        kind: 'audio',
        value: { files: toRows(strings, shape[1] ?? 1).map(([file]) => file) },
      };
    case 'histograms': {
      const buckets = toRows(numbersOf(tensor), 3).map(([left, right, count]) => ({
        left,
        right,
        count,
      }));
      return { kind: 'histogram', value: { buckets } };
    }
    case 'pr_curves': {
      const [truePositives, falsePositives, trueNegatives, falseNegatives, precision, recall] =
        toRows(numbersOf(tensor), shape[1]);
      return {
        kind: 'prCurve',
        value: { truePositives, falsePositives, trueNegatives, falseNegatives, precision, recall },
      };
    }
    default:
      return { kind: 'tensor', value: { plugin, shape, data: cellsOf(tensor) } };
  }
}

/** The legacy form has only right edges, and its outer buckets may be empty or reach past the data. */
function legacyBuckets({ min, max, bucket, bucketLimit }: Histogram): Bucket[] {
  const first = bucket.findIndex((count) => count > 0);
  const last = bucket.findLastIndex((count) => count > 0);
  if (first < 0) return [];
  return bucket.slice(first, last + 1).map((count, i) => ({
    left: i === 0 ? min : bucketLimit[first + i - 1],
    right: first + i === last ? max : bucketLimit[first + i],
    count,
  }));
}

function hparamsOf(plugin: Plugin | undefined): KindAndValue | undefined {
  if (plugin?.name !== 'hparams' || !plugin.content) return undefined;
  const { experiment, sessionStart, sessionEnd } = HParamsContent.decode(plugin.content);
  if (sessionEnd) return { kind: 'outcome', value: OUTCOMES[sessionEnd.status ?? 0] ?? 'unknown' };
  if (experiment) {
    const hparams = (experiment.hparams ?? []).map(({ name }) => name ?? '');
    const metrics = (experiment.metrics ?? []).map(({ name }) => ({
      group: name?.group ?? '',
      tag: name?.tag ?? '',
    }));
    return { kind: 'experiment', value: { hparams, metrics } };
  }
  if (!sessionStart) return undefined;
  const entries = Object.entries(sessionStart.hparams ?? {}).map(([name, value]) => [
    name,
    value.numberValue ?? value.boolValue ?? value.stringValue ?? '',
  ]);
  return { kind: 'hparams', value: Object.fromEntries(entries) };
}
