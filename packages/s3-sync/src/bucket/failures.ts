import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { type Location, urlOf } from '../layout/location.js';

/** What a request was for, so that its failure can be put in words. */
export interface Purpose {
  /** The IAM action that it needs. */
  permission: string;
  /** The key below the prefix. */
  key: string;
}

/** The parts of an SDK error that tell causes apart. */
interface SdkError {
  name?: string;
  Region?: string;
  $metadata?: { httpStatusCode?: number };
  $response?: { headers?: Record<string, string> };
}

const BAD_CREDENTIALS: Record<string, string> = {
  InvalidAccessKeyId: 'the access key ID is unknown to it',
  SignatureDoesNotMatch: 'the secret access key is wrong',
  ExpiredToken: 'the session token has expired',
  TokenRefreshRequired: 'the session token has expired',
  InvalidToken: 'the session token is not valid',
  InvalidTokenId: 'the session token is not valid',
  Unauthorized: 'the keys are not valid',
};
const WRONG_REGION = /^(PermanentRedirect|AuthorizationHeaderMalformed|InvalidRegion|IllegalLoc)/;
// `RequestTimeTooSkewed` is transient too, because the SDK corrects its clock from that response.
const TRANSIENT =
  /^(RequestTime|OperationAborted|ConditionalRequest|IncompleteBody|InternalError|SlowDown)/;
const NETWORK = /^(E[A-Z]+|EAI_AGAIN|ERR_STREAM_PREMATURE_CLOSE|ERR_SOCKET_\w+)$/;
const GONE = /^(NoSuchKey|NoSuchUpload|NotFound|PreconditionFailed|InvalidRange)$/;
const MAX_QUOTE_LENGTH = 1000;

/** Whether trying again may help. */
export function isTransient(error: unknown): boolean {
  return /^ERR_S3_(UNREACHABLE|UNAVAILABLE)$/.test(codeOf(error) ?? '');
}

/** Whether every other request would fail in the same way. */
export function isFatal(error: unknown): boolean {
  return /^ERR_S3_(NO_BUCKET|REGION|CREDENTIALS|ENDPOINT|STOPPED)$/.test(codeOf(error) ?? '');
}

export function statusOf(error: unknown): number | undefined {
  return (error as SdkError).$metadata?.httpStatusCode;
}

/** The region that a refusal says the bucket is in. */
export function regionNamedBy(error: unknown): string | undefined {
  const { name = '', Region, $response } = error as SdkError;
  if (!WRONG_REGION.test(name) && statusOf(error) !== 301) return undefined;
  return $response?.headers?.['x-amz-bucket-region'] ?? Region;
}

/** The error for an object that has changed since it was listed. */
export function objectChanged(url: string): SidelogError {
  return new SidelogError('ERR_S3_CHANGED', `${url} changed or vanished during the transfer`);
}

/** Whether an error says that an object or an upload has changed or is gone. */
export function isObjectChanged(error: unknown): boolean {
  return codeOf(error) === 'ERR_S3_CHANGED';
}

/** The error for a credential chain that gave nothing. */
export function noCredentials(error: unknown): SidelogError {
  // The command line of a `credential_process` may hold a secret.
  const reason = messageOf(error)
    .replace(/^Command failed.*/s, 'credential_process failed')
    .split('\n')[0];
  return new SidelogError(
    'ERR_S3_CREDENTIALS',
    `Found no AWS credentials (${printable(reason)}). Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile`,
  );
}

/** The permission that is missing, if that is the cause, and what the store itself says. */
function whyDenied(error: unknown, permission: string): string {
  const { name = '' } = error as SdkError;
  const said = messageOf(error).split('\n')[0].slice(0, MAX_QUOTE_LENGTH);
  // The answer to a HEAD has no body, and so neither a code nor a message.
  if (said === 'UnknownError') return `: the credentials need ${permission}`;
  const action =
    /\b(?:s3|kms):[A-Z]\w+/.exec(said)?.[0] ??
    (name === 'AccessDenied' && !/kms/i.test(said) && permission);
  return `${action ? `: the credentials need ${action}` : ''}. The store says: ${said} (${name})`;
}

/**
 * Puts an SDK error in plain words. The original is not kept as the cause, since S3 may echo the
 * signed request, session token and all.
 */
export function explain(
  error: unknown,
  { permission, key }: Purpose,
  { location, server }: { location: Location; server: string },
): SidelogError {
  if (error instanceof SidelogError) return error;
  const { name = '' } = error as SdkError;
  const status = statusOf(error);
  const url = urlOf(location, key);
  const fail = (code: string, message: string): SidelogError =>
    new SidelogError(`ERR_S3_${code}`, printable(message));

  if (name === 'NoSuchBucket' || name === 'InvalidBucketName') {
    return fail('NO_BUCKET', `The bucket ${location.bucket} does not exist at ${server}`);
  }
  if (WRONG_REGION.test(name) || status === 301) {
    const region = regionNamedBy(error);
    const fact = region ? `is in ${region}` : 'is in another one';
    return fail(
      'REGION',
      `Wrong region: the bucket ${location.bucket} ${fact}. Set the region option or AWS_REGION`,
    );
  }
  if (Object.hasOwn(BAD_CREDENTIALS, name)) {
    return fail('CREDENTIALS', `${server} refused the credentials: ${BAD_CREDENTIALS[name]}`);
  }
  if (GONE.test(name)) return objectChanged(printable(url));
  if (
    TRANSIENT.test(name) ||
    status === 408 ||
    status === 429 ||
    (status && status >= 500 && status !== 501)
  ) {
    return fail('UNAVAILABLE', `${server} is failing: it answers ${status} (${name})`);
  }
  if (status === 403 || status === 401) {
    return fail('ACCESS_DENIED', `Access to ${url} is denied${whyDenied(error, permission)}`);
  }
  const code = codeOf(error) ?? '';
  if (code === 'ERR_INVALID_CHAR') {
    return fail('CREDENTIALS', 'The credentials hold a line break or another stray character');
  }
  if (code === 'EPROTO' || /CERT|^ERR_SSL|^ERR_TLS|^UNABLE_TO|^HPE_/.test(code)) {
    return fail(
      'ENDPOINT',
      `Cannot talk to the endpoint ${server} (${code}). Check http or https, and its certificate`,
    );
  }
  if (name === 'TimeoutError' || NETWORK.test(code)) {
    return fail('UNREACHABLE', `Cannot reach the S3 endpoint ${server} (${code || 'no answer'})`);
  }
  const reason = messageOf(error).split('\n')[0];
  return fail('REFUSED', `A request to ${server} for ${url} failed: ${reason} (${status ?? name})`);
}
