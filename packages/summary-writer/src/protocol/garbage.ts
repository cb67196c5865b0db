/**
 * Collects this thread's garbage. Shared memory goes back to the system only once every thread that
 * has seen it has done so, which an idle thread never does by itself.
 */
export async function collectGarbage(): Promise<void> {
  try {
    const session = new (await import('node:inspector/promises')).Session();
    session.connect();
    await session.post('HeapProfiler.collectGarbage');
    session.disconnect();
  } catch {
    // A Node without its inspector frees the memory at a later collection.
  }
}
