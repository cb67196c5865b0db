// Seeded inputs, the same in every run and for every contender.
import seedrandom from 'seedrandom';

/** Draws from the standard normal distribution. */
export function normals(count: number, seed: string): Float32Array {
  const random = seedrandom.alea(seed);
  return Float32Array.from(
    { length: count },
    () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()),
  );
}

/** RGB bytes with a photograph's statistics: smooth shapes at several scales, under sensor noise. */
export function photograph(height: number, width: number): Uint8Array {
  const noise = normals(65_537, 'photograph');
  const pixels = new Uint8ClampedArray(height * width * 3);
  for (let y = 0, i = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const light =
        50 * Math.sin(x / 61 + Math.sin(y / 47)) +
        20 * Math.sin(y / 13 + x / 29) +
        8 * Math.sin(x / 3.1) * Math.sin(y / 4.3);
      for (let channel = 0; channel < 3; channel++, i++) {
        pixels[i] =
          128 + light + 25 * Math.sin((x + y) / 90 + 2 * channel) + 6 * noise[i % noise.length];
      }
    }
  }
  return new Uint8Array(pixels.buffer);
}
