// Keeps every AWS client in this process and its children away from real S3, real credentials and
// the instance-metadata address. It takes effect on import.
import { devNull } from 'node:os';

/** The dummy credentials that MinIO is started with. */
export const CREDENTIALS = { accessKeyId: 'testuser', secretAccessKey: 'testsecret' } as const;

/** Sends S3 clients that start from now on, TensorBoard's included, to a loopback endpoint. */
export function pointAwsAt(endpoint: string): void {
  process.env.AWS_ENDPOINT_URL = endpoint;
  process.env.S3_ENDPOINT = endpoint;
}

for (const name of Object.keys(process.env)) {
  if (name.startsWith('AWS_') || /^https?_proxy$/i.test(name)) delete process.env[name];
}
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  NO_GCE_CHECK: 'true',
  AWS_REGION: 'us-east-1',
  AWS_DEFAULT_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
});
// Until a test starts a server, the endpoint is a port that nothing listens on.
pointAwsAt('http://127.0.0.1:1');
