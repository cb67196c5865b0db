// TensorFlow.js names a layer such as `dense_Dense3` by counting all that the process has built. So
// that number means nothing in another process, but the order of the numbers does.

const GENERATED = /(?<=^|\/)([a-z\d_]+)_([A-Z][A-Za-z\d]*?)(\d+)(?=\/)/g;

/** Pairs each wanted name with a stored one, by their indexes. No stored name is given twice. */
export function pairByName(
  wanted: readonly string[],
  stored: readonly string[],
): Map<number, number> {
  const candidates = groupByStem(stored);
  const pairs = new Map<number, number>();
  for (const [stem, indexes] of groupByStem(wanted)) {
    for (const [nth, index] of indexes.entries()) {
      const match = candidates.get(stem)?.[nth];
      if (match !== undefined) pairs.set(index, match);
    }
  }
  return pairs;
}

/**
 * Groups the indexes of the names by stem. A stem is the name with each generated layer name
 * replaced by the layer's kind and its position among the layers of that kind.
 */
function groupByStem(names: readonly string[]): Map<string, number[]> {
  const numbers = new Map<string, Set<number>>();
  for (const name of names) {
    renumber(name, (kind, number) => {
      numbers.set(kind, (numbers.get(kind) ?? new Set()).add(number));
      return number;
    });
  }
  const orders = new Map([...numbers].map(([kind, all]) => [kind, [...all].sort((a, b) => a - b)]));
  const groups = new Map<string, number[]>();
  for (const [index, name] of names.entries()) {
    const stem = renumber(name, (kind, number) => orders.get(kind)?.indexOf(number) as number);
    groups.set(stem, [...(groups.get(stem) ?? []), index]);
  }
  return groups;
}

/** Changes the number of each generated layer name. A kind includes the models around the layer. */
function renumber(name: string, change: (kind: string, number: number) => number): string {
  return name.replace(
    GENERATED,
    (whole, prefix: string, className: string, digits: string, at: number) => {
      // A generated name repeats the class, as in `dense_Dense3`. A user's own `block_A1` only
      // looks similar.
      if (!prefix.replaceAll('_', '').endsWith(className.toLowerCase())) return whole;
      const kind = name.slice(0, at).replace(GENERATED, '$1') + prefix;
      return `${prefix}#${change(kind, Number(digits))}`;
    },
  );
}
