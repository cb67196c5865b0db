// `transfer.js push|pull DIR URL` prints the time and the peak memory of one transfer.
import { list, pull, push } from '@pkg/s3-sync';

const [direction, directory, url] = process.argv.slice(2);
await list(`${url}-warm-up`);
const start = performance.now();
await (direction === 'push' ? push(directory, url) : pull(url, directory));
const ms = performance.now() - start;
console.log(JSON.stringify({ ms, peakBytes: process.resourceUsage().maxRSS * 1024 }));
