import { Column, rowOf } from '../protocol/scalar-ring.js';
import { pulse, Signal } from '../protocol/signals.js';
import type { RunLog } from './run-log.js';
import { ScalarEncoder, type ScalarTemplate, scalarTemplate } from './scalar-encoder.js';
import type { Writer } from './writer.js';

interface Series {
  tag: string;
  writer: Writer;
  encoder: ScalarEncoder;
  template: ScalarTemplate;
  /** Whether the template still holds a description, which only the first point needs. */
  isDescribed: boolean;
}

/** Takes scalars out of the ring and hands them, as records, to their runs. */
export class ScalarReader {
  readonly #rows: Float64Array;
  readonly #signals: Int32Array;
  readonly #series = new Map<number, Series>();
  readonly #encoders = new WeakMap<RunLog, ScalarEncoder>();
  #taken = 0;

  constructor(rows: Float64Array, signals: Int32Array) {
    this.#rows = rows;
    this.#signals = signals;
  }

  addSeries(id: number, writer: Writer, tag: string, description?: string): void {
    const encoder = this.#encoders.get(writer.run) ?? new ScalarEncoder();
    this.#encoders.set(writer.run, encoder);
    const template = scalarTemplate(tag, description);
    writer.series.push(id);
    this.#series.set(id, {
      tag,
      writer,
      encoder,
      template,
      isDescribed: description !== undefined,
    });
  }

  removeSeries(writer: Writer): void {
    for (const id of writer.series) this.#series.delete(id);
  }

  /** Reads on until `count` scalars have been taken in all. */
  readUpTo(count: number): void {
    if (((count - this.#taken) | 0) <= 0) return;
    const rows = this.#rows;
    const touched: Series[] = [];
    for (let next = this.#taken; next !== count; next = (next + 1) | 0) {
      const row = rowOf(next);
      const series = this.#series.get(rows[row + Column.series] | 0) as Series;
      if (series.encoder.isEmpty) touched.push(series);
      series.encoder.add(
        series.template,
        rows[row + Column.value],
        rows[row + Column.step],
        rows[row + Column.wallTime],
      );
      if (series.isDescribed) {
        series.template = scalarTemplate(series.tag);
        series.isDescribed = false;
      }
    }
    this.#taken = count;
    Atomics.store(this.#signals, Signal.scalarsTaken, count);
    pulse(this.#signals);
    for (const { writer, encoder } of touched) writer.run.add(encoder.take());
  }
}
