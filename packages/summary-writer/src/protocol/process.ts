import { runInThisContext } from 'node:vm';

/** Jest and other sandboxes give a module a copy of `process`, which never hears of the exit. */
export const realProcess: NodeJS.Process = runInThisContext('process');
