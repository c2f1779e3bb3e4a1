import type { Registry } from '@hashroll/registry';
import type { ReuseEvent } from '@hashroll/reuse';
import type { Project } from '../services/open-project';
import { warnOfWeakFingerprints } from '../signing/weak-fingerprints';
import { type Connection, connect } from '../wiring/connection';
import { type EnvironmentOptions, type Placement, place, placeParent, recordsRepository } from './placement';

/** How to reach one service's images: the options that the calls of the reuse package have in common. */
export interface ImageAccess extends Placement {
  readonly service: string;
  readonly registry: Registry;
  readonly records: string | undefined;
  readonly label: string | undefined;
  readonly storeInputs: boolean | undefined;
  readonly scanLimit: number | undefined;
  readonly signal: AbortSignal | undefined;
  readonly environments: readonly string[] | undefined;
  findRejection(environment: string, digest: string): Promise<string | undefined>;
  onEvent(event: ReuseEvent): void;
}

/** The images of the chosen services, in one environment. */
export interface Images {
  readonly connection: Connection;
  accessTo(service: string): ImageAccess;
}

/** Checks each service's place in the environment, and keeps a registry client open while `use` runs. */
export async function withImages<T>(
  project: Project,
  { environment, requireExisting }: EnvironmentOptions,
  use: (images: Images) => Promise<T>,
): Promise<T> {
  const { services, settings, signal } = project;
  const placements = new Map(
    services.map((service) => [service.name, place(project, service, { environment, requireExisting })]),
  );
  if (environment && settings?.trust(environment)) warnOfWeakFingerprints(project);
  const { label, storeInputs, scanLimit } = settings?.reuse() ?? {};
  const repositories = [...placements.values()].flatMap(({ repository, promoteTo }) => [
    repository,
    promoteTo,
  ]);
  const records = recordsRepository(project);
  const connection = connect(
    project,
    [...services, ...project.ancestors],
    records ? [...repositories, records] : repositories,
  );
  const { registry } = connection;

  function accessTo(service: string): ImageAccess {
    const ancestor = project.ancestors.find(({ name }) => name === service);
    const placement = ancestor
      ? placeParent(project, ancestor, { environment, requireExisting })
      : placements.get(service);
    if (!placement) throw new Error(`${service} is not one of the chosen services`);
    const onEvent = (event: ReuseEvent) => project.onEvent?.({ source: 'service', service, event });
    // Loaded late, since only a refusal needs the history.
    const findRejection = async (environment: string, image: string) =>
      (await import('../release/find-rejection')).rejectionOf(project, registry, {
        environment,
        service,
        image,
      });
    const forRefusal = { environments: settings?.environmentNames, findRejection };
    return {
      ...placement,
      ...forRefusal,
      service,
      registry,
      records,
      label,
      storeInputs,
      scanLimit,
      signal,
      onEvent,
    };
  }

  try {
    return await use({ connection, accessTo });
  } finally {
    await registry.close();
  }
}
