const MENTION = /perplexity|ppl/i;
/** Matches the word at the end of a key or before a slash. The logarithm of a perplexity is a plain loss. */
const LAST_WORD = /(?<![a-z])(?<!(?<![a-z])(log\d*|ln)[_ -]?)(perplexity|ppl)(\/|$)/i;
/** Where a capital starts a new word, as in `valPPL` and `LMPerplexity`. */
const WORD_START = /(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g;

/**
 * Whether a key names a perplexity, such as `val_ppl`, `tokenPerplexity` or `perplexity/code`. The
 * perplexity of several batches is the exponential of their mean loss, so it needs a geometric mean.
 */
export function isPerplexity(key: string): boolean {
  // This runs for every logged value, so the quick test comes first.
  return MENTION.test(key) && LAST_WORD.test(key.replace(WORD_START, ' '));
}
