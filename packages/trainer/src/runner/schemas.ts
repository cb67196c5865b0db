import * as v from 'valibot';

export const positive: v.GenericSchema<number> = v.custom<number>(
  (value) => Number.isFinite(value) && (value as number) > 0,
  'a number above 0',
);

export const fraction: v.GenericSchema<number> = v.custom<number>(
  (value) => typeof value === 'number' && value >= 0 && value <= 1,
  'a number from 0 to 1',
);

export const nonNegative: v.GenericSchema<number> = v.custom<number>(
  (value) => Number.isFinite(value) && (value as number) >= 0,
  'a number of at least 0',
);

export const text: v.GenericSchema<string> = v.pipe(v.string(), v.nonEmpty('some text'));
