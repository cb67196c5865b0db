import { types } from 'node:util';
import { describe } from '@pkg/shared/text';
import { copyShared } from '../../backend/copy-shared.js';
import { SKEW } from '../../backend/native/uploads.js';
import {
  ARRAYS,
  type ColumnType,
  defaultTypeOf,
  type NumberArray,
  type StackedColumn,
} from '../columns.js';

/** How samples become columns. */
export interface Stacking {
  readonly dtypes: Readonly<Record<string, ColumnType>>;
  readonly pad: Readonly<Record<string, number>>;
  /** In rising order. */
  readonly padTo: readonly number[] | undefined;
}

interface Numbers {
  data: NumberArray;
  shape: readonly number[];
  dtype?: ColumnType;
}

/** Collects the values of one key. It copies each at once, since a module may reuse its arrays. */
interface ColumnBuilder {
  add(value: unknown): void;
  finish(): Record<string, StackedColumn>;
}

type Allocate = (dtype: ColumnType, length: number) => Float32Array | Int32Array;

const MIN_PADDED_LENGTH = 8;
/** A smaller column is not worth a reusable block of shared memory. */
const MIN_SHARED_BYTES = 2 ** 14;

/** Stacks samples into a batch. */
export class Stack {
  readonly #size: number;
  readonly #stacking: Stacking;
  readonly #spare: SharedArrayBuffer[] | undefined;
  readonly #builders = new Map<string, ColumnBuilder>();
  #count = 0;

  /** @param spare The shared memory of an earlier batch. If it is absent, no memory is shared. */
  constructor(size: number, stacking: Stacking, spare: SharedArrayBuffer[] | undefined) {
    this.#size = size;
    this.#stacking = stacking;
    this.#spare = spare?.sort((a, b) => a.byteLength - b.byteLength);
  }

