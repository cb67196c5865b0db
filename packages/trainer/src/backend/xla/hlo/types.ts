// The types and attributes of StableHLO's text form.
import type * as tf from '@tensorflow/tfjs';

export type ElementType = 'f32' | 'bf16' | 'i32' | 'i1' | 'ui32' | 'ui64';

export interface TensorType {
  readonly shape: number[];
  readonly type: ElementType;
}

export function elementTypeOf(dtype: tf.DataType): ElementType {
  return dtype === 'float32' ? 'f32' : dtype === 'int32' ? 'i32' : 'i1';
}

export function dtypeOf(type: ElementType): tf.DataType {
  return isFloat(type) ? 'float32' : type === 'i1' ? 'bool' : 'int32';
}

export function isFloat(type: ElementType): boolean {
  return type === 'f32' || type === 'bf16';
}

const WIDENING: ElementType[] = ['i1', 'i32', 'ui32', 'ui64', 'bf16', 'f32'];

/** The type that operands of these types are promoted to. */
export function commonType(types: ElementType[]): ElementType {
  return WIDENING.findLast((type) => types.includes(type)) as ElementType;
}

export function typeText({ shape, type }: TensorType): string {
  return `tensor<${[...shape, type].join('x')}>`;
}

export function arrayText(numbers: readonly number[]): string {
  return numbers.length > 0 ? `array<i64: ${numbers.join(', ')}>` : 'array<i64>';
}

/** Padding before and after each axis. */
export type Padding = [low: number, high: number][];

export function paddingText(padding: Padding): string {
  return `dense<${JSON.stringify(padding)}> : tensor<${padding.length}x2xi64>`;
}

/** One element. A float is written as its bits, which also covers NaN and the infinities. */
export function literalText(number: number, type: 'f32' | 'i32' | 'i1' | 'ui32' | 'ui64'): string {
  if (type === 'i1') return String(number !== 0);
  if (type !== 'f32') return String(Math.trunc(number));
  const [bits] = new Uint32Array(Float32Array.of(number).buffer);
  return `0x${bits.toString(16).padStart(8, '0')}`;
}

/** The integers from `start` up to, but not including, `end`. */
export function range(start: number, end: number): number[] {
  return Array.from({ length: end - start }, (_, index) => start + index);
}
