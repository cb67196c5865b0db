import { Tensor } from '../../generated/events.js';

const { Type } = Tensor;

/** An int64 field as protobufjs decodes it. */
type Int64 = number | { toNumber(): number } | null | undefined;

type ArrayType = new (buffer: ArrayBuffer) => Iterable<number | bigint>;

const ARRAY_TYPES: Partial<Record<Tensor.Type, ArrayType>> = {
  [Type.FLOAT]: Float32Array,
  [Type.DOUBLE]: Float64Array,
  [Type.INT32]: Int32Array,
  [Type.UINT8]: Uint8Array,
  [Type.INT16]: Int16Array,
  [Type.INT8]: Int8Array,
  [Type.INT64]: BigInt64Array,
  [Type.BOOL]: Uint8Array,
  [Type.UINT16]: Uint16Array,
};

export function fromInt64(value: Int64): number {
  return typeof value === 'number' ? value : (value?.toNumber() ?? 0);
}

export function shapeOf({ shape }: Tensor): number[] {
  return shape?.dim?.map(({ size }) => fromInt64(size)) ?? [];
}

/** A tensor's numbers, whether they were stored as bytes or in the list for their type. */
export function numbersOf(tensor: Tensor): number[] {
  const { dtype, content, floatVal, doubleVal, intVal, int64Val, boolVal } = tensor;
  const ArrayType = ARRAY_TYPES[dtype];
  // The copy aligns the bytes.
  if (ArrayType && content.length > 0)
    return Array.from(new ArrayType(new Uint8Array(content).buffer), Number);
  if (floatVal.length > 0) return floatVal;
  return [...doubleVal, ...intVal, ...int64Val.map(fromInt64), ...boolVal.map(Number)];
}

/** Cuts flat cells into rows. */
export function toRows<Cell>(cells: Cell[], width: number): Cell[][] {
  const count = width > 0 ? Math.ceil(cells.length / width) : 0;
  return Array.from({ length: count }, (_, row) => cells.slice(row * width, (row + 1) * width));
}
