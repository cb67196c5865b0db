import { once } from 'node:events';
import {
  Agent,
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { atEnd } from './clean-up.js';

/** A request that reached the proxy. */
export interface SeenRequest {
  method: string;
  /** `/bucket/key`, decoded. */
  path: string;
  query: URLSearchParams;
  /** The length of its body. */
  bytes: number;
  headers: IncomingHttpHeaders;
}

/**
 * What to do to a request instead of passing it on.
 * - a status, or one with an S3 error code: answer with that.
 * - `reset`: break the connection.
 * - `hang`: never answer.
 * - `lose-answer`: let the server do it, then break the connection.
 * - `cut-answer`: break the connection halfway through the answer's body.
 * - `late`: break the connection, and let the server do it at {@link FaultProxy.deliverLate}.
 */
export type Fault =
  | number
  | { status: number; code: string; region?: string; message?: string }
  | 'reset'
  | 'hang'
  | 'lose-answer'
  | 'cut-answer'
  | 'late';

/** An HTTP proxy on loopback that counts requests and injects faults. Point a client at `endpoint`. */
export class FaultProxy {
  /** Every request so far, the failed ones included. */
  readonly requests: SeenRequest[] = [];
  /** Chooses the fault for each request. `() => 'reset'` is an outage, and `undefined` ends it. */
  faults: ((request: SeenRequest) => Fault | undefined | Promise<Fault | undefined>) | undefined;
  /** Slows each upload down. */
  bytesPerSecond: number | undefined;
  readonly #target: URL;
  readonly #agent = new Agent({ keepAlive: true });
  readonly #late: (() => Promise<unknown>)[] = [];
  readonly #server = createServer((incoming, response) => {
    this.#serve(incoming, response).catch(() => response.destroy());
  });

  private constructor(target: string) {
    this.#target = new URL(target);
  }

  /** Starts a proxy in front of a server's endpoint. It runs on this thread's event loop. */
  static async start(target: string): Promise<FaultProxy> {
    const proxy = new FaultProxy(target);
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening');
    atEnd(() => proxy.stop());
    return proxy;
  }

  get endpoint(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Gives the next requests that `matches` accepts one fault each, in turn. */
  inject(faults: Fault[], matches: (request: SeenRequest) => boolean = () => true): void {
    const queue = [...faults];
    this.faults = (seen) => (matches(seen) ? queue.shift() : undefined);
  }

  /** Lets the server have the requests that `late` held back. */
  async deliverLate(): Promise<void> {
    for (const deliver of this.#late.splice(0)) await deliver();
  }

  /** Closes the port and every connection, so that the process can end. */
  stop(): void {
    this.#server.close().closeAllConnections();
    this.#agent.destroy();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path, search] = (incoming.url ?? '').split('?');
    const seen = {
      method: incoming.method ?? '',
      path: decodeURIComponent(path),
      query: new URLSearchParams(search),
      bytes: Number(incoming.headers['content-length'] ?? 0),
      headers: incoming.headers,
    };
    this.requests.push(seen);
    const fault = await this.faults?.(seen);
    if (fault === undefined) {
      const answer = await this.#forward(incoming, this.#throttled(incoming));
      return pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers));
    }
    const body = await buffer(incoming);
    const deliver = (): Promise<IncomingMessage> => this.#forward(incoming, Readable.from([body]));
    if (typeof fault !== 'string') return refuse(response, fault);
    if (fault === 'hang') return;
    if (fault === 'late') this.#late.push(async () => buffer(await deliver()));
    if (fault === 'lose-answer') await buffer(await deliver());
    if (fault === 'cut-answer') {
      const answer = await deliver();
      const whole = await buffer(answer);
      response.writeHead(answer.statusCode ?? 502, answer.headers);
      await new Promise((sent) => response.write(whole.subarray(0, whole.length >> 1), sent));
    }
    incoming.socket.resetAndDestroy();
  }

  /** The `Host` header is signed, so it goes on unchanged with the rest. */
  async #forward(
    { method, url: path, headers }: IncomingMessage,
    body: AsyncIterable<Buffer>,
  ): Promise<IncomingMessage> {
    const outgoing = request(this.#target, { method, path, headers, agent: this.#agent });
    const answered = once(outgoing, 'response');
    pipeline(body, outgoing).catch((error) => outgoing.destroy(error));
    return (await answered)[0];
  }

  async *#throttled(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of body) {
      if (this.bytesPerSecond) await setTimeout((1000 * chunk.length) / this.bytesPerSecond);
      yield chunk;
    }
  }
}

function refuse(response: ServerResponse, fault: Exclude<Fault, string>): void {
  const usual = { code: fault === 503 ? 'SlowDown' : 'InternalError' };
  const refusal: Exclude<Fault, string | number> =
    typeof fault === 'number' ? { status: fault, ...usual } : fault;
  const { status, code, region, message = 'Injected by the proxy' } = refusal;
  response
    .writeHead(status, region ? { 'x-amz-bucket-region': region } : {})
    .end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
}
