import { isDeepStrictEqual } from 'node:util';
import type { Deployment, DeploymentConfiguration, Service, UpdateServiceRequest } from '@aws-sdk/client-ecs';
import type { Call, Notice, Version } from '@hashroll/deploy';
import { HashrollError } from '@hashroll/errors';
import type { Aws } from './aws';
import type { EcsTargetOptions } from './options';
import { shortName } from './revisions';

export async function readService(aws: Aws, call: Call): Promise<Service> {
  const { cluster, service: name } = aws.options;
  const answer = await aws.send('DescribeServices', { cluster, services: [name], include: ['TAGS'] }, call);
  const service = answer.services?.[0];
  if (service?.status === 'ACTIVE') return service;
  const problem = service
    ? `service ${name} is ${service.status}`
    : `cluster ${cluster} has no service ${name}`;
  throw new HashrollError('INVALID_TARGET', `the ECS ${problem}`, {
    hint: 'Check the names, and the AWS account and region. hashroll does not create services.',
  });
}

export function primaryOf({ deployments }: Service): Deployment | undefined {
  return deployments?.find(({ status }) => status === 'PRIMARY');
}

export function runs(deployment: Deployment | undefined, version: Version): boolean {
  return shortName(deployment?.taskDefinition) === version.id;
}

/** Why UpdateService can't change this service's task definition, if it can't. */
export function unsupported({ deploymentController, resourceManagementType }: Service): Notice | undefined {
  const { type = 'ECS' } = deploymentController ?? {};
  if (resourceManagementType === 'ECS') {
    return {
      severity: 'error',
      code: 'EXPRESS_MODE',
      message: 'It is an Express Mode service, whose task definition ECS manages itself.',
      hint: 'Deploy with aws ecs update-express-gateway-service, and record the result: hashroll approve --env ENV',
    };
  }
  if (type === 'ECS') return undefined;
  return {
    severity: 'error',
    code: 'FOREIGN_CONTROLLER',
    message: `Its deployment controller is ${type}, under which UpdateService cannot change the task definition.`,
    hint: 'Move it to the ECS controller, which has blue/green, linear and canary strategies. Or deploy with that controller, and record the result: hashroll approve --env ENV',
  };
}

/** Blue/green, linear and canary start a full second set of tasks, and move the traffic themselves. */
export function shiftsTraffic({ deploymentConfiguration }: Service): boolean {
  return (deploymentConfiguration?.strategy ?? 'ROLLING') !== 'ROLLING';
}

/** How many tasks of other deployments are still up. */
export function otherTasks({ deployments = [] }: Service, own: Deployment): number {
  return deployments
    .filter(({ id }) => id !== own.id)
    .reduce((sum, { runningCount = 0, pendingCount = 0 }) => sum + runningCount + pendingCount, 0);
}

/** The service's settings with those that the options name, unless that changes nothing. */
export function changedSettings(
  service: Service,
  options: EcsTargetOptions,
): DeploymentConfiguration | undefined {
  const { minimumHealthyPercent, maximumPercent, circuitBreaker } = options;
  const live = service.deploymentConfiguration ?? {};
  const breaker = live.deploymentCircuitBreaker;
  const wanted = {
    ...live,
    ...(minimumHealthyPercent !== undefined && { minimumHealthyPercent }),
    ...(maximumPercent !== undefined && { maximumPercent }),
    ...((circuitBreaker?.enable ?? circuitBreaker?.rollback) !== undefined && {
      deploymentCircuitBreaker: {
        ...breaker,
        enable: circuitBreaker?.enable ?? breaker?.enable ?? false,
        rollback: circuitBreaker?.rollback ?? breaker?.rollback ?? false,
      },
    }),
  };
  return isDeepStrictEqual(wanted, live) ? undefined : wanted;
}

/**
 * Returns the revision's deployment, new or existing. It never sends a desired count, which may be an
 * autoscaler's.
 */
export async function updateService(
  aws: Aws,
  change: Pick<UpdateServiceRequest, 'taskDefinition' | 'deploymentConfiguration' | 'forceNewDeployment'>,
  call: Call,
): Promise<Deployment> {
  const { cluster, service } = aws.options;
  const answer = await aws.send('UpdateService', { cluster, service, ...change }, call);
  const primary = answer.service && primaryOf(answer.service);
  if (primary && primary.taskDefinition === change.taskDefinition) return primary;
  const message = `ECS accepted ${change.taskDefinition}, but names no deployment of it`;
  throw new HashrollError('ROLLOUT_FAILED', message);
}

export function superseded({ id, taskDefinition }: Deployment): HashrollError {
  return new HashrollError('SUPERSEDED', `the deployment ${id} of ${shortName(taskDefinition)} took over`);
}

export function describeDeployments(service: Service): string {
  const parts = (service.deployments ?? []).map(
    ({ taskDefinition, runningCount, rolloutState, status }) =>
      `${runningCount} of ${shortName(taskDefinition)} (${[status, rolloutState].filter(Boolean).join(', ')})`,
  );
  const moving = primaryOf(service)?.rolloutState === 'IN_PROGRESS' ? ', and ECS carries on' : '';
  return `the service wants ${service.desiredCount} tasks and runs ${parts.join(' and ')}${moving}`;
}
