// The sidecar thread's entry. Before it loads anything that could fail, it arranges to signal its
// own exit, since a blocked caller would never see the worker's 'exit' event.
import { workerData } from 'node:worker_threads';
import type { SidecarData } from '../protocol/messages.js';
import { pulse, Signal } from '../protocol/signals.js';

const data: SidecarData = workerData;
const signals = new Int32Array(data.signals);

process.on('exit', () => {
  Atomics.store(signals, Signal.stopped, 1);
  Atomics.store(signals, Signal.hasNotices, 1);
  pulse(signals);
});

const { Sidecar } = await import('./sidecar.js');
new Sidecar(data.port, signals, new Float64Array(data.scalars)).listen();
