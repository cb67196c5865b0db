/** Whether a metric is at its best when it is lowest or highest. */
export type Mode = 'min' | 'max';

const LOWER_IS_BETTER =
  /loss|error|perplexity|mse|mae|(?<![a-z])(mape|nll|ppl|[wc]er|err)(?![a-z])/i;
const HIGHER_IS_BETTER =
  /acc(?!um)|auc|f1|precision|recall|(?<!prev)iou|reward|bleu|psnr|ssim|(?<![a-z])(m?ap|top[_-]?\d+)(?![a-z])/i;

/** The mode that a metric's name implies, if it does. */
export function modeOf(name: string): Mode | undefined {
  const words = name.replace(/([a-z]{2})([A-Z])/g, '$1 $2');
  if (LOWER_IS_BETTER.test(words)) return 'min';
  return HIGHER_IS_BETTER.test(words) ? 'max' : undefined;
}
