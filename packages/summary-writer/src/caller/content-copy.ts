import { types } from 'node:util';
import { isTensorLike } from '../input/arrays.js';
import { invalid, isPlainObject } from '../input/checks.js';
import { aligned, type Block } from './arena.js';

const MAX_DEPTH = 64;
/** About what a value costs in a message besides its own bytes. */
const VALUE_BYTES = 8;

type Holder = Record<string | number, unknown>;
type ArrayType = new (buffer: ArrayBufferLike, offset: number, length: number) => NodeJS.TypedArray;

/**
 * A copy of a job's content. It is made in two steps, because the caller may have to wait for room
 * in between: the constructor copies the structure and measures it, and `fill` copies the arrays.
 */
export class ContentCopy<Content> {
  /** The bytes that `fill` needs. */
  arrayBytes = 0;
  /** The bytes of everything else, which travels in the message itself. */
  otherBytes = 0;
  readonly #root: { content?: Content } = {};
  readonly #arrays: { holder: Holder; key: string | number; array: NodeJS.TypedArray }[] = [];

  constructor(content: Content) {
    this.#copy(this.#root, 'content', content, 0);
  }

  /**
   * Copies the arrays into a block of the arena, or else into new memory, and returns the finished
   * copy.
   */
  fill(block?: Block): Content {
    const buffer = block?.buffer ?? new ArrayBuffer(this.arrayBytes);
    let offset = block?.offset ?? 0;
    for (const { holder, key, array } of this.#arrays) {
      // The type is looked up by name, because the array's own constructor may be `Buffer` or
      // another realm's.
      const Type: ArrayType = globalThis[array[Symbol.toStringTag]];
      const copy = new Type(buffer, offset, array.length);
      copy.set(array as never);
      holder[key] = copy;
      offset += aligned(array.byteLength);
    }
    return this.#root.content as Content;
  }

  #copy(holder: Holder, key: string | number, value: unknown, depth: number): void {
    this.otherBytes += VALUE_BYTES;
    holder[key] = value;
    if (typeof value === 'string') {
      this.otherBytes += value.length;
      // Half a surrogate pair is not valid UTF-8, and TensorBoard would drop the event.
      holder[key] = value.toWellFormed();
    } else if (typeof value !== 'object' || value === null) {
      return;
    } else if (depth > MAX_DEPTH) {
      throw invalid('the data', `nested at most ${MAX_DEPTH} deep, with no cycle`, value);
    } else if (types.isTypedArray(value)) {
      this.arrayBytes += aligned(value.byteLength);
      this.#arrays.push({ holder, key, array: value });
    } else if (isTensorLike(value)) {
      this.#copy(holder, key, { data: value.dataSync(), shape: value.shape }, depth + 1);
    } else if (Array.isArray(value)) {
      const list: Holder = new Array(value.length) as never;
      for (let i = 0; i < value.length; i++) this.#copy(list, i, value[i], depth + 1);
      holder[key] = list;
    } else if (isPlainObject(value) || isClassInstance(value)) {
      const record: Holder = { ...value };
      for (const name of Object.keys(record)) this.#copy(record, name, record[name], depth + 1);
      holder[key] = record;
    } else if (types.isMap(value)) {
      holder[key] = this.#copyMap(value, depth);
    } else if (types.isArrayBuffer(value)) {
      this.otherBytes += value.byteLength;
    }
  }

  #copyMap(map: Map<unknown, unknown>, depth: number): Map<unknown, unknown> {
    const copy = new Map();
    for (const [name, item] of map) {
      const entry = {
        set item(value: unknown) {
          copy.set(name, value);
        },
      };
      this.#copy(entry, 'item', item, depth + 1);
    }
    return copy;
  }
}

/**
 * Whether structured cloning would turn it into a plain object. A Date or an Error keeps its type.
 */
function isClassInstance(value: object): boolean {
  return Object.prototype.toString.call(value) === '[object Object]';
}
