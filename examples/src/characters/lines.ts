// The loader's module. It runs in worker threads, and gives one line of text for each sample.
import type { Samples } from '@pkg/trainer';

/** What the module is opened with. */
export interface Lines {
  lines: string[];
  vocabulary: string[];
}

export default function open({ lines, vocabulary }: Lines): Samples {
  const ids = new Map(vocabulary.map((character, id) => [character, id]));
  return {
    length: lines.length,
    sample(index) {
      const tokens = Int32Array.from(
        `\n${lines[index]}\n`,
        (character) => ids.get(character) as number,
      );
      return { x: tokens.subarray(0, -1), y: tokens.subarray(1) };
    },
  };
}
