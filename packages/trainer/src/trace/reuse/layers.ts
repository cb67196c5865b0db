// Records and replays built-in layers, and whole models that are made only of them. Their ops
// depend on nothing but their settings, the specs of their inputs and arguments such as `training`.
import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { isBuiltIn, markBuiltIn } from '../../corrections/built-in.js';
import { backpropagate, type TapeNode, withTape } from '../../corrections/tape.js';
import { drawSeed } from '../lazy/draws.js';
import { share } from '../lazy/kernels.js';
import { type LazyBackend, lazyBackend } from '../lazy/lazy-backend.js';
import { Untraceable } from '../trace.js';
import { hasBuiltInGradient } from './backward.js';
import { builderOf, flatten } from './call-arguments.js';
import type { Guard } from './guard.js';
import { LAYER_RULES } from './layer-rules.js';
import { isLikelyToRepeat } from './likely-calls.js';
import { type Recording, type Results, record, replay, tryToRecord } from './recording.js';
import { Recordings, Variants } from './variants.js';

type Layer = tf.layers.Layer;
type Apply = (this: Layer, ...call: unknown[]) => tf.Tensor | tf.Tensor[];

/** A layer's forward pass, for one set of input specs and other arguments. */
interface RecordedCall {
  readonly forward: Recording;
  /**
   * Its size in the cache: the forward pass's length, plus about three times that for a backward
   * pass.
   */
  readonly length: number;
  readonly returnsList: boolean;
  /** The kernels of the forward pass. */
  readonly kernels: string[];
  readonly guard: Guard;
  /** Runs the layer without a recording, with the same arguments but other tensors. */
  readonly run: (args: tf.Tensor[]) => tf.Tensor[];
  /** The backward passes, by which outputs have a gradient and which inputs need one. */
  readonly backwards: Recordings<Recording>;
}

const variants = new Variants<RecordedCall>(LAYER_RULES);

/** Patches `apply`, for every layer and model. */
export function interceptLayers(): void {
  const prototype = tf.layers.Layer.prototype as unknown as { apply: Apply };
  const stock = prototype.apply;
  const apply: Apply = function (...call) {
    const backend = lazyBackend();
    // Under a gradient of a gradient, every op must be on the tape.
    const mayReuse = backend?.isReusing && !backend.trace && tf.engine().state.gradientDepth <= 1;
    if (!mayReuse) return stock.apply(this, call);
    const flat = flatten(call);
    const mayRunEagerly = backend.device.isSynchronous && !backend.mode.isStep;
    const isQueued = !mayRunEagerly || (flat !== undefined && isLikelyToRepeat(this, flat.key));
    return backend.withMode(
      { isInLayer: isQueued },
      () =>
        (isQueued && flat && reuse(backend, this, stock, call, flat)) || stock.apply(this, call),
    );
  };
  // If a user has patched it already, no layer counts as built in.
  prototype.apply = isBuiltIn(stock) ? markBuiltIn(apply) : apply;
}

