// Keeps a second live run out of a directory or a prefix.
//
// The holder writes a small record, and writes it again every few seconds. A second run that sees
// the record change is refused. If the record stays the same, or its process is known to be dead,
// the second run takes the lease over, so nothing ever needs unlocking. If the holder was only
// stalled, it finds the other run's record at its next renewal and stops. Either way, exactly one
// run continues.
import { randomUUID } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';

const RENEW_MS = 4000;
/** A holder that has not renewed for this long counts as dead. */
const EXPIRY_MS = 20_000;
const POLL_MS = 250;
/** Every record is padded to this length, so that a new one always covers the old one. */
const RECORD_LENGTH = 512;

/** Where a lease's record is kept. */
export interface LeaseStore {
  read(): Promise<{ text: string; version: string } | undefined>;
  /**
   * Replaces that version of the record, or creates it if there is none. Returns false if it finds
   * a different version.
   */
  replace(text: string, version: string | undefined): Promise<boolean>;
  remove(): Promise<void>;
}

interface Holder {
  token: string;
  host: string;
  /** Identifies the pid namespace. It is equal for processes that can see each other's ids. */
  pidSpace: string;
  pid: number;
  renewedAtMs: number;
}

export class Lease {
  /** Resolves with the error if another run ever takes the lease over. */
  readonly lost: Promise<SidelogError>;
  readonly #store: LeaseStore;
  readonly #place: string;
  readonly #me = { token: randomUUID(), host: hostname(), pidSpace: pidSpace(), pid: process.pid };
  #onLost!: (error: SidelogError) => void;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<void> | undefined;
  /** By the wall clock, which goes on while the machine sleeps. */
  #writtenAtMs = Date.now();
  #loss: SidelogError | undefined;

  private constructor(store: LeaseStore, place: string) {
    this.#store = store;
    this.#place = printable(place);
    this.lost = new Promise((resolve) => {
      this.#onLost = resolve;
    });
  }

  /**
   * @param place What is being held, as errors should name it.
   * @throws `ERR_IN_USE` if a live run holds it.
   */
  static async acquire(store: LeaseStore, place: string): Promise<Lease> {
    const lease = new Lease(store, place);
    await lease.#take();
    // An outage must not end the run. Renewals continue, and detect any takeover once the outage is
    // over.
    lease.#timer = setInterval(() => lease.renew().catch(() => {}), RENEW_MS).unref();
    return lease;
  }

  /** @throws `ERR_IN_USE` if another run has taken the lease over. */
  renew(): Promise<void> {
    this.#renewal ??= this.#renew().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  async release(): Promise<void> {
    clearInterval(this.#timer);
    await this.#renewal?.catch(() => {});
    if (holderOf(await this.#store.read())?.token === this.#me.token) await this.#store.remove();
  }

  async #take(): Promise<void> {
    let first: { text: string; expiresAt: number } | undefined;
    for (;;) {
      const record = await this.#store.read();
      const holder = holderOf(record);
      // A write can arrive although its answer is lost.
      if (holder?.token === this.#me.token) return;
      if (record) {
        // A record that does not parse may be in the middle of its first write.
        const leftMs = holder ? EXPIRY_MS - Math.max(0, Date.now() - holder.renewedAtMs) : RENEW_MS;
        first ??= { text: record.text, expiresAt: performance.now() + leftMs };
        if (holder && !this.#isDead(holder) && record.text !== first.text) {
          throw new SidelogError(
            'ERR_IN_USE',
            `${this.#place} is in use by a live run, ${nameOf(holder)}. Stop that run, or choose another place`,
          );
        }
      }
      const isFree =
        !record || (holder && this.#isDead(holder)) || performance.now() >= (first?.expiresAt ?? 0);
      if (isFree && (await this.#write(record?.version))) return;
      await setTimeout(POLL_MS);
    }
  }

  async #renew(): Promise<void> {
    // The loss is final, even if the other run has ended since.
    while (!this.#loss) {
      const record = await this.#store.read();
      const holder = holderOf(record);
      if (holder && holder.token !== this.#me.token) {
        this.#lose(`Another run, ${nameOf(holder)}, has taken over ${this.#place}`);
      } else if (!record && Date.now() - this.#writtenAtMs > EXPIRY_MS) {
        // A run that takes the lease over removes the record when it ends.
        this.#lose(`Another run may have used ${this.#place} while this one's lease had lapsed`);
      } else if (await this.#write(record?.version)) return;
    }
    throw this.#loss;
  }

  #lose(what: string): void {
    clearInterval(this.#timer);
    this.#loss = new SidelogError('ERR_IN_USE', `${what}, so this one has stopped`);
    this.#onLost(this.#loss);
  }

  async #write(version: string | undefined): Promise<boolean> {
    const holder: Holder = { ...this.#me, renewedAtMs: Date.now() };
    const text = JSON.stringify(holder).padEnd(RECORD_LENGTH);
    const isWritten = await this.#store.replace(text, version);
    if (isWritten) this.#writtenAtMs = holder.renewedAtMs;
    return isWritten;
  }

  #isDead({ pidSpace, pid }: Holder): boolean {
    if (pidSpace !== this.#me.pidSpace) return false;
    try {
      process.kill(pid, 0);
      return false;
    } catch (error) {
      return codeOf(error) === 'ESRCH';
    }
  }
}

function holderOf(record: { text: string } | undefined): Holder | undefined {
  try {
    const holder: Holder | undefined = record && JSON.parse(record.text);
    return Number.isFinite(holder?.renewedAtMs) ? holder : undefined;
  } catch {
    return undefined;
  }
}

function nameOf({ pid, host }: Holder): string {
  return printable(`process ${pid} on ${host}`);
}

/** Containers can share a host name and still number their processes apart. */
function pidSpace(): string {
  try {
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return `${hostname()} ${boot} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    return hostname();
  }
}
