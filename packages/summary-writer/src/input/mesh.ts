import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Contents, NdArray } from '../protocol/jobs.js';
import { type ArrayInput, toNdArray } from './arrays.js';
import { invalid } from './checks.js';
import { type Checked, type LogOptions, optionsReader } from './options.js';

/** A mesh or a point cloud. Each part is [n, 3], flat triples, or a batch [meshes, n, 3]. */
export interface MeshInput {
  /** The x, y and z of each vertex. */
  vertices: ArrayInput;
  /** The three vertex indices of each triangle. Without them, the vertices show as points. */
  faces?: ArrayInput;
  /** The red, green and blue of each vertex, scaled like an image's. */
  colors?: ArrayInput;
}

/** The options of `writer.mesh()`. */
export interface MeshOptions extends LogOptions {
  /** The three.js `camera`, `lights` and `material` that TensorBoard's viewer should use. */
  config?: Record<string, unknown>;
}

const readOptions = optionsReader({ config: v.optional(v.record(v.string(), v.unknown()), {}) });
const inputSchema = v.strictObject({
  vertices: v.unknown(),
  faces: v.optional(v.unknown()),
  colors: v.optional(v.unknown()),
});

export function checkMesh(input: unknown, given: unknown): Checked<Contents['mesh']> {
  const options = readOptions(given);
  const parts = parseOptions('bad input', inputSchema, input);
  const vertices = toTriples('the vertices', parts.vertices);
  const faces = parts.faces === undefined ? undefined : toTriples('the faces', parts.faces);
  const colors = parts.colors === undefined ? undefined : toTriples('the colors', parts.colors);
  if (colors && colors.shape.join() !== vertices.shape.join()) {
    throw invalid('the shape of the colors', `[${vertices.shape.join(', ')}]`, colors.shape);
  }
  if (faces) checkFaces(faces, vertices.shape);
  return { options, content: { vertices, faces, colors, config: JSON.stringify(options.config) } };
}

function toTriples(what: string, input: unknown): NdArray {
  const array = toNdArray(what, input);
  const { shape, data } = array;
  const isFlat = shape.length === 1 && data.length % 3 === 0;
  if (!isFlat && (shape.length > 3 || shape.at(-1) !== 3)) {
    throw invalid(`the shape of ${what}`, '[n, 3] or [meshes, n, 3]', shape);
  }
  return { ...array, shape: shape.length === 3 ? shape : [1, data.length / 3, 3] };
}

function checkFaces({ data, shape }: NdArray, [meshes, vertices]: number[]): void {
  if (shape[0] !== meshes) throw invalid('the batch size of the faces', `${meshes}`, shape[0]);
  for (let i = 0; i < data.length; i++) {
    if (!(data[i] >= 0 && data[i] < vertices && Number.isInteger(data[i]))) {
      throw invalid("a face's corner", `the index of one of the ${vertices} vertices`, data[i]);
    }
  }
}
