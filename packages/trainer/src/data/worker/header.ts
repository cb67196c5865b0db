import { JPG } from 'image-size/types/jpg';
import { PNG } from 'image-size/types/png';
import type { Size } from './framing.js';

/** A picture's format, and its size before any rotation. */
export interface Header extends Size {
  readonly format: 'jpeg' | 'png';
}

/** Returns `undefined` unless the file starts as a JPEG or a PNG should. */
export function readHeader(file: Buffer): Header | undefined {
  try {
    const reader = [JPG, PNG].find((each) => each.validate(file));
    if (!reader) return undefined;
    const { height, width } = reader.calculate(file);
    return { format: reader === JPG ? 'jpeg' : 'png', height, width };
  } catch {
    return undefined;
  }
}