  add(sample: unknown): void {
    if (typeof sample !== 'object' || sample === null || isArrayOrView(sample) || isShaped(sample))
      throw new Error(`it must be an object such as { x, y }, got ${describe(sample)}`);
    const entries = Object.entries(sample);
    if (this.#count++ === 0) this.#start(entries);
    if (
      entries.length !== this.#builders.size ||
      !entries.every(([key]) => this.#builders.has(key))
    ) {
      throw new Error(
        `it has the keys ${describe(Object.keys(sample))}, and the batch ${describe([...this.#builders.keys()])}`,
      );
    }
    for (const [key, value] of entries) this.#builders.get(key)?.add(value);
  }

  finish(): Record<string, StackedColumn> {
    return Object.assign({}, ...[...this.#builders.values()].map((builder) => builder.finish()));
  }

  #start(entries: [string, unknown][]): void {
    const { pad, dtypes } = this.#stacking;
    for (const [key, value] of entries) {
      // An empty array is more likely a list with nothing in it than a tensor with no values.
      const isList = !asNumbers(value) || (Array.isArray(value) && value.length === 0);
      if (Object.hasOwn(pad, key))
        this.#builders.set(key, paddedColumn(key, this.#stacking, this.#allocate));
      else this.#builders.set(key, isList ? listColumn(key) : this.#fixedShapeColumn(key));
    }
    const taken = Object.keys(pad).find((key) => this.#builders.has(lengthKeyOf(key)));
    if (taken) {
      throw new Error(
        `it has the key ${describe(lengthKeyOf(taken))}, which padding gives to the lengths of ${describe(taken)}`,
      );
    }
    const missing = Object.keys({ ...pad, ...dtypes }).find((key) => !this.#builders.has(key));
    if (missing) throw new Error(`it has no ${describe(missing)}, which the loader's options name`);
  }

  /** A column whose rows all have one shape. */
  #fixedShapeColumn(key: string): ColumnBuilder {
    let column: Exclude<StackedColumn, unknown[]>;
    let first: Required<Numbers> | undefined;
    let row = 0;
    return {
      add: (value) => {
        const numbers = checkNumbers(key, value, this.#stacking);
        if (!first) {
          first = numbers;
          const data = this.#allocate(numbers.dtype, this.#size * numbers.data.length);
          column = { data, shape: [this.#size, ...numbers.shape] };
        }
        checkAlike(key, numbers, { ...first, shape: column.shape.slice(1) }, 0);
        copyShared(column.data, numbers.data, row++ * numbers.data.length);
      },
      finish: () => ({ [key]: column }),
    };
  }

  readonly #allocate: Allocate = (dtype, length) => {
    // Native TensorFlow copies an array at the offset `SKEW` by itself. At any other offset, the
    // training thread would first have to make a misaligned copy.
    const bytes = SKEW + 4 * length;
    if (!this.#spare || bytes < MIN_SHARED_BYTES) return new ARRAYS[dtype](length);
    const index = this.#spare.findIndex(({ byteLength }) => byteLength >= bytes);
    const [block] = index < 0 ? [new SharedArrayBuffer(bytes)] : this.#spare.splice(index, 1);
    return new ARRAYS[dtype](block as never, SKEW, length);
  };
}

/** A column whose rows are padded on their first axis. The true lengths go into `<key>Length`. */
function paddedColumn(key: string, stacking: Stacking, allocate: Allocate): ColumnBuilder {
  const { pad, padTo } = stacking;
  const rows: Required<Numbers>[] = [];
  // An empty array does not show whether it is one of bigints, so the first row with values decides.
  let columnType: ColumnType | undefined;
  return {
    add(value) {
      const { data, shape, dtype } = checkNumbers(key, value, stacking);
      if (shape.length === 0) throw new Error(`its ${describe(key)} has no length to pad`);
      if (padTo && shape[0] > padTo[padTo.length - 1]) {
        throw new Error(`its ${describe(key)} is ${shape[0]} long, above the largest of padTo`);
      }
      rows.push({ data: new ARRAYS[dtype](data), shape: [...shape], dtype });
      if (data.length > 0) columnType ??= dtype;
      const first = { ...rows[0], dtype: columnType ?? dtype };
      checkAlike(key, { data, shape, dtype: data.length > 0 ? dtype : first.dtype }, first, 1);
    },
    finish() {
      const lengths = Int32Array.from(rows, ({ shape }) => shape[0]);
      const longest = lengths.reduce((a, b) => Math.max(a, b));
      const length =
        padTo?.find((size) => size >= longest) ??
        Math.max(MIN_PADDED_LENGTH, 2 ** Math.ceil(Math.log2(longest)));
      const shape = [length, ...rows[0].shape.slice(1)];
      const width = sizeOf(shape);
      const data = allocate(columnType ?? rows[0].dtype, rows.length * width).fill(pad[key]);
      for (const [index, row] of rows.entries()) copyShared(data, row.data, index * width);
      return {
        [key]: { data, shape: [rows.length, ...shape] },
        [lengthKeyOf(key)]: { data: lengths, shape: [rows.length] },
      };
    },
  };
}

function lengthKeyOf(key: string): string {
  return `${key}Length`;
}

/** A column of values that are not numbers, which stays a list. */
function listColumn(key: string): ColumnBuilder {
  const values: unknown[] = [];
  return {
    add(value) {
      const isEmptyList = Array.isArray(value) && value.length === 0;
      if (!isEmptyList && asNumbers(value)) {
        throw new Error(
          `its ${describe(key)} is ${describe(value)}, and that of the batch's first sample is ${describe(values[0])}`,
        );
      }
      values.push(typeof value === 'object' ? structuredClone(value) : value);
    },
    finish: () => ({ [key]: values }),
  };
}

function asNumbers(value: unknown): Numbers | undefined {
  if (isScalar(value)) return { data: [value as number], shape: [] };
  if (isShaped(value)) return value;
  if (types.isTypedArray(value)) return { data: value as NumberArray, shape: [value.length] };
  const isFlat = Array.isArray(value) && value.every(isScalar);
  return isFlat ? { data: value, shape: [value.length] } : undefined;
}

function isScalar(value: unknown): boolean {
  return typeof value === 'number' || isBigintOrBoolean(value);
}

function isBigintOrBoolean(value: unknown): boolean {
  return typeof value === 'bigint' || typeof value === 'boolean';
}

function checkNumbers(key: string, value: unknown, { dtypes }: Stacking): Required<Numbers> {
  const numbers = asNumbers(value);
  if (!numbers) {
    throw new Error(
      `its ${describe(key)} must be a number, a flat array or { data, shape }, got ${describe(value)}`,
    );
  }
  const { shape } = numbers;
  const given = numbers.data;
  // Tokenisers and databases give 64-bit integers, which no tensor holds.
  const needsConverting = Array.isArray(given)
    ? given.some(isBigintOrBoolean)
    : types.isBigInt64Array(given) || types.isBigUint64Array(given);
  const hasBigints = needsConverting && given.some((each) => typeof each === 'bigint');
  const data = needsConverting ? Float64Array.from(given, Number) : given;
  if (data.length !== sizeOf(shape)) {
    throw new Error(
      `its ${describe(key)} has ${data.length} values, which is not the shape [${shape}]`,
    );
  }
  const dtype = Object.hasOwn(dtypes, key)
    ? dtypes[key]
    : (numbers.dtype ?? (hasBigints ? 'int32' : defaultTypeOf(given)));
  if (dtype === 'int32') checkIntegers(key, data);
  return { data, shape, dtype };
}

/** An `Int32Array` would quietly make class 0 of a label that is NaN. */
function checkIntegers(key: string, data: NumberArray): void {
  if (types.isInt32Array(data) || ('BYTES_PER_ELEMENT' in data && data.BYTES_PER_ELEMENT < 4))
    return;
  for (const value of data) {
    if (value !== (value | 0))
      throw new Error(`its ${describe(key)} holds ${value}, which is no int32`);
  }
}

/** Throws unless two rows have the same type, and the same shape from the axis `from` on. */
function checkAlike(key: string, row: Numbers, first: Numbers, from: number): void {
  const isAlike =
    row.dtype === first.dtype &&
    row.shape.length === first.shape.length &&
    row.shape.every((length, axis) => axis < from || length === first.shape[axis]);
  if (isAlike) return;
  const hint = from === 0 && row.dtype === first.dtype ? '; the option pad evens out lengths' : '';
  throw new Error(
    `its ${describe(key)} is ${row.dtype}[${row.shape}], and that of the batch's first sample is ${first.dtype}[${first.shape}]${hint}`,
  );
}

function isArrayOrView(value: unknown): boolean {
  return Array.isArray(value) || types.isTypedArray(value);
}

function isShaped(value: unknown): value is Numbers {
  const { data, shape } = Object(value);
  return isArrayOrView(data) && Array.isArray(shape);
}

function sizeOf(shape: readonly number[]): number {
  return shape.reduce((product, length) => product * length, 1);
}
