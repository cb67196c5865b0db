// The arguments of a layer's `apply`: tensors and primitives, in arrays and plain objects.
import * as tf from '@tensorflow/tfjs';
import { specsKey } from './recording.js';

/**
 * The tensors in the arguments, and a cache key for the rest. Returns `undefined` if the arguments
 * hold no tensor, or an object of any other kind.
 */
export function flatten(call: unknown[]): { tensors: tf.Tensor[]; key: string } | undefined {
  const tensors: tf.Tensor[] = [];
  let key = '';
  const visit = (value: unknown): boolean => {
    if (value instanceof tf.Tensor) {
      tensors.push(value);
      key += 'tensor,';
    } else if (Object(value) !== value) key += `${typeof value} ${String(value)},`;
    else if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) {
      key += '(';
      for (const name in value as object) {
        key += `${name}:`;
        if (!visit(Reflect.get(value as object, name))) return false;
      }
      key += ')';
    } else return false;
    return true;
  };
  return visit(call) && tensors.length > 0 ? { tensors, key: key + specsKey(tensors) } : undefined;
}

/** Gives a function that makes the same arguments with other tensors, in `flatten`'s order. */
export function builderOf<Form>(form: Form): (tensors: tf.Tensor[]) => Form {
  const build = partBuilder(form);
  return (tensors) => build([...tensors]) as Form;
}

function partBuilder(value: unknown): (rest: tf.Tensor[]) => unknown {
  if (value instanceof tf.Tensor) return (rest) => rest.shift();
  if (Object(value) !== value) return () => value;
  const isList = Array.isArray(value);
  const parts = Object.entries(value as object).map(
    ([name, part]) => [name, partBuilder(part)] as const,
  );
  return (rest) => {
    const entries = parts.map(([name, build]) => [name, build(rest)]);
    return Object.assign(isList ? [] : {}, Object.fromEntries(entries));
  };
}
