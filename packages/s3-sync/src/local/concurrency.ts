/**
 * Runs `task` on the items in order, `concurrency` at a time. After a failure it starts no more, and
 * it rejects only once the running ones have ended, so that nothing goes on behind the caller's back.
 */
export async function forEach<Item>(
  items: readonly Item[],
  concurrency: number,
  task: (item: Item) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    while (errors.length === 0 && next < items.length) {
      await task(items[next++]).catch((error) => errors.push(error));
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  if (errors.length > 0) throw errors[0];
}

/** Has `pass` run one at a time. Calls made during a run share the one run that follows it. */
export function oneAtATime<T>(pass: () => Promise<T>): () => Promise<T> {
  let current: Promise<unknown> = Promise.resolve();
  let queued: Promise<T> | undefined;
  return () => {
    queued ??= current.then(() => {
      queued = undefined;
      return pass();
    });
    current = queued.catch(() => {});
    return queued;
  };
}
