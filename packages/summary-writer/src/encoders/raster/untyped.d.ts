// Types for the parts that we use of two packages that ship none.

declare module 'gifenc' {
  type Palette = number[][];
  interface Encoder {
    writeFrame(
      indices: Uint8Array,
      width: number,
      height: number,
      options: { palette?: Palette; delay: number },
    ): void;
    finish(): void;
    bytesView(): Uint8Array;
  }
  const gifenc: {
    GIFEncoder(): Encoder;
    quantize(rgba: Uint8Array, maxColors: number): Palette;
    applyPalette(rgba: Uint8Array, palette: Palette): Uint8Array;
  };
  export default gifenc;
}

declare module 'oled-font-5x7' {
  /** Each glyph is `width` columns, and each column a byte whose lowest bit is the top row. */
  const font: { width: number; height: number; fontData: number[]; lookup: string[] };
  export default font;
}
