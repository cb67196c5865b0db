import seedrandom from 'seedrandom';

/** A stream of numbers in [0, 1) that depends on the key alone. */
export function randomStream(key: string): () => number {
  return seedrandom.alea(key);
}

/**
 * Runs a synchronous function with `Math.random` seeded. Every TensorFlow.js initializer and random
 * op draws from it, so `withSeed(1, buildModel)` always builds the same weights.
 */
export function withSeed<Result>(seed: number | string, run: () => Result): Result {
  const { random } = Math;
  let stream: (() => number) | undefined;
  // Most steps draw nothing, so the stream is made on the first draw.
  Math.random = () => {
    stream ??= randomStream(String(seed));
    return stream();
  };
  try {
    return run();
  } finally {
    Math.random = random;
  }
}
