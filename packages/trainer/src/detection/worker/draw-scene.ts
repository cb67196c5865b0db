// The visualizer's renderer. It runs in the writer's pool.
import { types } from 'node:util';
import type { Box, Picture } from '@pkg/summary-writer';
import { BoxDetector } from '../box-detector.js';
import type { Shaped } from '../head-outputs.js';
import type { LabelledBox, Scene, SceneStyle } from '../scene.js';

/** The image with its detections, and again with the truth if that is known. */
export default function drawScene(scene: Scene): Picture[] {
  const { found, truth, style } = scene;
  const image = restore(scene);
  const detections: readonly LabelledBox[] =
    'classLogits' in found
      ? new BoxDetector(style.detector).detect({
          ...found,
          imageInfo: scene.imageInfo as Shaped,
        })[0]
      : found;
  const sure = detections.filter(
    ({ score }) => score === undefined || score > style.scoreThreshold,
  );
  return (truth ? [sure, truth] : [sure]).map((boxes) => ({
    image,
    boxes: boxes.map((box) => toBox(box, style)),
  }));
}

function toBox({ box, classId, score }: LabelledBox, { classNames }: SceneStyle): Box {
  const name = classNames[classId] ?? classId;
  const caption = score === undefined ? `${name}` : `${name} ${Math.round(100 * score)}%`;
  return { box, caption, color: classId };
}

/** Crops the padding off and undoes the normalisation. Integer images never had any. */
function restore({ image, imageInfo, style }: Scene): Shaped {
  const { data } = image;
  const [, fullHeight, fullWidth, channels] = image.shape;
  const [height, width] = [fullHeight, fullWidth].map((full, axis) => {
    const resized = Math.round(imageInfo?.data[axis] ?? full);
    return resized > 0 && resized < full ? resized : full;
  });
  const isNormalised =
    types.isFloat32Array(data) || types.isFloat64Array(data) || Array.isArray(data);

  const pixels = new Uint8ClampedArray(height * width * channels);
  for (let channel = 0; channel < channels; channel++) {
    const gain = isNormalised ? 255 * style.std[channel % style.std.length] : 1;
    const offset = isNormalised ? 255 * style.mean[channel % style.mean.length] : 0;
    for (let y = 0; y < height; y++) {
      const from = y * fullWidth * channels;
      const to = y * width * channels;
      for (let i = channel; i < width * channels; i += channels)
        pixels[to + i] = data[from + i] * gain + offset;
    }
  }
  return { data: pixels, shape: [height, width, channels] };
}
