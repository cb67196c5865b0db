// oneDNN's softmax and max pool are several times faster than TensorFlow's own. A session swaps
// them in automatically, but an op that is run by itself gets TensorFlow's. So a plan names
// oneDNN's ops directly, and gives the same bits both ways.
import { DataType, type NativeBackend } from './binding.js';
import type { Attrs } from './graph/builder.js';
import { toOpAttrs } from './graph/op-by-op.js';

/** The attributes that select oneDNN's kernel of an op. */
export const ONE_DNN: Attrs = { _kernel: 'MklNameChangeOp', T: { type: 'float32' } };

/** Whether this build of TensorFlow has oneDNN's softmax and max pool. It tries to run both. */
export function hasOneDnn({ binding, isUsingGpuDevice }: NativeBackend): boolean {
  if (isUsingGpuDevice || process.env.TF_ENABLE_ONEDNN_OPTS === '0') return false;
  const ones = [1, 1, 1, 1];
  const pool = { ksize: ones, strides: ones, padding: 'VALID', workspace_enabled: true };
  const handles = [binding.createTensor(ones, DataType.float32, Float32Array.of(0))];
  const run = (op: string, attrs: Attrs, outputCount: number): void => {
    const outputs = binding.executeOp(op, toOpAttrs(attrs), [handles[0]], outputCount);
    handles.push(...outputs.map(({ id }) => id));
  };
  try {
    run('_MklSoftmax', ONE_DNN, 1);
    run('_MklNativeMaxPool', { ...ONE_DNN, ...pool }, 2);
    return true;
  } catch {
    return false;
  } finally {
    for (const handle of handles) binding.deleteTensor(handle);
  }
}
