import { Graph } from '../../generated/events.js';
import type { GraphNode, Job } from '../protocol/jobs.js';
import { toShape } from './wire.js';

/** Any version that TensorBoard accepts will do. */
const PRODUCER = 22;

export function encodeGraph({ content }: Job<'graph'>): Uint8Array {
  return Graph.encode({
    node: content.nodes.map(toNode),
    versions: { producer: PRODUCER },
  }).finish();
}

function toNode({
  name,
  op,
  inputs = [],
  outputShapes,
  attributes = {},
}: GraphNode): Graph.Node.$Properties {
  const attr = Object.fromEntries(
    Object.entries(attributes).map(([key, value]) => [key.toWellFormed(), toAttribute(value)]),
  );
  if (outputShapes) attr._output_shapes = { list: { shape: outputShapes.map(toShape) } };
  return { name, op, input: [...inputs], attr };
}

function toAttribute(value: unknown): Graph.Attribute.$Properties {
  if (typeof value === 'boolean') return { b: value };
  // Fractions go as text, because the format's floats would show 0.1 as 0.10000000149.
  return Number.isSafeInteger(value) ? { i: value as number } : { s: Buffer.from(String(value)) };
}
