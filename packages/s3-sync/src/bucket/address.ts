import { loadConfig, NODE_REGION_CONFIG_OPTIONS } from '@smithy/core/config';
import type { ConnectionOptions } from '../caller/options.js';

/** Where requests go. */
export interface Address {
  /** Unset for AWS itself. */
  endpoint: string | undefined;
  region: string;
  /** True if no region is configured anywhere. The bucket's answer may then replace the guess. */
  isRegionGuessed: boolean;
}

/**
 * Looks the address up as the AWS CLI does. Left to itself, the SDK ignores `AWS_DEFAULT_REGION` and
 * the `endpoint_url` of a profile that is named by option, and would send a MinIO's data to AWS.
 */
export async function findAddress(options: ConnectionOptions): Promise<Address> {
  const files = { profile: options.profile, ignoreCache: true };
  const configuredEndpoint = loadConfig<string | undefined>(
    {
      environmentVariableSelector: (env) =>
        env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined,
      configFileSelector: (profile, file) =>
        file?.[`services.${profile.services}`]?.['s3.endpoint_url'] ?? profile.endpoint_url,
      default: undefined,
    },
    files,
  );
  const configuredRegion = loadConfig<string | undefined>(
    {
      environmentVariableSelector: (env) => env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined,
      configFileSelector: (profile) => profile.region,
      default: undefined,
    },
    files,
  );
  const isIgnored = process.env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS === 'true';
  const endpoint = options.endpoint ?? (isIgnored ? undefined : await configuredEndpoint());
  const region = options.region ?? (await configuredRegion());
  if (region) return { endpoint, region, isRegionGuessed: false };
  // On EC2 the SDK knows the instance's own region, which may be the only one within reach.
  const nearest = endpoint ? '' : await loadConfig(NODE_REGION_CONFIG_OPTIONS)().catch(() => '');
  return { endpoint, region: nearest || 'us-east-1', isRegionGuessed: true };
}
