// Runs in a user's project. The proxy agents are imported only when needed, so nothing else would
// show that an install lacks them. Prints the error of a request that the proxy refuses.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { list } from '@pkg/s3-sync';

const proxy = createServer((_, response) => response.writeHead(407).end())
  .on('connect', (_, socket) => socket.end('HTTP/1.1 407 Refused\r\n\r\n'))
  .listen(0, '127.0.0.1');
await once(proxy, 'listening');
const host = `127.0.0.1:${proxy.address().port}`;

for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
Object.assign(process.env, {
  HTTP_PROXY: host,
  HTTPS_PROXY: host,
  AWS_EC2_METADATA_DISABLED: 'true',
});
const options = { region: 'us-east-1', credentials: { accessKeyId: 'a', secretAccessKey: 'b' } };
for (const scheme of ['http', 'https']) {
  await list('s3://bucket', { ...options, endpoint: `${scheme}://${host}` }).catch((error) =>
    console.log(`${scheme}: ${error.message}`),
  );
}
proxy.close();
