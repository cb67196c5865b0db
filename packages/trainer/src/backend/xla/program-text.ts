import type { Program } from '../device.js';
import type { Spec } from '../graph.js';
import { interpret } from '../interpret.js';
import { Builder } from './hlo/builder.js';
import type { Operand } from './hlo/operand.js';
import { elementTypeOf } from './hlo/types.js';
import { lowerKernel } from './lowerings/table.js';

/**
 * A program as StableHLO. Its parameters are the inputs that have buffers, in order, and then the
 * packed words if there are any.
 */
export function programText({ graph, feeds }: Program, tf32: boolean): string {
  const builder = new Builder(tf32);
  const specs = graph.instructions.flatMap((each) => (each.kind === 'input' ? each.spec : []));
  const buffers = feeds.map((feed, index) => {
    const { shape, dtype } = specs[index];
    const type = { shape, type: elementTypeOf(dtype) };
    return feed.kind === 'buffer' ? builder.parameter(type, feed.isDonated) : undefined;
  });
  const total = feeds.reduce((sum, feed) => sum + (feed.kind === 'packed' ? feed.words : 0), 0);
  const packed = total > 0 ? builder.parameter({ shape: [total], type: 'i32' }) : undefined;

  let end = 0;
  const inputs = feeds.map((feed, index) => {
    if (feed.kind === 'buffer') return buffers[index] as Operand;
    end += feed.words;
    return unpack((packed as Operand).sliceAxis(0, end - feed.words, feed.words), specs[index]);
  });
  const outputs = interpret(graph, inputs, {
    constant: (elements, { dtype, shape }) =>
      builder.constant(elements, elementTypeOf(dtype), shape),
    kernel: (call, operands, mixed) => lowerKernel(builder, call, operands, mixed),
  });
  return builder.finish(outputs.map((each) => (each.type === 'bf16' ? each.cast('f32') : each)));
}

function unpack(words: Operand, { shape, dtype, size }: Spec): Operand {
  const elements = dtype === 'bool' ? words.cast('i1') : words.bitcast(elementTypeOf(dtype));
  return words.size === size ? elements.reshape(shape) : elements.reshape([]).broadcastTo(shape);
}
