import { type Extras, Operand, type OpWriter } from './operand.js';
import { type ElementType, literalText, type TensorType, typeText } from './types.js';

/** Writes the body of one StableHLO function. An op that is written twice is computed once. */
export class Builder implements OpWriter {
  /** Whether products of float32 may round their operands to TensorFloat-32. */
  readonly tf32: boolean;
  readonly #parameters: string[] = [];
  readonly #lines: string[] = [];
  readonly #known = new Map<string, Operand[]>();

  constructor(tf32: boolean) {
    this.tf32 = tf32;
  }

  /** Adds a parameter. XLA may write a result over one that is donated. */
  parameter(type: TensorType, isDonated = false): Operand {
    const name = `%p${this.#parameters.length}`;
    const donor = isDonated ? ' {jax.buffer_donor = true}' : '';
    this.#parameters.push(`${name}: ${typeText(type)}${donor}`);
    return new Operand(this, name, type);
  }

  /** Adds an op of StableHLO, or of another dialect if the name has a dot. */
  op(name: string, inputs: Operand[], result: TensorType, extras?: Extras): Operand {
    return this.multiOp(name, inputs, [result], extras)[0];
  }

  multiOp(name: string, inputs: Operand[], results: TensorType[], extras: Extras = {}): Operand[] {
    const text = [
      `"${name.includes('.') ? name : `stablehlo.${name}`}"(${inputs.map((input) => input.name)})`,
      extras.regions ? ` (${extras.regions})` : '',
      extras.attributes ? ` {${extras.attributes}}` : '',
      ` : (${inputs.map(typeText)}) -> (${results.map(typeText)})`,
    ].join('');
    let outputs = this.#known.get(text);
    if (!outputs) {
      const stem = `%v${this.#lines.length}`;
      outputs = results.map((type, index) => new Operand(this, `${stem}_${index}`, type));
      this.#lines.push(`${outputs.map((output) => output.name)} = ${text}`);
      this.#known.set(text, outputs);
    }
    return outputs;
  }

  constant(elements: number | ArrayLike<number>, type: ElementType, shape: number[] = []): Operand {
    if (type === 'bf16') return this.constant(elements, 'f32', shape).cast(type);
    if (typeof elements === 'number' && shape.length > 0) {
      return this.constant(elements, type).broadcastTo(shape);
    }
    const isList = typeof elements !== 'number';
    const literal = isList
      ? `[${Array.from(elements, (element) => literalText(element, type))}]`
      : literalText(elements, type);
    const flat = { shape: isList ? [elements.length] : [], type };
    const attributes = `value = dense<${literal}> : ${typeText(flat)}`;
    return this.op('constant', [], flat, { attributes }).reshape(shape);
  }

  /** Each element's index along one axis. */
  iota(shape: number[], axis: number): Operand {
    const attributes = `iota_dimension = ${axis} : i64`;
    return this.op('iota', [], { shape, type: 'i32' }, { attributes });
  }

  /** The text of a module whose `main` gives these results. */
  finish(results: Operand[]): string {
    const types = results.map(typeText);
    return [
      `module { func.func @main(${this.#parameters.join(', ')}) -> (${types}) {`,
      ...this.#lines,
      `return ${results.map(({ name }) => name)} : ${types}`,
      '} }',
    ].join('\n');
  }
}
