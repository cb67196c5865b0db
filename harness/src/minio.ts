import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import getPort from 'get-port';
import { type Started, startProcess } from './child.js';
import { serversBin } from './conda.js';
import { CREDENTIALS, pointAwsAt } from './loopback.js';
import { scratchDir } from './scratch.js';
import { waitFor } from './wait.js';

/** A real MinIO on loopback. */
export class Minio {
  readonly port: number;
  readonly endpoint: string;
  /** Talks to the server directly, for arranging and checking. */
  readonly client: S3Client;
  readonly #directory = scratchDir();
  #server: Started | undefined;
  #buckets = 0;

  private constructor(port: number) {
    this.port = port;
    this.endpoint = `http://127.0.0.1:${port}`;
    this.client = new S3Client({ endpoint: this.endpoint, forcePathStyle: true });
  }

  /** Starts a server with no data, and points this process's AWS settings at it. */
  static async start(): Promise<Minio> {
    const minio = new Minio(await getPort({ host: '127.0.0.1' }));
    pointAwsAt(minio.endpoint);
    await minio.resume();
    return minio;
  }

  /** Starts the server again after {@link stop}, on the same port and data. */
  async resume(): Promise<void> {
    const [data, certs] = ['data', 'certs'].map((name) => join(this.#directory, name));
    this.#server = startProcess(
      join(serversBin(), 'minio'),
      ['server', data, '--address', `127.0.0.1:${this.port}`, '--certs-dir', certs],
      {
        env: {
          ...process.env,
          MINIO_UPDATE: 'off',
          MINIO_BROWSER: 'off',
          MINIO_ROOT_USER: CREDENTIALS.accessKeyId,
          MINIO_ROOT_PASSWORD: CREDENTIALS.secretAccessKey,
        },
      },
    );
    await waitFor('MinIO', async () => (await fetch(`${this.endpoint}/minio/health/cluster`)).ok);
  }

  /** Kills the server and keeps its data. */
  async stop(): Promise<void> {
    this.#server?.child.kill('SIGKILL');
    await this.#server?.finished;
  }

  /** Makes an empty bucket and returns its name. */
  async createBucket(): Promise<string> {
    const name = `bucket-${++this.#buckets}`;
    await this.client.send(new CreateBucketCommand({ Bucket: name }));
    return name;
  }
}
