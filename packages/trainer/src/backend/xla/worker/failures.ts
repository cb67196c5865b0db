import { messageOf, type PlainError } from '@pkg/shared/errors';

/** The most characters of XLA's message to keep. The message can hold a whole program. */
const MAX_DETAIL = 1000;

/** The failures that a user can mend, by what XLA says of them. */
const CAUSES: [pattern: RegExp, code: PlainError['code'], advice: string][] = [
  [
    /No visible GPU devices|CUDA_ERROR_NO_DEVICE/i,
    'ERR_NO_GPU',
    'XLA finds no NVIDIA GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES',
  ],
  [
    /RESOURCE_EXHAUSTED|out of memory/i,
    'ERR_OUT_OF_MEMORY',
    "The device is out of memory. Use a smaller batch (`accumulate` keeps the effective size) or precision: 'bf16'. " +
      'Weights that a failed step was updating are gone, so build the model again or resume',
  ],
  [
    /ptxas|libdevice|Failed to get configs for/i,
    'ERR_XLA',
    "XLA cannot compile without CUDA's ptxas and libdevice. Run `npx tfjs-trainer setup`",
  ],
];

/** Says in the user's terms why something failed on the device. */
export function explain(
  error: unknown,
  action: string,
  code: PlainError['code'] = 'ERR_XLA',
): PlainError {
  const message = messageOf(error).trim();
  const detail = message.slice(0, MAX_DETAIL);
  const cause = CAUSES.find(([pattern]) => pattern.test(message));
  return cause
    ? { code: cause[1], message: `${cause[2]}. XLA says: ${detail}` }
    : { code, message: `XLA could not ${action}: ${detail}` };
}
