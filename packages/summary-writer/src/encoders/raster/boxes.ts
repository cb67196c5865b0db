import { CARD_PIXELS, zoomForBoxes } from '../../protocol/card.js';
import type { Box } from '../../protocol/jobs.js';
import { CHARACTER, type Color, fillRect, paintGlyphs, type Rect, toGlyphs } from './paint.js';
import { type Raster, resize, widen } from './raster.js';

const BLACK = [0, 0, 0];
const WHITE = [255, 255, 255];

/** A copy of the raster with the boxes on it. */
export function drawBoxes(source: Raster, boxes: Box[]): Raster {
  const longSide = Math.max(source.height, source.width);
  const zoom = zoomForBoxes(source.height, source.width);
  const raster = resize(widen({ ...source, data: source.data.slice() }, 3), zoom);
  const scale = Math.ceil((1.25 * longSide * zoom) / CARD_PIXELS);

  const visible = boxes.flatMap(({ box, caption, color = 0 }) => {
    const rect = toRect(box, zoom, raster);
    return rect
      ? [{ rect, caption, color: typeof color === 'number' ? colorOf(color) : color }]
      : [];
  });
  // The first box matters most, so it is drawn last; captions go over all lines.
  visible.reverse();
  for (const { rect, color } of visible) outline(raster, rect, scale, color);
  for (const { rect, caption, color } of visible)
    if (caption) label(raster, rect, caption, scale, color);
  return raster;
}

/** The part of a box that is on the raster, if there is one. */
function toRect(
  [y1, x1, y2, x2]: readonly number[],
  zoom: number,
  { height, width }: Raster,
): Rect | undefined {
  const top = Math.max(0, Math.round(Math.min(y1, y2) * zoom));
  const left = Math.max(0, Math.round(Math.min(x1, x2) * zoom));
  const bottom = Math.min(height, Math.round((Math.max(y1, y2) + 1) * zoom));
  const right = Math.min(width, Math.round((Math.max(x1, x2) + 1) * zoom));
  return top < bottom && left < right ? { top, left, bottom, right } : undefined;
}

function outline(raster: Raster, rect: Rect, thickness: number, color: Color): void {
  const { top, left, bottom, right } = rect;
  fillRect(raster, { ...rect, bottom: Math.min(bottom, top + thickness) }, color);
  fillRect(raster, { ...rect, top: Math.max(top, bottom - thickness) }, color);
  fillRect(raster, { ...rect, right: Math.min(right, left + thickness) }, color);
  fillRect(raster, { ...rect, left: Math.max(left, right - thickness) }, color);
}

/** Puts a caption above its box, moved and shortened as far as it takes to stay on the raster. */
function label(raster: Raster, box: Rect, caption: string, scale: number, color: Color): void {
  const room = Math.floor((raster.width / scale - 1) / CHARACTER.width);
  const line = toGlyphs(caption.slice(0, 4 * room)).slice(0, room);
  const width = (line.length * CHARACTER.width + 1) * scale;
  const height = (CHARACTER.height + 1) * scale;
  const top = Math.max(0, box.top - height);
  const left = Math.min(box.left, raster.width - width);
  fillRect(raster, { top, left, bottom: top + height, right: left + width }, color);
  const brightness = 0.299 * color[0] + 0.587 * color[1] + 0.114 * color[2];
  paintGlyphs(
    raster,
    line,
    { top: top + scale, left: left + scale },
    scale,
    brightness > 120 ? BLACK : WHITE,
  );
}

/** A bright colour for any number. Steps of the golden angle keep neighbours' hues far apart. */
function colorOf(index: number): Color {
  const hue = (120 + Math.abs(index) * 137.508) / 60;
  return [5, 3, 1].map((phase) => {
    const k = (phase + hue) % 6;
    return Math.round(255 * (1 - 0.75 * Math.max(0, Math.min(k, 4 - k, 1))));
  });
}
