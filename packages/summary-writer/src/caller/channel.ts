import { SidelogError } from '@pkg/shared/errors';
import { checkTag, invalid } from '../input/checks.js';
import type { Settings } from '../input/settings.js';
import type { Job } from '../protocol/jobs.js';
import type { Request } from '../protocol/messages.js';
import { Signal } from '../protocol/signals.js';
import { Outbox } from './outbox.js';

/**
 * One writer's connection to the sidecar. It tracks the writer's tags and lost data, and reconnects
 * if the sidecar dies.
 */
export class Channel {
  readonly settings: Settings;
  #outbox: Outbox;
  #id: number;
  #isClosed = false;
  /** The series number by which the sidecar knows each scalar tag. */
  readonly #series = new Map<string, number>();
  /** The dashboard that each tag belongs to. TensorBoard hides points of any other kind. */
  readonly #dashboards = new Map<string, string>();
  #firstLoss: SidelogError | undefined;
  #lossSinceFlush: SidelogError | undefined;

  constructor(settings: Settings) {
    this.settings = settings;
    if (settings.remote.mirror) Outbox.exit.expectMirrors();
    this.#outbox = Outbox.shared();
    this.#id = this.#open(settings.remote.purgeStep);
  }

  /**
   * Starts a logging call: reports any errors that the sidecar has sent, and returns the outbox to
   * use.
   */
  begin(): Outbox {
    const { link } = this.#outbox;
    if (link.signals[Signal.hasNotices] !== 0) link.poll();
    if (this.#isClosed) throw new SidelogError('ERR_WRITER_CLOSED', 'the writer is closed');
    if (link.death) this.#reopen();
    return this.#outbox;
  }

  /** The number that stands for a scalar tag in the ring. */
  seriesOf(tag: string, description?: string): number {
    return this.#series.get(tag) ?? this.#addSeries(tag, description);
  }

  /** Hands over a job. */
  send(job: Job): void {
    const dashboard = job.kind === 'video' || job.kind === 'render' ? 'image' : job.kind;
    this.#checkDashboard(job.tag, dashboard);
    const labels = { tag: job.tag.toWellFormed(), description: job.description?.toWellFormed() };
    this.#outbox.addJob(this.#id, { ...job, ...labels }, this.settings.maxPendingBytes);
    this.#dashboards.set(job.tag, dashboard);
  }

  /** Makes one request for several channels, and rejects if any of them lost data. */
  static async request(channels: Channel[], request: Request): Promise<void> {
    const isClose = request.action === 'close';
    for (const channel of channels) {
      if (channel.#outbox.link.death) channel.#reopen();
      channel.#isClosed ||= isClose;
    }
    const { link } = channels[0].#outbox;
    let error = await link.request(
      channels.map((channel) => channel.#id),
      request,
    );
    for (const channel of channels) {
      error = (isClose ? channel.#firstLoss : channel.#lossSinceFlush) ?? error;
      channel.#lossSinceFlush = undefined;
      if (isClose) link.writers.delete(channel.#id);
    }
    if (error) throw error;
  }

  #open(purgeStep?: number): number {
    const { link } = this.#outbox;
    const writer = link.newId();
    link.writers.set(writer, (error, lost) => this.#report(error, lost));
    link.post({ type: 'open', writer, settings: { ...this.settings.remote, purgeStep } });
    return writer;
  }

  #reopen(): void {
    if (Outbox.shared() === this.#outbox) return;
    this.#outbox = Outbox.shared();
    this.#series.clear();
    this.#id = this.#open();
  }

  #report(error: SidelogError, lost: boolean): void {
    if (lost) {
      this.#firstLoss ??= error;
      this.#lossSinceFlush ??= error;
    }
    this.settings.onError(error);
  }

  #addSeries(tag: string, description?: string): number {
    this.#checkDashboard(tag, 'scalar');
    const { link } = this.#outbox;
    const series = link.newId();
    link.post({
      type: 'series',
      writer: this.#id,
      series,
      tag: tag.toWellFormed(),
      description: description?.toWellFormed(),
    });
    this.#series.set(tag, series);
    this.#dashboards.set(tag, 'scalar');
    return series;
  }

  #checkDashboard(tag: string, dashboard: string): void {
    const earlier = this.#dashboards.get(tag);
    if (earlier === undefined) checkTag(tag);
    else if (earlier !== dashboard) {
      throw invalid('the kind of data', `${earlier}, as before under this tag`, dashboard);
    }
  }
}
