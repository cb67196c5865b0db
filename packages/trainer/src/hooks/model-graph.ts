import type { GraphNode } from '@pkg/summary-writer';
import * as tf from '@tensorflow/tfjs';

type Call = tf.layers.Layer['inboundNodes'][number];

/**
 * A model's graph, with a node for each time that a layer is applied. A nested model becomes a name
 * scope, and the later uses of a shared layer are named `<layer>_call2` and so on.
 */
export function modelGraph(model: tf.LayersModel): GraphNode[] {
  const nodes: GraphNode[] = [];
  expand(model, '', [], nodes);
  return nodes;
}

/** Adds one use of a model, fed by the named tensors, and gives the names of its outputs. */
function expand(
  model: tf.LayersModel,
  scope: string,
  feeds: string[],
  nodes: GraphNode[],
): string[] {
  const outputsOf = new Map<Call, string[]>();
  const uses = new Map<tf.layers.Layer, number>();
  const nameOf = (tensor: tf.SymbolicTensor): string => {
    const fed = feeds[model.inputs.indexOf(tensor)];
    if (fed !== undefined) return fed;
    const call = tensor.sourceLayer.inboundNodes[tensor.nodeIndex];
    if (!outputsOf.has(call)) outputsOf.set(call, add(tensor.sourceLayer, call));
    return (outputsOf.get(call) as string[])[tensor.tensorIndex];
  };
  const add = (layer: tf.layers.Layer, call: Call): string[] => {
    // An input layer's one call lists its own output as its input.
    const inputs = call.inboundLayers.length > 0 ? call.inputTensors.map(nameOf) : [];
    const use = (uses.get(layer) ?? 0) + 1;
    uses.set(layer, use);
    const name = scope + layer.name + (use > 1 ? `_call${use}` : '');
    if (layer instanceof tf.LayersModel) return expand(layer, `${name}/`, inputs, nodes);
    const outputShapes = call.outputTensors.map(({ shape }) => shape.map((length) => length ?? -1));
    // A layer of the user's own need not have a `className`.
    const op = layer.getClassName() ?? layer.constructor.name;
    const attributes = { parameters: layer.countParams() };
    nodes.push({ name, op, inputs, outputShapes, attributes });
    return outputShapes.map((_, index) => (index === 0 ? name : `${name}:${index}`));
  };
  return model.outputs.map(nameOf);
}
