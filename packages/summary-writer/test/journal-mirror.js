// A mirror that only writes down what it is asked to do.
import { appendFileSync } from 'node:fs';
import { readEvents } from '../dist/index.js';

export function openMirror({ directory, options, onError }) {
  const note = (line) => appendFileSync(options.journal, `${line}\n`);
  note('open');
  setImmediate(() => onError(new Error('a hiccup')));
  return {
    sync: async ({ remove }) => note(`sync ${remove}`),
    async close({ exiting }) {
      let count = 0;
      for await (const _ of readEvents(directory, { purged: true })) count++;
      note(`close exiting=${exiting} events=${count}`);
    },
  };
}
