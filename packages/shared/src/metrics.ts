/** Whether a metric is at its best when it is lowest or highest. */
export type Mode = 'min' | 'max';

const LOWER_IS_BETTER =
  /loss|error|perplexity|cross[_ -]?entropy|mse|mae|(?<![a-z])(mape|nll|ppl|bp[bc]|[wc]er|err)(?![a-z])/i;
const HIGHER_IS_BETTER =
  /acc(?!um)|auc|auroc|f1|precision|recall|(?<!prev)iou|bleu|psnr|ssim|(?<![a-z])(m?a[pr]|auprc?|dice|top[_@-]?(\d+|k))(?![a-z])/i;
/** Matches a per-class metric such as `f1/cat`. The class name must not decide the mode. */
const OF_ONE_CLASS = /(^|\/)(precision|recall|f1|auc|AP)\/(?!loss$)/;

/** The mode that a metric's name implies, if it does. */
export function modeOf(name: string): Mode | undefined {
  if (OF_ONE_CLASS.test(name)) return 'max';
  // The last part goes first, so that the metric's name counts before that of its validation set.
  for (const part of name.split('/').reverse()) {
    const words = part.replace(/([a-z]{2})([A-Z])/g, '$1 $2');
    if (LOWER_IS_BETTER.test(words)) return 'min';
    if (HIGHER_IS_BETTER.test(words)) return 'max';
  }
  return undefined;
}
