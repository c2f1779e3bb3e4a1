import { parseImage, rollbackRelease } from '@hashroll/deploy';
import { HashrollError, messageOf, withTimeout } from '@hashroll/errors';
import type { Registry } from '@hashroll/registry';
import { readApproval } from '@hashroll/reuse';
import pMap from 'p-map';
import type { FailedService } from '../services/each-service';
import { withoutIgnoredNotices } from '../services/ignored-warnings';
import type { Workspace } from '../services/open-project';
import { readOrigin } from '../services/origin';
import { trustedReturnCheck } from '../signing/trusted-return';
import { openVia } from '../wiring/open-via';
import type { DeployedService } from './deployed-service';
import { type TargetOptions, withTargets } from './open-targets';
import { dependenciesOf, releaseContext } from './release-context';
import { historyOf, repositoryIn } from './repositories';
import { withUndoneApprovals } from './undone-approvals';

export interface RollbackServicesOptions extends TargetOptions {
  /** The id of a release. Each service returns to what it ran after that one. */
  readonly to?: string | undefined;
  /** Also withdraws the approval of each image that it undoes. */
  readonly revoke?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
}

const LOOKUP_MS = 10_000;

/**
 * Undoes the latest release, or with `services`, the latest rollout of each. It needs no sources, and one failure
 * stops no other.
 */
export function rollbackServices(
  options: RollbackServicesOptions,
): Promise<(DeployedService | FailedService)[]> {
  const { environment, to, revoke, dryRun } = options;
  return withTargets(options, async (targets, workspace, { registry }) => {
    const names = targets.map(({ name }) => name);
    const dependencies = dependenciesOf(workspace, environment, names, options.targets);
    const { release, services } = await rollbackRelease({
      ...releaseContext(workspace, environment),
      services: targets.map(({ name, target, config }) => ({
        name,
        target,
        dependsOn: dependencies.get(name),
        timeoutMs: config.timeout,
        checkImage(image, source) {
          const checkTrusted = trustedReturnCheck(workspace, registry, { environment, name });
          if (checkTrusted && !source?.isOnRecord) return checkTrusted(image);
          return checkImage(workspace, registry, { environment, name, image });
        },
      })),
      via: await openVia(workspace, environment),
      each: workspace.named.length > 0,
      to,
      history: historyOf(workspace, registry, environment, names),
      origin: await readOrigin(workspace.root, workspace.env),
      dryRun,
    });
    const scope = { workspace, registry, environment, revoke, dryRun };
    const finish = async (result: DeployedService | FailedService) => {
      if (!('outcome' in result)) return result;
      const shown = withoutIgnoredNotices(result, { settings: workspace.settings, service: result.name });
      return withUndoneApprovals({ ...shown, release: release?.id }, scope);
    };
    // One at a time, since services may share the approval that is withdrawn.
    return pMap(services, finish, { concurrency: revoke ? 1 : Number.POSITIVE_INFINITY });
  });
}

/**
 * The image met the environment's policy when it was released, so its approval is not checked again. But it
 * must still exist. Under `from` it must also be in the environment's repository, as every released image is.
 */
async function checkImage(
  workspace: Workspace,
  registry: Registry,
  { environment, name, image }: { environment: string; name: string; image: string },
): Promise<HashrollError | undefined> {
  const { settings, signal } = workspace;
  const { repository, digest } = parseImage(image);
  const from = settings?.environment(environment).from;
  const own = repositoryIn(workspace, environment, name);
  const hint = `Choose another release: hashroll history --env ${environment}`;
  if (!digest || !repository)
    return new HashrollError('REFUSED_NO_IMAGE', `the digest of ${image} is not on record`, { hint });
  if (from && repository !== own && !settings?.repositories(name).includes(repository))
    return new HashrollError(
      'REFUSED_NOT_APPROVED',
      `${image} is in no repository of ${name}, so it did not come from ${from}`,
      { hint },
    );

  const warn = (code: string, message: string) =>
    workspace.onEvent?.({ source: 'deploy', service: name, event: { type: 'warning', code, message } });
  return withTimeout(signal, LOOKUP_MS, async (signal) => {
    if (!(await registry.resolve(repository, digest, { signal })))
      return new HashrollError('REFUSED_NO_IMAGE', `${image} is no longer in the registry`, {
        hint: `hashroll prune or a retention rule has probably removed it. ${hint}`,
      });
    const source = from && repositoryIn(workspace, from, name);
    const approval =
      source &&
      (await readApproval({
        registry,
        repository: source,
        environment: from,
        digest,
        label: settings?.reuse().label,
        signal,
      }));
    if (approval && approval.state === 'withdrawn')
      warn('APPROVAL_WITHDRAWN', `the approval of ${image} in ${from} has been withdrawn since its release`);
    return undefined;
  }).catch((error: unknown) => {
    signal?.throwIfAborted();
    // The platform may have the image, or reach the registry, though this runner can't.
    warn('NOT_OBSERVED', `whether ${image} still exists is unknown: ${messageOf(error)}`);
    return undefined;
  });
}
