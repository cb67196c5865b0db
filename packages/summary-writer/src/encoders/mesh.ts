import { MeshContent } from '../../generated/events.js';
import type { Job } from '../protocol/jobs.js';
import { toBytes } from './raster/levels.js';
import { type Entry, metadata, numberTensor } from './wire.js';

const { Part } = MeshContent;

export function encodeMesh(job: Job<'mesh'>): Entry[] {
  const { vertices, faces, colors, config } = job.content;
  const parts = [
    { part: Part.VERTEX, shape: vertices.shape, data: new Float32Array(vertices.data) },
    faces && { part: Part.FACE, shape: faces.shape, data: new Int32Array(faces.data) },
    colors && { part: Part.COLOR, shape: colors.shape, data: toBytes(colors) },
  ].filter((given) => given !== undefined);
  const components = parts.reduce((mask, { part }) => mask | (1 << part), 0);

  return parts.map(({ part, shape, data }) => {
    const content = MeshContent.encode({
      name: job.tag,
      part,
      jsonConfig: config,
      shape,
      components,
    });
    return {
      tag: `${job.tag}_${Part[part]}`,
      tensor: numberTensor(data, shape),
      metadata: metadata('mesh', job, content.finish()),
    };
  });
}
