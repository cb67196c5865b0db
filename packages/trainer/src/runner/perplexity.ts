const MENTION = /perplexity|ppl/i;
/** The last word of a key's part, unless `log` comes before it: a log perplexity is a plain loss. */
const LAST_WORD = /(?<![a-z])(?<!(?<![a-z])log[_ -])(perplexity|ppl)(\/|$)/i;

/**
 * Whether a key names a perplexity, such as `val_ppl`, `tokenPerplexity` or `perplexity/code`. That
 * of several batches is the exponential of their mean loss, which is their geometric mean.
 */
export function isPerplexity(key: string): boolean {
  // This runs for every logged value, so the quick test comes first.
  return MENTION.test(key) && LAST_WORD.test(key.replace(/([a-z])([A-Z])/g, '$1 $2'));
}
