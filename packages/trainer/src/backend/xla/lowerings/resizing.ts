// Resizing images, one axis at a time. Each output pixel is a weighted sum of a few input pixels.
import type * as tf from '@tensorflow/tfjs';
import type { Operand } from '../hlo/operand.js';
import { range } from '../hlo/types.js';
import { toFloat } from './elementwise.js';
import { gather, scatter } from './indexing.js';
import { type Lower, type Lowerings, withPrecision } from './lowering.js';
import { repeat } from './shapes.js';

type Attrs = tf.ResizeBilinearAttrs;

/** For each output pixel along an axis, one input pixel and its weight, which is 1 by default. */
interface Tap {
  indices: number[];
  weights?: number[];
}

type Sampler = (from: number, to: number, attrs: Attrs) => Tap[];

const IMAGE_AXES = [1, 2];

/** Where the output's pixels lie on the input. Like TensorFlow, it rounds as float32 does. */
function positions(from: number, to: number, { alignCorners, halfPixelCenters }: Attrs): number[] {
  const ratio = Math.fround(alignCorners && to > 1 ? (from - 1) / (to - 1) : from / to);
  return range(0, to).map((index) => Math.fround(ratio * (halfPixelCenters ? index + 0.5 : index)));
}

const nearest: Sampler = (from, to, attrs) => {
  const round = attrs.alignCorners ? Math.round : Math.floor;
  return [{ indices: positions(from, to, attrs).map((at) => Math.min(from - 1, round(at))) }];
};

const bilinear: Sampler = (from, to, attrs) => {
  const places = positions(from, to, attrs).map((at) => at - (attrs.halfPixelCenters ? 0.5 : 0));
  const fractions = places.map((at) => at - Math.floor(at));
  return [
    {
      indices: places.map((at) => Math.max(0, Math.floor(at))),
      weights: fractions.map((part) => 1 - part),
    },
    { indices: places.map((at) => Math.min(from - 1, Math.ceil(at))), weights: fractions },
  ];
};

/**
 * How often each pixel is repeated, if the taps do nothing else, as in upsampling. That case needs
 * no gather.
 */
function repeatsOf([{ indices, weights }]: Tap[], from: number): number | undefined {
  const count = indices.length / from;
  const repeats =
    !weights && indices.every((source, index) => source === Math.floor(index / count));
  return repeats && Number.isInteger(count) ? count : undefined;
}

function pointsOf(x: Operand, { indices }: Tap): Operand {
  return x.builder.constant(indices, 'i32', [indices.length, 1]);
}

function weigh(x: Operand, axis: number, { weights }: Tap): Operand {
  if (!weights) return x;
  return x.mul(x.builder.constant(weights, x.type, [weights.length]).broadcastTo(x.shape, [axis]));
}

const resize =
  (sampler: Sampler): Lower =>
  ({ images }, attrs: Attrs) =>
    IMAGE_AXES.reduce(
      (x, axis) => {
        const taps = sampler(x.shape[axis], attrs.size[axis - 1], attrs);
        const repeats = repeatsOf(taps, x.shape[axis]);
        if (repeats) return repeat(x, [1, 1, 1, 1].with(axis, repeats));
        return taps
          .map((tap) => weigh(gather(x, [axis], pointsOf(x, tap)), axis, tap))
          .reduce((sum, term) => sum.add(term));
      },
      sampler === bilinear ? toFloat(images) : images,
    );

const resizeGradient =
  (sampler: Sampler): Lower =>
  ({ images, dy }, attrs: Attrs) =>
    IMAGE_AXES.reduce((gradient, axis) => {
      const from = images.shape[axis];
      const taps = sampler(from, gradient.shape[axis], attrs);
      const repeats = repeatsOf(taps, from);
      if (repeats) {
        return gradient
          .reshape(gradient.shape.toSpliced(axis, 1, from, repeats))
          .reduce('add', [axis + 1]);
      }
      return taps.reduce(
        (sum, tap) => scatter(sum, [axis], pointsOf(dy, tap), weigh(gradient, axis, tap)),
        dy.like(0, gradient.shape.with(axis, from)),
      );
    }, dy);

export const RESIZING: Lowerings = withPrecision('rounded', {
  ResizeNearestNeighbor: resize(nearest),
  ResizeNearestNeighborGrad: resizeGradient(nearest),
  ResizeBilinear: resize(bilinear),
  ResizeBilinearGrad: resizeGradient(bilinear),
});
