import { afterEach, expect, it, vi } from 'vitest';
import { proxyFor } from '../dist/bucket/agents.js';

const SERVER = { protocol: 'https:', hostname: 'bucket.store.test' };

function chosen(variables) {
  for (const name of ['HTTPS_PROXY', 'NO_PROXY', 'no_proxy']) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  return proxyFor(SERVER)?.origin;
}
afterEach(() => vi.unstubAllEnvs());

it.each([
  [{ HTTPS_PROXY: '127.0.0.1:2' }, 'http://127.0.0.1:2'],
  [
    { HTTPS_PROXY: 'http://127.0.0.1:2', https_proxy: 'https://127.0.0.1:3/' },
    'https://127.0.0.1:3',
  ],
  [{ HTTP_PROXY: 'http://127.0.0.1:2' }, undefined],
  [{ HTTPS_PROXY: '' }, undefined],
])('with %o, the proxy is %s', (variables, proxy) => expect(chosen(variables)).toBe(proxy));

it.each([
  [
    true,
    ['*', 'store.test', '.store.test', '*.store.test', 'a, BUCKET.store.test', 'store.test:443'],
  ],
  [false, ['', ',', 'ore.test', 'store.test:80', 'bucket.store']],
])('NO_PROXY exempts the server: %s', (isExempt, values) => {
  for (const NO_PROXY of values) {
    expect(chosen({ HTTPS_PROXY: '127.0.0.1:2', NO_PROXY }) === undefined, NO_PROXY).toBe(isExempt);
  }
});

it.each([
  'socks5://me:hunter2@127.0.0.1:2',
  'http://me:1234#hunter2@127.0.0.1:2',
  'me:1234/hunter2@127.0.0.1:2',
])('refuses %s without showing it', (HTTPS_PROXY) => {
  expect(() => chosen({ HTTPS_PROXY })).toThrow(
    /^HTTPS_PROXY must be a URL that starts with http:\/\/ or https:\/\/, with any \/, \? or # in its password percent-encoded$/,
  );
});
