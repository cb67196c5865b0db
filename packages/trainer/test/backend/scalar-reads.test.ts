import { expect, test } from 'vitest';
import { specOf } from '../../dist/backend/graph.js';
import { ScalarReads } from '../../dist/trace/lazy/scalar-reads.js';

test.each([1, 3])('%i reads from a device that is gone fail, and do not hang', async (count) => {
  const reason = new Error('The device is gone');
  const fail = () => {
    throw reason;
  };
  const reads = new ScalarReads({ read: fail }, { runKernel: fail });
  const value = { buffer: 1, spec: specOf([], 'float32') };
  const results = Promise.allSettled(Array.from({ length: count }, () => reads.add(value)));
  reads.send();
  expect(await results).toEqual(Array(count).fill({ status: 'rejected', reason }));
});
