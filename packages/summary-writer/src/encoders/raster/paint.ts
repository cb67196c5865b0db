import font from 'oled-font-5x7';
import type { Raster } from './raster.js';

export type Color = readonly number[];

/** A rectangle of whole pixels; `bottom` and `right` are just outside it. */
export interface Rect {
  top: number;
  left: number;
  bottom: number;
  right: number;
}

/** The room that a character takes at scale 1, with the space to its right and below it. */
export const CHARACTER: { width: number; height: number } = {
  width: font.width + 1,
  height: font.height + 1,
};

const glyphs = new Map(
  font.lookup.map((character, i) => [
    character,
    font.fontData.slice(i * font.width, (i + 1) * font.width),
  ]),
);

/** Paints the part of a rectangle that lies on a colour raster. */
export function fillRect(
  { data, height, width, channels }: Raster,
  rect: Rect,
  [red, green, blue]: Color,
): void {
  const [left, right] = [Math.max(0, rect.left), Math.min(width, rect.right)];
  for (let y = Math.max(0, rect.top); y < Math.min(height, rect.bottom); y++) {
    for (let i = (y * width + left) * channels; i < (y * width + right) * channels; i += channels) {
      data[i] = red;
      data[i + 1] = green;
      data[i + 2] = blue;
      if (channels === 4) data[i + 3] = 255;
    }
  }
}

/**
 * The glyphs of a text in the built-in font. Accents that it lacks are dropped, and other missing
 * characters become "?".
 */
export function toGlyphs(text: string): number[][] {
  return [...text.normalize().replace(/\s/g, ' ')]
    .flatMap((character) =>
      glyphs.has(character) ? [character] : [...character.normalize('NFKD').replace(/\p{M}/gu, '')],
    )
    .map((character) => (glyphs.get(character) ?? glyphs.get('?')) as number[]);
}

export function paintGlyphs(
  raster: Raster,
  line: number[][],
  origin: Pick<Rect, 'top' | 'left'>,
  scale: number,
  color: Color,
): void {
  line.forEach((columns, index) => {
    columns.forEach((bits, x) => {
      const left = origin.left + (index * CHARACTER.width + x) * scale;
      for (let y = 0; y < font.height; y++) {
        const top = origin.top + y * scale;
        if ((bits >> y) & 1)
          fillRect(raster, { top, left, bottom: top + scale, right: left + scale }, color);
      }
    });
  });
}
