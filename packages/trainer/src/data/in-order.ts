/**
 * Yields an iterable's values in order. While they are promises, it takes up to `depth` of them
 * before they are needed, so that their work overlaps.
 *
 * @param discard Gets the values that were taken ahead and never yielded.
 */
export async function* inOrder<Value>(
  values: Iterable<Value | Promise<Value>>,
  depth: number,
  discard?: (value: Value) => void,
): AsyncGenerator<Value, void> {
  const started: (Value | Promise<Value>)[] = [];
  try {
    for (const value of values) {
      // A rejection is thrown when its value is needed, and must not count as unhandled before.
      if (value instanceof Promise) value.catch(() => {});
      started.push(value);
      const room = value instanceof Promise ? depth : 1;
      while (started.length >= room) yield started.shift() as Value;
    }
    while (started.length > 0) yield started.shift() as Value;
  } finally {
    for (const value of started) Promise.resolve(value).then(discard, () => {});
  }
}
