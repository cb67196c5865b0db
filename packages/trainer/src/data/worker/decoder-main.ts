// The child process in which a worker runs sharp. It ends when its IPC channel closes.

import { decodeAny } from './decode-any.js';
import type { Reply } from './decoder-process.js';
import type { DecodeJob } from './framing.js';

// A terminal or scheduler signals the whole process group, and the run still has a step to finish.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

process.on('message', async (job: DecodeJob) => {
  const reply: Reply = await decodeAny(job).then(
    (pixels) => ({ pixels }),
    (error) => ({ error }),
  );
  // The worker may have ended meanwhile, and then nobody needs the answer.
  process.send?.(reply, () => {});
});
