import { findStanding, type Standing, type TargetEvent, type TargetStatus } from '@hashroll/deploy';
import { HashrollError, withTimeout } from '@hashroll/errors';
import pMap from 'p-map';
import { type FailedService, toError } from '../services/each-service';
import { openWorkspace } from '../services/open-project';
import type { ProjectOptions } from '../services/project-options';
import { type OpenTarget, type TargetOptions, withTargets } from './open-targets';
import { releaseEvents } from './release-context';
import { historyOf } from './repositories';

export type StatusOptions = TargetOptions;

export interface ServiceStatus extends TargetStatus, Omit<Standing, 'gatesSkipped'> {
  readonly name: string;
  readonly target: string;
  /** The image that runs, if all instances agree on one. */
  readonly reference: string | undefined;
  /** What `rollbackServices` would return to, if the service is named. */
  readonly previous: string | undefined;
}

export interface EnvironmentStatus {
  readonly name: string;
  readonly services: readonly (ServiceStatus | FailedService)[];
}

const TIMEOUT_MS = 120_000;

/** What runs now in an environment, and which release put it there. */
export function statusOfServices(options: StatusOptions): Promise<(ServiceStatus | FailedService)[]> {
  const { environment, signal } = options;
  return withTargets(options, async (targets, workspace, { registry }) => {
    const results = await pMap(targets, (one) => readStatus(one, workspace), {
      concurrency: options.concurrency ?? 4,
    });
    const statuses = new Map(results.flatMap((one) => ('error' in one ? [] : [[one.name, one] as const])));
    const history = historyOf(workspace, registry, environment, [...statuses.keys()]);
    const standings = await findStanding({
      environment,
      history,
      statuses,
      signal,
      onEvent: releaseEvents(workspace),
    });
    return results.map((one) => {
      if ('error' in one) return one;
      const { gatesSkipped, ...standing } = standings.get(one.name) ?? {};
      const notes = gatesSkipped
        ? [`it went out with --skip-gates: ${gatesSkipped}`, ...one.notes]
        : one.notes;
      // Its probes pass, or the platform would have said so, but the gates have shown that it doesn't work.
      return { ...one, ...standing, notes, ...(standing.rejectedIn && { healthy: false }) };
    });
  });
}

/** The same for every environment that has targets. One that can't be reached hides no other. */
export async function statusOfEnvironments(options: ProjectOptions): Promise<EnvironmentStatus[]> {
  const { settings, named } = await openWorkspace(options);
  const environments = (settings?.environmentNames ?? []).flatMap((name) => {
    const services =
      settings?.targetNames(name).filter((one) => named.length === 0 || named.includes(one)) ?? [];
    return services.length > 0 ? { name, services } : [];
  });
  if (environments.length === 0) {
    throw new HashrollError(
      'INVALID_ENVIRONMENT',
      `no environment has a target${named.length > 0 ? ` for ${named.join(', ')}` : ''}`,
      {
        hint: 'Add one to hashroll.yaml, under environments.<name>.targets.<service>.',
      },
    );
  }
  return pMap(environments, async ({ name, services }) => ({
    name,
    services: await statusOfServices({ ...options, environment: name, services }).catch((error: unknown) =>
      services.map((service) => ({ name: service, error: toError(error) })),
    ),
  }));
}

export async function readStatus(
  { name, target }: OpenTarget,
  options: Pick<StatusOptions, 'signal' | 'onEvent'>,
): Promise<ServiceStatus | FailedService> {
  try {
    const onEvent = (event: TargetEvent) =>
      event.type === 'warning' && options.onEvent?.({ source: 'deploy', service: name, event });
    const status = await withTimeout(options.signal, TIMEOUT_MS, (signal) =>
      target.status({ signal, onEvent }),
    );
    const [reference, other] = new Set(status.instances.flatMap(({ image }) => image ?? []));
    const previous = status.record?.state === 'rolled-back' ? status.record.earlier : status.record?.previous;
    return { name, target: target.name, reference: other ? undefined : reference, previous, ...status };
  } catch (error) {
    return { name, error: toError(error) };
  }
}
