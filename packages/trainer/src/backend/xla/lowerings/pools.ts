import * as tf from '@tensorflow/tfjs';
import { type Geometry, type PoolAttrs, poolGeometry } from '../../../corrections/geometry.js';
import { type Operand, type Window, windowText } from '../hlo/operand.js';
import { atLeastRegion, combinerRegion } from '../hlo/regions.js';
import type { Padding } from '../hlo/types.js';
import { toFloat } from './elementwise.js';
import { transposedPadding } from './geometry.js';
import { type Inputs, type Lowerings, withPrecision } from './lowering.js';

/** The window over all axes: it spans one sample and one channel. */
function windowOf({
  spans,
  strides,
  padding,
}: Pick<Geometry, 'spans' | 'strides' | 'padding'>): Window {
  return { sizes: [1, ...spans, 1], strides: [1, ...strides, 1], padding: allAxes(padding) };
}

function allAxes(padding: Padding): Padding {
  return [[0, 0], ...padding, [0, 0]];
}

/** Divides by the number of elements under each window. Padding does not count. */
function divideByCount(sums: Operand, pool: Geometry): Operand {
  if (pool.padding.flat().every((size) => size <= 0))
    return sums.div(tf.util.sizeFromShape(pool.spans));
  return sums.div(sums.like(1, [1, ...pool.input, 1]).reduceWindow('add', windowOf(pool)));
}

function maxPool({ x }: Inputs, attrs: PoolAttrs): Operand {
  return x.reduceWindow('maximum', windowOf(poolGeometry(x.shape, attrs)));
}

function maxPoolGradient({ dy, input }: Inputs, attrs: PoolAttrs): Operand {
  const { type } = input;
  return input.builder.op('select_and_scatter', [input, dy.cast(type), input.like(0)], input, {
    attributes: windowText(windowOf(poolGeometry(input.shape, attrs))),
    regions: [atLeastRegion(type), combinerRegion('add', type)],
  });
}

function averagePool({ x }: Inputs, attrs: PoolAttrs): Operand {
  const pool = poolGeometry(x.shape, attrs);
  return divideByCount(toFloat(x).reduceWindow('add', windowOf(pool)), pool);
}

function averagePoolGradient({ dy, input }: Inputs, attrs: PoolAttrs): Operand {
  const pool = poolGeometry(input.shape, attrs);
  const { spans, strides } = pool;
  const gaps = [0, ...strides.map((stride) => stride - 1), 0];
  return divideByCount(dy, pool)
    .pad(allAxes(transposedPadding(pool)), 0, gaps)
    .reduceWindow(
      'add',
      windowOf({ spans, strides: spans.map(() => 1), padding: spans.map(() => [0, 0]) }),
    );
}

export const POOLS: Lowerings = {
  ...withPrecision('unchanged', {
    MaxPool: maxPool,
    MaxPool3D: maxPool,
    MaxPoolGrad: maxPoolGradient,
    MaxPool3DGrad: maxPoolGradient,
  }),
  ...withPrecision('rounded', {
    AvgPool: averagePool,
    AvgPool3D: averagePool,
    AvgPoolGrad: averagePoolGradient,
    AvgPool3DGrad: averagePoolGradient,
  }),
};
