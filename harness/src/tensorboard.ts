import { join } from 'node:path';
import getPort from 'get-port';
import { type Started, startProcess } from './child.js';
import { serversBin } from './conda.js';
import { waitFor } from './wait.js';

type Query = Record<string, string>;

/** A real TensorBoard on loopback, which reloads every second and samples nothing away. */
export class TensorBoard {
  readonly url: string;
  readonly #server: Started;

  private constructor(url: string, server: Started) {
    this.url = url;
    this.#server = server;
  }

  /** Serves a directory or an `s3://` URL. Only the Python loader reads the latter. */
  static async start(logDir: string, loader: 'python' | 'rust' = 'python'): Promise<TensorBoard> {
    const port = await getPort({ host: '127.0.0.1' });
    const server = startProcess(join(serversBin(), 'tensorboard'), [
      `--logdir=${logDir}`,
      '--host=127.0.0.1',
      `--port=${port}`,
      '--reload_interval=1',
      `--load_fast=${loader === 'rust'}`,
      '--samples_per_plugin=scalars=10000000,images=10000,text=10000',
    ]);
    const board = new TensorBoard(`http://127.0.0.1:${port}`, server);
    await waitFor('TensorBoard', () => board.json('environment'));
    return board;
  }

  /** Requests a route under `/data/`, such as `plugin/images/individualImage`. */
  async fetch(route: string, query: Query = {}, init?: RequestInit): Promise<Response> {
    const search = new URLSearchParams(query).toString();
    const response = await fetch(`${this.url}/data/${route}${search && `?${search}`}`, init);
    if (!response.ok) throw new Error(`${route}: ${response.status} ${await response.text()}`);
    return response;
  }

  /** The JSON answer of a route under `/data/`. */
  async json<T>(route: string, query?: Query): Promise<T> {
    return (await (await this.fetch(route, query)).json()) as T;
  }

  /** Waits until a plugin shows at least `count` points of a series, and returns them all. */
  series<Point>(route: string, run: string, tag: string, count = 1): Promise<Point[]> {
    return waitFor(`${count} points of ${tag} in run ${run}`, async () => {
      const points = await this.json<Point[]>(`plugin/${route}`, { run, tag });
      return points.length >= count ? points : undefined;
    });
  }

  /** Waits for at least `count` points of a curve, and returns them all as `[step, value]`. */
  async scalars(run: string, tag: string, count?: number): Promise<[number, number][]> {
    const points = await this.series<number[]>('scalars/scalars', run, tag, count);
    return points.map(([, step, value]) => [step, value]);
  }

  /** Ends the server. The Rust loader, a child of it, ends when its input closes. */
  async stop(): Promise<void> {
    this.#server.child.kill('SIGKILL');
    await this.#server.finished;
  }
}
