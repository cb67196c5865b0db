import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

const grey = (level) => ({ data: Uint8Array.of(level), shape: [1, 1] });

export default ({ pixels }) => pixels;

export const pair = () => [grey(10), { image: grey(20) }];

export async function slow({ level, delayMs }) {
  await setTimeout(delayMs);
  return grey(level);
}

export async function gated({ gate }) {
  while (!existsSync(gate)) await setTimeout(5);
  return grey(1);
}

export function chatty() {
  for (let i = 0; i < 100; i++) console.log('x'.repeat(1000));
  return grey(1);
}

export function throws() {
  throw new Error('out of paint');
}

export function spins() {
  for (;;);
}

export const nonsense = () => 'a picture';

export const dies = () => process.exit(3);

export function diesOnce({ marker }) {
  if (existsSync(marker)) return grey(7);
  writeFileSync(marker, '');
  return process.exit(3);
}

export const fromMap = ({ byName }) => byName.get('pixels');

/** Counts itself in, and returns once `count` calls have. */
export async function meets({ folder, name, count }) {
  writeFileSync(`${folder}/${name}`, '');
  while (readdirSync(folder).length < count) await setTimeout(5);
  return grey(1);
}
