// The options with which pictures are normalised.
import * as v from 'valibot';

type PerChannel = v.GenericSchema<number | number[], number[]>;

function perChannel(least: number, expected: string): PerChannel {
  const number = v.custom<number>((value) => Number.isFinite(value) && (value as number) > least);
  return v.pipe(
    v.union(
      [number, v.strictTuple([number]), v.strictTuple([number, number, number])],
      `${expected}, or one for each channel`,
    ),
    v.transform((value) => [value].flat()),
  ) as never;
}

export const channelMeans: PerChannel = perChannel(Number.NEGATIVE_INFINITY, 'a number');
export const channelDeviations: PerChannel = perChannel(0, 'a number above 0');
