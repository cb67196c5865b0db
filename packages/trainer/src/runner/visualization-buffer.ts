import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import type * as tf from '@tensorflow/tfjs';
import { type HostArray, release, retain } from '../step/tensors.js';

/** An image of shape [height, width, channels]. */
export type Picture = tf.Tensor | HostArray;

/** Pictures for `TensorBoardHook` to log. The runner empties it after each iteration. */
export class VisualizationBuffer {
  /** The pictures by tag. */
  readonly pictures: Map<string, Picture> = new Map();

  /** Adds pictures, tagged `<key>/<filename>` or `<key>/image_<i>`. Tensors stay the caller's. */
  add(key: string, images: readonly Picture[], filenames?: readonly string[]): void {
    if (filenames && filenames.length !== images.length) {
      throw new SidelogError(
        'ERR_INVALID_ARGUMENT',
        `${describe(key)} has ${images.length} images but ${filenames.length} file names`,
      );
    }
    images.forEach((image, index) => {
      const tag = `${key}/${filenames?.[index] ?? `image_${index}`}`;
      release(this.pictures.get(tag));
      this.pictures.set(tag, retain(image));
    });
  }

  /** Drops the pictures. */
  clear(): void {
    if (this.pictures.size === 0) return;
    this.pictures.forEach(release);
    this.pictures.clear();
  }
}
