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

/**
 * Wraps `pass` so that only one run of it is active at a time. Calls made during a run are merged
 * into a single next run, which gets all their items.
 */
export function oneAtATime<Item, Result>(
  pass: (items: ReadonlySet<Item>) => Promise<Result>,
): (items: Iterable<Item>) => Promise<Result> {
  let current: Promise<unknown> = Promise.resolve();
  let queued: { items: Set<Item>; result: Promise<Result> } | undefined;
  return (items) => {
    if (!queued) {
      const gathered = new Set<Item>();
      const result = current.then(() => {
        queued = undefined;
        return pass(gathered);
      });
      queued = { items: gathered, result };
      current = result.catch(() => {});
    }
    for (const item of items) queued.items.add(item);
    return queued.result;
  };
}
