// The pieces of TensorBoard's messages that every kind of record is made of.
import { frameRecord } from '@pkg/shared/records';
import { Event, Metadata, type Shape, type SummaryValue, Tensor } from '../../generated/events.js';
import type { JobMetadata } from '../protocol/jobs.js';

const { SCALAR, TENSOR, BLOB_SEQUENCE } = Metadata.DataClass;

type Plugin =
  | 'scalars'
  | 'text'
  | 'images'
  | 'histograms'
  | 'audio'
  | 'pr_curves'
  | 'mesh'
  | 'hparams'
  | 'custom_scalars';

/** How TensorBoard stores each plugin's data. */
const DATA_CLASSES: Record<Plugin, Metadata.DataClass> = {
  scalars: SCALAR,
  text: TENSOR,
  images: BLOB_SEQUENCE,
  histograms: TENSOR,
  audio: BLOB_SEQUENCE,
  pr_curves: TENSOR,
  mesh: TENSOR,
  hparams: TENSOR,
  custom_scalars: TENSOR,
};

/** A summary's entry. */
export type Entry = SummaryValue.$Properties;

export function metadata(
  plugin: Plugin,
  { description }: Partial<JobMetadata>,
  content?: Uint8Array,
): Metadata.$Properties {
  return { plugin: { name: plugin, content }, description, dataClass: DATA_CLASSES[plugin] };
}

export function eventRecord(event: Event.$Properties): Uint8Array<ArrayBuffer> {
  return frameRecord(Event.encode(event).finish());
}

export function toShape(shape: readonly (number | null)[]): Shape.$Properties {
  return { dim: shape.map((size) => ({ size: size ?? -1 })) };
}

export function stringTensor(cells: (string | Uint8Array)[], shape: number[]): Tensor.$Properties {
  const stringVal = cells.map((cell) => (typeof cell === 'string' ? Buffer.from(cell) : cell));
  return { dtype: Tensor.Type.STRING, shape: toShape(shape), stringVal };
}

export function numberTensor(
  data: Float32Array | Int32Array | Uint8Array,
  shape: number[],
): Tensor.$Properties {
  const { FLOAT, INT32, UINT8 } = Tensor.Type;
  const dtype = data instanceof Float32Array ? FLOAT : data instanceof Int32Array ? INT32 : UINT8;
  const content = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { dtype, shape: toShape(shape), content };
}
