/**
 * The tags of the values that a run has only one of. TensorBoard dictates them, except the graph's,
 * which is never written to the file.
 */
export const FIXED_TAGS = {
  hparams: '_hparams_/session_start_info',
  outcome: '_hparams_/session_end_info',
  layout: 'custom_scalars__config__',
  graph: '__run_graph__',
} as const;
