import { SidelogError } from '@pkg/shared/errors';

const warned = new Set<string>();

/** The error for something that cannot be made right. The fault includes the way round it. */
export function refusal(subject: string, fault: string): SidelogError {
  return new SidelogError('ERR_UNSUPPORTED', `${subject}: ${fault}`);
}

/** Says, once for each feature, that it works only with our corrections. */
export function warnNotOnStock(
  subject: string,
  feature: string,
  outcome = 'will not run on stock TensorFlow.js',
): void {
  if (warned.has(feature)) return;
  warned.add(feature);
  process.emitWarning(`${subject}: ${feature} works here, but the saved model ${outcome}`, {
    code: 'SIDELOG_NOT_ON_STOCK',
  });
}
