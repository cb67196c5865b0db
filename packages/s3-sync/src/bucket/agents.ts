import { setMaxListeners } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import querystring from 'node:querystring';
import { SidelogError } from '@pkg/shared/errors';

/** Where a request goes. */
export interface Server {
  protocol: string;
  hostname: string;
  port?: number;
}

/** The timeout for a proxy that does not answer, and for an idle connection through it. */
const PROXY_SILENCE_MS = 120_000;

/** Keeps the connections to servers, which go through a proxy where the environment names one. */
export class Agents {
  readonly #byRoute = new Map<string, Promise<http.Agent>>();
  /** An agent cannot destroy a connection that its proxy has not answered yet. */
  readonly #closed = new AbortController();

  constructor() {
    setMaxListeners(0, this.#closed.signal);
  }

  agentFor({ protocol }: Server, proxy: URL | undefined): Promise<http.Agent> {
    const route = `${protocol} ${proxy ?? ''}`;
    const agent = this.#byRoute.get(route) ?? this.#create(protocol === 'https:', proxy);
    this.#byRoute.set(route, agent);
    return agent;
  }

  async close(): Promise<void> {
    this.#closed.abort();
    for (const agent of await Promise.all(this.#byRoute.values())) agent.destroy();
  }

  async #create(isSecure: boolean, proxy: URL | undefined): Promise<http.Agent> {
    if (!proxy) return new (isSecure ? https : http).Agent({ keepAlive: true });
    // The agents must not get a URL with a password: they print it under `DEBUG`, and fail on a
    // bare `%`.
    const { origin, username, password } = proxy;
    const login = Buffer.from(querystring.unescape(`${username}:${password}`)).toString('base64');
    const options = {
      keepAlive: true,
      signal: this.#closed.signal,
      timeout: PROXY_SILENCE_MS,
      headers: username || password ? { 'Proxy-Authorization': `Basic ${login}` } : {},
    };
    if (!isSecure) return new (await import('http-proxy-agent')).HttpProxyAgent(origin, options);
    const agent = new (await import('https-proxy-agent')).HttpsProxyAgent(origin, options);
    // Left alone, the agent would pass the proxy's refusal on as if it were the store's.
    return agent.on('proxyConnect', ({ statusCode }, request: http.ClientRequest) => {
      if (statusCode !== 200) request.destroy(proxyRefusal(proxy, statusCode));
    });
  }
}

/** The error for a proxy that does not pass a request on. Only a 5xx is worth another try. */
export function proxyRefusal({ origin }: URL, status: number): SidelogError {
  return new SidelogError(
    status >= 500 ? 'ERR_S3_UNREACHABLE' : 'ERR_S3_ENDPOINT',
    `The proxy ${origin} answers ${status} instead of passing requests on to S3. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY`,
  );
}

/** The proxy for a server, chosen as the AWS CLI chooses it. */
export function proxyFor(server: Server): URL | undefined {
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const given = setting(variable);
  const exemptions = setting('NO_PROXY').split(/[\s,]+/);
  if (!given || exemptions.some((entry) => exempts(entry, server))) return undefined;
  const url = given.includes('://') ? given : `http://${given}`;
  // After a bare `/`, `?` or `#` in the password, what precedes it would be taken for the host and port.
  if (/^https?:\/\/[^/\\?#]*([/\\?#][^@]*)?$/i.test(url) && URL.canParse(url)) return new URL(url);
  // The message leaves out the variable's value, which may hold a password.
  throw new SidelogError(
    'ERR_S3_ENDPOINT',
    `${variable} must be a URL that starts with http:// or https://, with any /, ? or # in its password percent-encoded`,
  );
}

function setting(name: string): string {
  return (process.env[name.toLowerCase()] ?? process.env[name] ?? '').trim();
}

/** Whether an entry of `NO_PROXY` is `*`, the host or a domain above it, with or without the port. */
function exempts(entry: string, { protocol, hostname, port }: Server): boolean {
  if (entry === '*') return true;
  const domain = entry.toLowerCase().replace(/^\*?\./, '');
  const host = hostname.toLowerCase();
  const names = [
    host,
    host.replace(/^\[|\]$/g, ''),
    `${host}:${port ?? (protocol === 'https:' ? 443 : 80)}`,
  ];
  return domain !== '' && names.some((name) => `.${name}`.endsWith(`.${domain}`));
}
