/** A layer's first few distinct calls are assumed to repeat. Later ones must be seen twice. */
const MAX_ASSUMED_KEYS = 8;
const MAX_REMEMBERED = 4096;

const keysByLayer = new WeakMap<object, Set<string>>();

/**
 * Notes a call of a layer, and says whether it is likely to come again with the same shapes. In a
 * loop that generates text it is not, and making its program would take longer than running it.
 */
export function isLikelyToRepeat(layer: object, key: string): boolean {
  const keys = keysByLayer.get(layer) ?? new Set();
  keysByLayer.set(layer, keys);
  const isLikely = keys.has(key) || keys.size < MAX_ASSUMED_KEYS;
  if (keys.size < MAX_REMEMBERED) keys.add(key);
  return isLikely;
}
