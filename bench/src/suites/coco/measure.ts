// Judges a results file, and prints the figures and the time that they took.
import { cocoEvaluate } from '@pkg/trainer/detection';

export interface Judged {
  stats: number[];
  ms: number;
}

const startMs = performance.now();
const { stats } = await cocoEvaluate(process.argv[2], process.argv[3]);
console.log(JSON.stringify({ stats, ms: performance.now() - startMs }));
