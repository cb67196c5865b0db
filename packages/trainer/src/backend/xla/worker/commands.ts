import { statSync } from 'node:fs';
import { cpus } from 'node:os';
import { messageOf, type PlainError } from '@pkg/shared/errors';
import { type CachePlan, Cell, type Command, type Reply } from '../protocol.js';
import type { Client, Download, Handle } from './client.js';
import { DiskCache } from './disk-cache.js';
import { explain } from './failures.js';

/**
 * The handle of a buffer or program, or the error from making it. Whatever is computed from a
 * failed one gets the same error.
 */
type Outcome = Handle | PlainError;
type CommandOf<Kind> = Extract<Command, { kind: Kind }>;

/** Carries out the training thread's commands, in order. */
export class CommandRunner {
  readonly #client: Client;
  readonly #cells: Int32Array;
  readonly #reply: (reply: Reply, transfer?: ArrayBuffer[]) => void;
  /** Everything besides the program's text that affects the compiler's output. */
  readonly #compilerKey: string[];
  readonly #buffers = new Map<number, Outcome>();
  readonly #programs = new Map<number, Outcome>();
  /** The reads that have not been answered, in order. */
  readonly #reads: { request: number; download: Download }[] = [];
  #hasWarnedOfCache = false;

  constructor(
    client: Client,
    plugin: string,
    cells: Int32Array,
    reply: (reply: Reply, transfer?: ArrayBuffer[]) => void,
  ) {
    this.#client = client;
    this.#cells = cells;
    this.#reply = reply;
    const { size, mtimeMs } = statSync(plugin);
    const { platform, kind } = client.info;
    const hardware = platform === 'cpu' ? cpus()[0]?.model : kind;
    const { XLA_FLAGS, NVIDIA_TF32_OVERRIDE } = process.env;
    this.#compilerKey = [
      plugin,
      size,
      mtimeMs,
      platform,
      hardware,
      XLA_FLAGS,
      NVIDIA_TF32_OVERRIDE,
    ].map(String);
  }

  run(command: Command): void {
    switch (command.kind) {
      case 'compile':
        this.#programs.set(
          command.program,
          attempt('compile', () => this.#compile(command)),
        );
        break;
      case 'unload':
        release(this.#programs, command.program, (handle) => this.#client.unload(handle));
        break;
      case 'upload': {
        const { buffer, bytes, shape, dtype } = command;
        this.#buffers.set(
          buffer,
          attempt('take a tensor', () => this.#client.upload(bytes, shape, dtype)),
        );
        break;
      }
      case 'launch':
        this.#launch(command);
        Atomics.add(this.#cells, Cell.launchesDone, 1);
        break;
      case 'read':
        this.#read(command);
        break;
      case 'free':
        for (const id of command.buffers)
          release(this.#buffers, id, (handle) => this.#client.free(handle));
    }
  }

  #compile({ program, text, cache }: CommandOf<'compile'>): Handle {
    const start = performance.now();
    const plan = this.#client.canSerialize ? cache : undefined;
    const file = plan && new DiskCache(plan.directory, [...this.#compilerKey, text]);
    const bytes = file?.read();
    // A program that a new driver no longer takes is compiled again.
    const cached = bytes && attempt('load', () => this.#client.deserialize(bytes));
    const fromCache = typeof cached === 'bigint';
    const executable = fromCache
      ? cached
      : this.#whileCompiling(program, () => {
          const compiled = this.#client.compile(text);
          if (plan?.store) this.#store(file as DiskCache, plan, compiled);
          return compiled;
        });
    this.#reply({ kind: 'compiled', program, fromCache, ms: performance.now() - start });
    return executable;
  }

  /** Shows the training thread which program it is waiting for, until just before the reply. */
  #whileCompiling(program: number, compile: () => Handle): Handle {
    Atomics.store(this.#cells, Cell.compiling, program);
    try {
      return compile();
    } finally {
      Atomics.store(this.#cells, Cell.compiling, 0);
    }
  }

  #store(file: DiskCache, { directory }: CachePlan, executable: Handle): void {
    try {
      file.write(this.#client.serialize(executable));
    } catch (error) {
      const line = `Compiled programs are not being kept in ${directory}: ${messageOf(error)}`;
      if (!this.#hasWarnedOfCache) this.#reply({ kind: 'warning', line });
      this.#hasWarnedOfCache = true;
    }
  }

  #launch({ program, inputs, packed, firstOutput, outputCount }: CommandOf<'launch'>): void {
    const client = this.#client;
    const executable = this.#programs.get(program) as Outcome;
    const buffers = inputs.map((id) => this.#buffers.get(id) as Outcome);
    const outputs =
      [executable, ...buffers].find((each) => typeof each !== 'bigint') ??
      attempt('run a program', () => {
        const words = packed.length > 0 ? [client.upload(packed, [packed.length], 'int32')] : [];
        try {
          return client.execute(
            executable as Handle,
            [...(buffers as Handle[]), ...words],
            outputCount,
          );
        } finally {
          for (const buffer of words) client.free(buffer);
        }
      });
    for (let index = 0; index < outputCount; index++) {
      this.#buffers.set(
        firstOutput + index,
        outputs instanceof BigUint64Array ? outputs[index] : outputs,
      );
    }
  }

  #read({ request, buffer, byteLength }: CommandOf<'read'>): void {
    const source = this.#buffers.get(buffer) as Outcome;
    const download =
      typeof source === 'bigint'
        ? attempt('read a tensor', () => this.#client.download(source, byteLength))
        : source;
    if (!('take' in download)) this.#reply({ kind: 'failedToRead', request, error: download });
    else if (this.#reads.push({ request, download }) === 1) void this.#answerReads();
  }

  /** One wait, on one of libuv's threads, serves all the reads that were started before it. */
  async #answerReads(): Promise<void> {
    while (this.#reads.length > 0) {
      const count = this.#reads.length;
      await this.#reads[count - 1].download.ended();
      for (const { request, download } of this.#reads.splice(0, count)) {
        const bytes = attempt('compute a tensor', download.take);
        if (bytes instanceof ArrayBuffer) this.#reply({ kind: 'read', request, bytes }, [bytes]);
        else this.#reply({ kind: 'failedToRead', request, error: bytes });
      }
    }
  }
}

function attempt<Result>(action: string, work: () => Result): Result | PlainError {
  try {
    return work();
  } catch (error) {
    return explain(error, action);
  }
}

function release(table: Map<number, Outcome>, id: number, free: (handle: Handle) => void): void {
  const outcome = table.get(id);
  table.delete(id);
  if (typeof outcome === 'bigint') free(outcome);
}
