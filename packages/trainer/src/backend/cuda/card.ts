import * as tf from '@tensorflow/tfjs';
import { findLocalRank, sharedCardWarning } from '../local-rank.js';
import { nativeBackend } from '../native/binding.js';
import { installedCards, visibleCards } from './nvidia.js';

/** The outcome of {@link takeCard}. */
export interface Card {
  /** Such as `card 1`, if there were several to choose from. */
  label?: string;
  /** Why this rank may not have the card to itself. */
  warning?: string;
  /** Whether the program opened the cards first, by importing a native package itself. */
  isOpenedByImport?: boolean;
}

let taken: Card | undefined;
/** The cards that were visible before one was taken. */
let offered: string[] | undefined;

/**
 * Narrows `CUDA_VISIBLE_DEVICES` to one card: the one at this process's local rank among those that
 * are visible. CUDA reads the variable once, so this must come before any backend opens a card.
 *
 * A lone process needs it too. XLA opens every card that it sees, and the native binding uploads to
 * the last one while it computes on the first.
 */
export function takeCard(): Card {
  offered ??= visibleCards();
  taken ??= isNativeOnGpu() ? cardOfEarlyImport(offered) : chooseCard(offered);
  return taken;
}

/** Whether the user or a scheduler has hidden some of the machine's cards from this process. */
export function areCardsHidden(): boolean {
  return (offered ?? visibleCards()).length < installedCards().length;
}

function isNativeOnGpu(): boolean {
  return Boolean(tf.findBackendFactory('tensorflow')) && nativeBackend().isUsingGpuDevice;
}

function cardOfEarlyImport(cards: string[]): Card {
  const warning =
    'The native package was imported before useBackend could give it one card, so every rank ' +
    'computes on the first and may upload to the last; remove the import, or name one card in ' +
    'CUDA_VISIBLE_DEVICES';
  return { isOpenedByImport: true, warning: cards.length > 1 ? warning : undefined };
}

function chooseCard(cards: string[]): Card {
  // If the variable names a single card, the choice has been made already, as by `srun
  // --gpus-per-task=1`.
  if (cards.length <= 1 && process.env.CUDA_VISIBLE_DEVICES !== undefined) return {};
  // A container can have cards and no nvidia-smi.
  if (cards.length === 0) {
    return {
      warning: sharedCardWarning('Neither nvidia-smi nor CUDA_VISIBLE_DEVICES lists a card'),
    };
  }

  const rank = findLocalRank();
  const index = rank?.index ?? 0;
  const name = cards[index % cards.length];
  process.env.CUDA_VISIBLE_DEVICES = name;

  const label = cards.length > 1 ? `card ${name}` : undefined;
  if (index < cards.length) return { label };
  const count = `${cards.length} visible ${cards.length === 1 ? 'card' : 'cards'}`;
  const warning = rank?.isGuess
    ? `The launcher gives no local rank, so ${rank.variable}=${index} chose among ${count} and may share one; set LOCAL_RANK`
    : `Local rank ${index} shares its card with another rank: this machine has ${count}`;
  return { label, warning };
}