function reuse(
  backend: LazyBackend,
  layer: Layer,
  stock: Apply,
  call: unknown[],
  flat: { tensors: tf.Tensor[]; key: string },
): tf.Tensor | tf.Tensor[] | undefined {
  // Build it now. Otherwise its first call would, and that call would need its own program.
  if (layer instanceof tf.Sequential && !layer.built && layer.layers.length > 0) layer.build();
  // A recording sums gradients in a different order from unrecorded calls. If the layer's earlier
  // settings decided whether it is recorded, a resumed run would round differently. So on native
  // TensorFlow, where programs are cheap to make, it is always recorded.
  const found = layer.built ? variants.find(layer, backend.device.isSynchronous) : undefined;
  if (!found) return undefined;

  const { guard, recordings } = found.variant;
  const operands = { args: flat.tensors, state: found.state };
  const recorded = recordings.get(flat.key, () => {
    const rebuild = builderOf(call);
    let returnsList = false;
    const run = (args: tf.Tensor[]): tf.Tensor[] => {
      const returned = stock.apply(layer, rebuild(args));
      returnsList = Array.isArray(returned);
      const outputs = [returned].flat();
      if (outputs.some(({ kerasMask }) => kerasMask)) throw new Untraceable('it gives a mask');
      return outputs;
    };
    const forward = tryToRecord(backend, operands, run);
    if (!forward) return null;
    return {
      forward,
      length: 4 * forward.length,
      returnsList,
      kernels: kernelsOf(forward),
      guard,
      run,
      backwards: new Recordings(),
    };
  });
  const { state } = tf.engine();
  const isTapeOn = state.gradientDepth > 0 && state.kernelDepth === 0;
  if (!recorded || (isTapeOn && !recorded.kernels.every(hasBuiltInGradient))) return undefined;

  const seeds = Array.from({ length: recorded.forward.draws }, () => drawSeed(backend));
  const inputs = operands.args.concat(operands.state);
  // The call may assign its variables, so their values are saved first.
  const saved = isTapeOn ? inputs.concat(seeds).map((tensor) => save(backend, tensor)) : [];
  try {
    const outputs = replay(backend, recorded.forward, operands, seeds) as tf.Tensor[];
    if (isTapeOn) state.activeTape.push(tapeNode(backend, recorded, inputs, outputs, saved));
    return recorded.returnsList ? outputs : outputs[0];
  } catch (error) {
    tf.dispose(saved);
    throw error;
  } finally {
    for (const seed of seeds) seed.dispose();
  }
}

function tapeNode(
  backend: LazyBackend,
  recorded: RecordedCall,
  inputs: tf.Tensor[],
  outputs: tf.Tensor[],
  saved: tf.Tensor[],
): TapeNode {
  return {
    id: tf.engine().state.nextTapeNodeId++,
    kernelName: 'a recorded layer',
    inputs: inputs as never,
    outputs,
    saved,
    pullBack(dys, wanted) {
      if (tf.engine().state.gradientDepth > 0) {
        throw new SidelogError(
          'ERR_INVALID_STEP',
          'A gradient inside a gradient passes through a layer that was called outside it. ' +
            'Call the layer inside the inner function, or, in a Runner, set compile: false',
        );
      }
      const given = dys.filter((dy) => dy !== undefined);
      const key = `${dys.map(Boolean)} ${wanted}`;
      const backward = recorded.backwards.get(key, () =>
        recordBackward(backend, recorded, saved, dys, wanted),
      ) as Recording;
      return replay(backend, backward, { args: given.concat(saved) });
    },
  };
}

/**
 * Records the forward pass again, followed by its gradients, so that only the inputs need to be
 * saved for the backward pass. The device merges the two copies of the forward pass.
 */
function recordBackward(
  backend: LazyBackend,
  { guard, run }: RecordedCall,
  saved: tf.Tensor[],
  dys: Results,
  wanted: boolean[],
): Recording {
  return guard.withSnapshot((state) => {
    const given = dys.filter((dy) => dy !== undefined);
    const args = given.concat(saved.slice(0, wanted.length - state.length));
    return record(
      backend,
      { args, state },
      (placeholders) => {
        const outputGradients = dys.map((dy) => dy && placeholders.shift());
        const inputs = placeholders.concat(state);
        const xs = inputs.filter((_, index) => wanted[index]);
        const gradients = withTape(
          () => run(placeholders),
          (tape, outputs) => backpropagate(tape, xs, outputs, outputGradients),
        );
        return wanted.map((isWanted) => (isWanted ? gradients.shift() : undefined));
      },
      { dropsAssignments: true },
    );
  });
}

function save(backend: LazyBackend, tensor: tf.Tensor): tf.Tensor {
  return tf.keep(tf.engine().makeTensorFromTensorInfo(share(backend, tensor)));
}

function kernelsOf({ op }: Recording): string[] {
  const kernels = op.graph.instructions.flatMap((each) =>
    each.kind === 'op' && each.op.kind === 'kernel' ? each.op.call.kernel : [],
  );
  return [...new Set(kernels)];
}
