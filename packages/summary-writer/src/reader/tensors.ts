import { Tensor } from '../../generated/events.js';
import { LIMITS } from '../protocol/limits.js';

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
  [Type.UINT32]: Uint32Array,
  [Type.UINT64]: BigUint64Array,
  [Type.COMPLEX64]: Float32Array,
  [Type.COMPLEX128]: Float64Array,
  [Type.HALF]: Uint16Array,
  [Type.BFLOAT16]: Uint16Array,
};

export function fromInt64(value: Int64): number {
  return typeof value === 'number' ? value : (value?.toNumber() ?? 0);
}

export function shapeOf({ shape }: Tensor): number[] {
  return shape?.dim?.map(({ size }) => fromInt64(size)) ?? [];
}

/** A tensor's cells: numbers, or bytes for strings and for a type that is not known here. */
export function cellsOf(tensor: Tensor): number[] | Uint8Array[] {
  if (tensor.dtype === Type.STRING) return tensor.stringVal;
  return ARRAY_TYPES[tensor.dtype] || tensor.content.length === 0
    ? numbersOf(tensor)
    : [tensor.content];
}

/** A tensor's numbers, whether they were stored as bytes or in the list for their type. */
export function numbersOf(tensor: Tensor): number[] {
  const { dtype, content } = tensor;
  const ArrayType = ARRAY_TYPES[dtype];
  const stored =
    ArrayType && content.length > 0
      ? // The copy aligns the bytes.
        Array.from(new ArrayType(new Uint8Array(content).buffer), Number)
      : listOf(tensor);
  if (dtype !== Type.HALF && dtype !== Type.BFLOAT16) return stored;
  return stored.map((bits) => {
    // TensorFlow stores the 16 bits. torch stores the 32 bits of the same number as a float32.
    if (bits >>> 16 !== 0) return fromFloat32Bits(bits);
    return dtype === Type.HALF ? fromFloat16Bits(bits) : fromFloat32Bits(bits << 16);
  });
}

/**
 * The values from whichever typed list the tensor uses. If the list is shorter than the shape, its
 * last number fills the rest.
 */
function listOf(tensor: Tensor): number[] {
  const list: number[] =
    tensor.floatVal.length > 0
      ? tensor.floatVal
      : tensor.doubleVal.concat(
          tensor.intVal,
          tensor.halfVal,
          tensor.uint32Val,
          tensor.int64Val.map(fromInt64),
          tensor.uint64Val.map(fromInt64),
          tensor.boolVal.map(Number),
        );
  if (list.length === 0) return tensor.scomplexVal.concat(tensor.dcomplexVal);
  const size = shapeOf(tensor).reduce((product, length) => product * length, 1);
  if (size <= list.length || size > LIMITS.values) return list;
  return list.concat(new Array(size - list.length).fill(list[list.length - 1]));
}

const scratch = new DataView(new ArrayBuffer(4));

function fromFloat32Bits(bits: number): number {
  scratch.setInt32(0, bits);
  return scratch.getFloat32(0);
}

/** A sign, five bits of exponent and ten of fraction. */
function fromFloat16Bits(bits: number): number {
  const sign = bits >> 15 ? -1 : 1;
  const exponent = (bits >> 10) & 0x1f;
  const fraction = (bits & 0x3ff) / 1024;
  if (exponent === 0x1f) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}

/** Cuts flat cells into rows. */
export function toRows<Cell>(cells: Cell[], width: number): Cell[][] {
  const count = width > 0 ? Math.ceil(cells.length / width) : 0;
  return Array.from({ length: count }, (_, row) => cells.slice(row * width, (row + 1) * width));
}
