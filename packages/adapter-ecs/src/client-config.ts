import type { EcsTargetOptions } from './options';
import { proxyHandler } from './proxy';

/** As in the name of its `AWS_ENDPOINT_URL_…` variable. */
export type AwsService = 'ECS' | 'EC2' | 'CLOUDWATCH_LOGS';

type Variables = NonNullable<EcsTargetOptions['env']>;

/**
 * The settings of an SDK client. The SDK reads only `process.env`, so the variables of `env` are passed as
 * settings, with the precedence that the SDK gives them. It looks up what stays unset.
 */
export function clientConfigOf(options: EcsTargetOptions, service: AwsService): object {
  const { clientConfig, cluster, env = {} } = options;
  const profile = clientConfig?.profile ?? (env.AWS_PROFILE || undefined);
  return {
    ...clientConfig,
    region:
      clientConfig?.region ?? /^arn:[^:]+:ecs:([^:]+):/.exec(cluster)?.[1] ?? (env.AWS_REGION || undefined),
    endpoint: endpointOf(options, service),
    profile,
    credentials: clientConfig?.credentials ?? (profile ? undefined : accessKeyIn(env)),
    // The client passes these on to its credential providers.
    filepath: env.AWS_SHARED_CREDENTIALS_FILE || undefined,
    configFilepath: env.AWS_CONFIG_FILE || undefined,
    webIdentityTokenFile: env.AWS_WEB_IDENTITY_TOKEN_FILE || undefined,
    roleArn: env.AWS_ROLE_ARN || undefined,
    roleSessionName: env.AWS_ROLE_SESSION_NAME || undefined,
    requestHandler: proxyHandler(env),
  };
}

/** Unset unless it is another than AWS's own. */
export function endpointOf(
  { clientConfig, env = {} }: EcsTargetOptions,
  service: AwsService,
): string | undefined {
  if (clientConfig?.endpoint) return clientConfig.endpoint;
  if (env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS === 'true') return undefined;
  return env[`AWS_ENDPOINT_URL_${service}`] || env.AWS_ENDPOINT_URL || undefined;
}

function accessKeyIn(env: Variables): object | undefined {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!accessKeyId || !secretAccessKey) return undefined;
  return { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined };
}
