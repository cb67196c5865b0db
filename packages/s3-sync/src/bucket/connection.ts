import { S3, type S3ClientConfig } from '@aws-sdk/client-s3';
import { codeOf } from '@pkg/shared/errors';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import type { ConnectionSettings } from '../caller/options.js';
import type { Location } from '../layout/location.js';
import { MIB } from '../layout/parts.js';
import { type Address, findAddress } from './address.js';
import { Agents, proxyFor, proxyRefusal } from './agents.js';
import { explain, noCredentials, type Purpose, regionNamedBy } from './failures.js';

const CONNECT_MS = 4000;
const MAX_SILENCE_MS = 10_000;
/**
 * The kernel buffers this much of a request body, and no progress shows while a slow link drains
 * it.
 */
const SEND_BUFFER_BYTES = 4 * MIB;
const SLOWEST_BYTES_PER_MS = 64;
const NODE_WARNING_SWITCH = 'AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED';
const SILENT = { debug(): void {}, info(): void {}, warn(): void {}, error(): void {} };

type Handle = NodeHttpHandler['handle'];

/** An SDK client set up to suit any S3 store, whose failures come in plain words. */
export class Connection {
  /** How far this machine's clock is ahead of the server's, to within a second or two. */
  clockLeadMs = 0;
  readonly #location: Location;
  readonly #settings: ConnectionSettings;
  readonly #stopped: AbortSignal;
  readonly #agents = new Agents();
  #address: Address | undefined;
  #client: Promise<S3> | undefined;
  #server = 'S3';

  /** @param stopped Aborts every request that has no signal of its own. */
  constructor(location: Location, settings: ConnectionSettings, stopped: AbortSignal) {
    this.#stopped = stopped;
    this.#location = location;
    this.#settings = settings;
  }

  /** Makes one attempt at a request. */
  async attempt<T>(purpose: Purpose, request: (client: S3) => Promise<T>): Promise<T> {
    try {
      this.#client ??= this.#connect();
      const client = await this.#client;
      await client.config.credentials().catch((error) => Promise.reject(noCredentials(error)));
      return await request(client);
    } catch (error) {
      const region = regionNamedBy(error);
      if (region && this.#address?.isRegionGuessed) {
        this.#address = { ...this.#address, region, isRegionGuessed: false };
        this.#client = undefined;
        return this.attempt(purpose, request);
      }
      const failure = explain(error, purpose, { location: this.#location, server: this.#server });
      // A new client reads the credentials again, so a running mirror recovers once they are
      // renewed.
      if (codeOf(failure) === 'ERR_S3_CREDENTIALS') this.#client = undefined;
      throw failure;
    }
  }

  close(): Promise<void> {
    return this.#agents.close();
  }

  async #connect(): Promise<S3> {
    const { profile, credentials } = this.#settings;
    this.#address ??= await findAddress(this.#settings);
    const { endpoint, region } = this.#address;
    const requestHandler = { handle: (...args: Parameters<Handle>) => this.#handle(...args) };
    return createClient({
      endpoint,
      region,
      profile,
      // A copy, because the SDK modifies the object that it is given.
      credentials: credentials && { ...credentials },
      // An explicit profile overrides keys in the environment, so the SDK's warning about having
      // both is silenced.
      ...(profile && { logger: SILENT }),
      ignoreConfiguredEndpointUrls: true,
      // Other stores seldom have a host name for each bucket.
      forcePathStyle: endpoint !== undefined,
      cacheEndpoints: true,
      cacheMiddleware: true,
      // Content-MD5 guards the bodies instead: some stores refuse the SDK's own checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      expectContinueHeader: false,
      maxAttempts: 1,
      ignoreCache: true,
      requestHandler,
      // For the clients that fetch single sign-on credentials, which need the proxy too.
      clientConfig: { requestHandler },
    } as S3ClientConfig);
  }

  async #handle(...[request, options]: Parameters<Handle>): ReturnType<Handle> {
    const { protocol, hostname, port, headers } = request;
    const proxy = proxyFor(request);
    const agent = await this.#agents.agentFor(request, proxy);
    const route = proxy ? ` through the proxy ${proxy.origin}` : '';
    this.#server = `${protocol}//${hostname}${port ? `:${port}` : ''}${route}`;
    const buffered = Math.min(Number(headers['content-length'] ?? 0), SEND_BUFFER_BYTES);
    const silenceMs = Math.min(this.#settings.timeoutMs / 3, MAX_SILENCE_MS);
    // The server says nothing while it copies or joins parts.
    const isSlowOnServer = 'x-amz-copy-source' in headers || request.method === 'POST';
    const result = await new NodeHttpHandler({
      httpAgent: agent,
      httpsAgent: agent,
      connectionTimeout: CONNECT_MS,
      socketTimeout: Math.ceil(
        silenceMs * (isSlowOnServer ? 6 : 1) + buffered / SLOWEST_BYTES_PER_MS,
      ),
    }).handle(request, { abortSignal: options?.abortSignal ?? this.#stopped });
    if (proxy && result.response.statusCode === 407) throw proxyRefusal(proxy, 407);
    this.clockLeadMs = Date.now() - Date.parse(result.response.headers.date) || 0;
    return result;
  }
}

/** Makes a client without the SDK's warning about Node 20, which our users cannot act on. */
function createClient(config: S3ClientConfig): S3 {
  const wasSet = NODE_WARNING_SWITCH in process.env;
  process.env[NODE_WARNING_SWITCH] ??= 'true';
  const client = new S3(config);
  if (!wasSet) delete process.env[NODE_WARNING_SWITCH];
  // Content-MD5 is signed, so hashing the body again with SHA-256 would only cost time.
  client.middlewareStack.add(
    (next) => (args) => {
      const { headers } = args.request as Parameters<Handle>[0];
      if ('content-md5' in headers) headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
      return next(args);
    },
    { step: 'build' },
  );
  return client;
}
