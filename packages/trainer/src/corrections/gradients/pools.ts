// The stock gradients ignore how the output's size was rounded (`dimRoundingMode`). They also have
// no gradients themselves, so second derivatives fail.
import * as tf from '@tensorflow/tfjs';
import { type PoolAttrs, poolGeometry } from '../geometry.js';
import { runKernel } from '../shapes.js';
import { argmaxMasks, pad, sumOverTaps, tapAt } from '../taps.js';
import { type Gradients, saving } from './gradient.js';

function average(kernel: string): Gradients {
  return {
    [kernel]: saving(['x'], (dy, { x }, attrs: PoolAttrs) => ({
      x: () => runKernel(`${kernel}Grad`, { dy, input: x }, attrs),
    })),
    [`${kernel}Grad`]: saving([], (ddx, _, attrs: PoolAttrs) => ({
      dy: () => runKernel(kernel, { x: ddx }, attrs),
      input: () => tf.zerosLike(ddx),
    })),
  };
}

function max(kernel: string): Gradients {
  return {
    [kernel]: saving(['x', 'result'], (dy, { x, result }, attrs: PoolAttrs) => ({
      x: () => runKernel(`${kernel}Grad`, { dy, input: x, output: result }, attrs),
    })),
    [`${kernel}Grad`]: saving(['input', 'output'], (ddx, { input, output }, attrs: PoolAttrs) => ({
      dy() {
        const geometry = poolGeometry(input.shape, attrs);
        const [wins, padded] = [argmaxMasks(input, output, geometry), pad(ddx, geometry)];
        return sumOverTaps(geometry, (offset, index) =>
          tf.mul(wins[index], tapAt(padded, offset, geometry)),
        );
      },
      input: () => tf.zerosLike(input),
      output: () => tf.zerosLike(output),
    })),
  };
}

export const POOLS: Gradients = {
  ...average('AvgPool'),
  ...average('AvgPool3D'),
  ...max('MaxPool'),
  ...max('MaxPool3D'),

  // TensorFlow.js has no gradient for this.
  MaxPoolWithArgmax: saving(['x', 'result'], (dys, { x, result }, attrs: PoolAttrs) => ({
    x: () => runKernel('MaxPoolGrad', { dy: [dys].flat()[0], input: x, output: result }, attrs),
  })),
};
