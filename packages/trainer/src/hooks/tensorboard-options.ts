import { integer, isRecord, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { S3Options } from '../run-directory/place.js';
import { text } from '../runner/schemas.js';
import { type LoggerOptions, loggerEntries } from './logger-hook.js';

/** The options of {@link TensorBoardHook}. */
export interface TensorBoardOptions extends LoggerOptions {
  /** Takes the defaults of another trainer's hook. The default is `'awsdet'`. */
  preset?: 'awsdet' | 'sagemakercv' | 'modelscope';
  /** Logs only the keys that one of these patterns matches from their start. */
  include?: readonly (string | RegExp)[];
  /** Keys to leave out. The default is `time` and `data_time`. */
  skipKeys?: readonly string[];
  /** The default is `{key}/{mode}`. Without `{mode}`, validation keys get the prefix `val_`. */
  tag?: string;
  /** The iterations between the log buffer's pictures. The default is `interval`. */
  imageInterval?: number;
  /** The iterations between histograms of the weights. By default there are none. */
  weightsInterval?: number;
  /** The iterations between histograms of the gradients. By default there are none. */
  gradientsInterval?: number;
  /** Logs the model's graph. Default true. */
  graph?: boolean;
  /** Hyperparameters, for comparing runs in the HParams tab: whatever `writer.hparams` takes. */
  hparams?: object;
  /** Another place for the events, relative to the work directory. */
  logDir?: string;
  /** An `s3://` prefix that mirrors `logDir`. The runner's `s3Dir` mirrors the work directory. */
  s3Dir?: string;
  /** How to reach `s3Dir`. The default is the runner's `s3Options`. */
  s3Options?: S3Options;
  /** Also syncs the mirror every this many iterations. */
  s3Interval?: number;
}

type Defaulted = 'skipKeys' | 'tag' | 'imageInterval' | 'interval' | 'graph';
export type TensorBoardSettings = Omit<TensorBoardOptions, 'include'> &
  Required<Pick<TensorBoardOptions, Defaulted>> & { include?: RegExp[] };

const PRESETS = {
  awsdet: { tag: '{key}/{mode}', interval: 10, include: undefined },
  sagemakercv: { tag: 'metrics/{key}', interval: 100, include: [/.*loss/] },
  modelscope: { tag: '{key}', interval: 10, include: undefined },
};

const count = v.optional(integer(1));
const pattern = v.pipe(
  v.union([v.string(), v.instance(RegExp)]),
  v.rawTransform(({ dataset, addIssue, NEVER }) => {
    try {
      return new RegExp(dataset.value);
    } catch {
      addIssue({ message: 'a regular expression' });
      return NEVER;
    }
  }),
);

const schema = v.strictObject({
  ...loggerEntries,
  preset: v.optional(
    v.pipe(v.string(), v.toLowerCase(), v.picklist(['awsdet', 'sagemakercv', 'modelscope'])),
    'awsdet',
  ),
  include: v.optional(v.array(pattern)),
  skipKeys: v.optional(v.array(v.string()), ['time', 'data_time']),
  tag: v.optional(v.pipe(v.string(), v.includes('{key}', 'a template that holds {key}'))),
  imageInterval: count,
  weightsInterval: count,
  gradientsInterval: count,
  graph: v.optional(v.boolean(), true),
  hparams: v.optional(v.custom<object>(isRecord, 'an object of names and values')),
  logDir: v.optional(text),
  s3Dir: v.optional(text),
  // `s3Mirror` checks these, without showing secrets.
  s3Options: v.optional(v.any()),
  s3Interval: count,
});

export function tensorBoardSettings(options: TensorBoardOptions): TensorBoardSettings {
  const parsed = parseOptions('TensorBoardHook', schema, options);
  const preset = PRESETS[parsed.preset];
  const { tag = preset.tag, interval = preset.interval, include = preset.include } = parsed;
  return { ...parsed, tag, interval, include, imageInterval: parsed.imageInterval ?? interval };
}
