const chores: (() => void)[] = [];

/** Has `chore` run when the test file or the process ends, however it ends. */
export function atEnd(chore: () => void): void {
  chores.push(chore);
}

/** Runs the chores, newest first. */
export function cleanUp(): void {
  for (const chore of chores.splice(0).reverse()) chore();
}

process.on('exit', cleanUp);
