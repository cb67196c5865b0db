import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { Value } from '../value.js';

type DataId = object;

/** Finds the value behind a `dataId`. If another backend holds it, `get` moves it to this one. */
export class Storage {
  readonly #backend: { bringOver(dataId: DataId): void };
  /** A tensor that was made on another backend keeps that backend's `dataId`. */
  readonly #adopted = new WeakMap<DataId, Value>();

  constructor(backend: { bringOver(dataId: DataId): void }) {
    this.#backend = backend;
  }

  find(dataId: DataId): Value | undefined {
    if (dataId instanceof Value && dataId.refs > 0 && dataId.owner === this.#backend) return dataId;
    const adopted = this.#adopted.get(dataId);
    return adopted?.refs ? adopted : undefined;
  }

  get(dataId: DataId): Value {
    const value = this.find(dataId);
    if (value) return value;
    if (!tf.engine().state.tensorInfo.has(dataId)) {
      throw new SidelogError('ERR_INVALID_ARGUMENT', 'A tensor was used after it was disposed');
    }
    this.#backend.bringOver(dataId);
    return this.#adopted.get(dataId) as Value;
  }

  adopt(dataId: DataId, value: Value): void {
    this.#adopted.set(dataId, value);
  }

  /** The values that variables hold at present. */
  heldByVariables(): Set<Value | undefined> {
    const variables = Object.values(tf.engine().registeredVariables);
    return new Set(variables.map(({ dataId }) => this.find(dataId)));
  }
}
