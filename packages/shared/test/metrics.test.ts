import { expect, test } from 'vitest';
import { modeOf } from '../dist/metrics.js';

test.each([
  [
    'min',
    'loss/val val_loss Loss top5_error top1_err valMSE rmse nmse valmae perplexity/val eval/wer accuracy_loss crossEntropy ar/bpc recall/loss',
  ],
  [
    'max',
    'accuracy/val val_acc mAP valMAP coco/bbox_mAP_50 AP50 top1 top_5/val f1 macro_f1 mIoU auc AUROC auprc dice',
  ],
  [
    undefined,
    'learning_rate grad_norm grad_accum previous_lr heatmap gap images/s power stop1 time indices entropy',
  ],
])('the mode is %s', (mode, names) => {
  for (const name of names.split(' ')) expect(modeOf(name), name).toBe(mode);
});
