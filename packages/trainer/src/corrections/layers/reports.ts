import { SidelogError } from '@pkg/shared/errors';

const warned = new Set<string>();

/** The error for a feature that cannot be corrected. `fault` should include the workaround. */
export function refusal(subject: string, fault: string): SidelogError {
  return new SidelogError('ERR_UNSUPPORTED', `${subject}: ${fault}`);
}

/** Warns, once for each feature, that it works only with the corrections. */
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
