// The program of a decoder's process. It ends when its channel closes.
import type { Reply } from './decoder-process.js';
import { type Resizing, resize } from './resize.js';

// A terminal or scheduler signals the whole process group, and the run still has a step to finish.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

process.on('message', async (job: Resizing) => {
  const reply: Reply = await resize(job).then(
    (pixels) => ({ pixels }),
    (error) => ({ error }),
  );
  // The worker may have ended meanwhile, and then nobody needs the answer.
  process.send?.(reply, () => {});
});
