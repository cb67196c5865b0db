// Joins an MPI job, and prints as JSON what still works as it did before.
import { once } from 'node:events';
import koffi from 'koffi';
import { joinCluster } from '../../dist/distributed/join.js';

const libc = koffi.load('libc.so.6');
const firstBytesOf = (name) => koffi.decode(libc.symbol(name), 'uint8_t', 8).join();
const before = ['mmap', 'munmap', 'madvise', 'brk'].map((name) => [name, firstBytesOf(name)]);

/** A WebAssembly module whose start function reads from its memory of no pages. */
const READS_OUT_OF_BOUNDS = Buffer.from(
  '0061736d010000000104016000000302010005030100000801000a0a01080041002802001a0b',
  'hex',
);

const hangUp = once(process, 'SIGHUP', { signal: AbortSignal.timeout(60_000) });
const cluster = await joinCluster();

const patched = before
  .filter(([name, bytes]) => firstBytesOf(name) !== bytes)
  .map(([name]) => name);
const trap = await WebAssembly.instantiate(READS_OUT_OF_BOUNDS).catch((error) => error.message);
const keepAlive = setInterval(() => {}, 1000);
process.kill(process.pid, 'SIGHUP');
const [signal] = await hangUp;
clearInterval(keepAlive);

if (cluster.rank === 0) console.log(JSON.stringify({ patched, trap, signal }));
cluster.leave();
