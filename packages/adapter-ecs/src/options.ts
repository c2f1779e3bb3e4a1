import type { CloudWatchLogsClient } from '@aws-sdk/client-cloudwatch-logs';
import type { ECSClient, ECSClientConfig } from '@aws-sdk/client-ecs';
import type { Registry } from '@hashroll/registry';

export interface EcsTargetOptions {
  /** A name or an ARN. */
  readonly cluster: string;
  /** A name or an ARN. */
  readonly service: string;
  /**
   * Needed if the task has several containers. A name changes that one and those that run the same image.
   * A list changes exactly those in it.
   */
  readonly container?: string | readonly string[] | undefined;

  /** These three are written to the service with a rollout. What is left out keeps its value. */
  readonly minimumHealthyPercent?: number | undefined;
  readonly maximumPercent?: number | undefined;
  readonly circuitBreaker?:
    | { readonly enable?: boolean | undefined; readonly rollback?: boolean | undefined }
    | undefined;
  /** Accepts settings that let ECS stop every task before a new one is healthy. */
  readonly allowDowntime?: boolean | undefined;

  /** Answers the service's pause hooks: CONTINUE once the hold before has passed, and ROLLBACK on a failure. */
  readonly answerPauseHooks?: boolean | undefined;
  /** The container port for smoke tests and gates. By default the load balancer's, or else the container's first. */
  readonly port?: number | undefined;

  /** Overrules the SDK's usual settings, for ECS, EC2 and CloudWatch Logs. */
  readonly clientConfig?: Pick<ECSClientConfig, 'region' | 'profile' | 'credentials' | 'maxAttempts'> & {
    readonly endpoint?: string;
  };
  /** Used instead of `clientConfig`. Logs are then read only through `logsClient`. */
  readonly client?: Pick<ECSClient, 'send'> | undefined;
  readonly logsClient?: Pick<CloudWatchLogsClient, 'send'> | undefined;
  /**
   * Usually `process.env`: for the proxy variables, and AWS's for the region, the endpoint and the credentials.
   * The SDK takes from `process.env` what this lacks.
   */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Where to check that the previous image can still be pulled. */
  readonly registry?: Pick<Registry, 'resolve'> | undefined;
  /** 3 s by default. */
  readonly pollIntervalMs?: number | undefined;
}
