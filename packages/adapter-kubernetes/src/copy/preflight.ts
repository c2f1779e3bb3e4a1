import { type Notice, type StrategyRequest, sameImage } from '@hashroll/deploy';
import type { Strategy, StrategyPlan } from '@hashroll/rollout';
import { hasStatus, isRejection } from '../connection/api';
import { runningImage } from '../containers';
import type { WorkloadProposal } from '../observation';
import type { KubernetesOptions } from '../options';
import { portOf } from '../ports';
import { readyPods } from '../progress';
import { checkRights } from '../rights';
import type { WorkloadClient } from '../workload-client';
import { type CopySpec, deploymentFor, labelsFor } from './manifest';
import { copyName, idOf, isCopyId } from './names';
import {
  checkLabels,
  checkRoute,
  checkService,
  type NamespaceObjects,
  NO_PORT,
  unsupported,
} from './obstacles';
import { planFor, specFor } from './plan';
import { FOR_PORT_FORWARD, rightsToMake, rightsToRemove } from './rights';
import { ownSelector, switchTo } from './selector';
import { describeCopy, isAllThatServes, isBeingPromoted, needsCleanUp } from './state';
import { routeOperations, withShare } from './weights';

const ROLLING: Strategy = { kind: 'rolling' };

/**
 * The preflight for smoke tests, a canary and blue-green, which all need a copy. It also checks for a
 * leftover one.
 */
export async function checkCopy(
  client: WorkloadClient,
  options: KubernetesOptions,
  proposal: WorkloadProposal,
  request: StrategyRequest | undefined,
  signal: AbortSignal,
): Promise<{ strategy?: StrategyPlan; notices: Notice[] }> {
  const { image, observation, assessment } = proposal;
  const { strategy: asked = ROLLING, smoke = false } = request ?? {};
  const notices = await checkLeftover(client, proposal, smoke, signal);
  if (assessment.state !== 'differs' || (asked.kind === 'rolling' && !smoke)) return { notices };
  const impossible = whyImpossible(proposal, options, asked);
  if (impossible) return { notices: [...notices, impossible] };

  const skipReason = asked.kind === 'rolling' ? undefined : whySkipStrategy(proposal);
  if (skipReason) {
    const message = `${skipReason}, so this is a rolling update and not ${asked.kind === 'canary' ? 'a canary' : 'blue-green'}`;
    notices.push({ severity: 'warning', code: 'STRATEGY_SKIPPED', message });
  }
  const strategy = skipReason ? ROLLING : asked;
  const spec = specFor(observation, options, { image, run: 'preflight', kind: strategy.kind });
  const plan = planFor(strategy, Math.max(observation.snapshot.desired, 1), spec.traffic);
  const previews = smoke && !observation.idle;
  if (previews || plan.steps.length > 0) {
    const rights = [
      ...rightsToMake(copyName(client.name), spec.traffic),
      ...(previews ? FOR_PORT_FORWARD : []),
    ];
    const denied = await checkRights(client, rights, signal);
    notices.push(
      ...(denied ? [denied] : await checkCluster(client, options, proposal, spec, previews, signal)),
    );
  }
  return { strategy: plan, notices };
}

async function checkLeftover(
  client: WorkloadClient,
  { image, observation: { snapshot, copyState, containers } }: WorkloadProposal,
  smoke: boolean,
  signal: AbortSignal,
): Promise<Notice[]> {
  if (!needsCleanUp(copyState)) return [];
  const denied = await checkRights(client, rightsToRemove(copyName(client.name), copyState.traffic), signal);
  const message = `left by an earlier run: ${describeCopy(copyState)}`;
  const notices: Notice[] = [
    { severity: 'warning', code: 'COPY_LEFT', message },
    ...(denied ? [denied] : []),
  ];
  if (
    smoke &&
    isAllThatServes(snapshot, copyState) &&
    !isBeingPromoted(snapshot, copyState, containers, image)
  )
    notices.push(
      unsupported(
        "the earlier run's copy is all that serves, so it can't make way for one to run smoke tests on",
        'Deploy with --skip-gates, or roll back first.',
      ),
    );
  return notices;
}

function whyImpossible(
  { observation }: WorkloadProposal,
  { service }: KubernetesOptions,
  strategy: Strategy,
): Notice | undefined {
  const { kind, spec } = observation.snapshot.workload;
  const remove = 'Remove strategy and smoke, and judge the rolling update with gates.';
  if (kind === 'StatefulSet')
    return unsupported(
      "a copy of a StatefulSet's pod would have neither its identity nor its volumes",
      remove,
    );
  if (kind === 'DaemonSet')
    return unsupported("a copy of a DaemonSet's pod would be a second one on its node", remove);
  if (spec.strategy?.type === 'Recreate')
    return unsupported('Recreate forbids two versions to run at once, as they would with a copy', remove);
  if (strategy.kind !== 'rolling' && service === undefined)
    return unsupported(
      `the ${strategy.kind} strategy moves the traffic of a Service, and the target names none`,
      'Set service, beside deployment.',
    );
  return undefined;
}

/** Why a canary or blue-green is pointless, if it is: there is no old version whose traffic it would protect. */
function whySkipStrategy({ image, observation, assessment }: WorkloadProposal): string | undefined {
  const { snapshot, containers, idle } = observation;
  if (idle) return 'it is to run no pods';
  if (assessment.isSet) return 'the Deployment has this image already';
  const isOld = readyPods(snapshot).some((pod) =>
    containers.some((name) => !sameImage(runningImage(pod, name), image)),
  );
  return isOld ? undefined : 'no pod of another version is ready';
}

async function checkCluster(
  client: WorkloadClient,
  options: KubernetesOptions,
  { observation: { snapshot, containers } }: WorkloadProposal,
  spec: CopySpec,
  previews: boolean,
  signal: AbortSignal,
): Promise<Notice[]> {
  const { traffic, wanted } = spec;
  const name = copyName(client.name);
  const [services, selectors, namesake, route] = await Promise.all([
    client.services.list({}, signal),
    client.jobs.selectors(signal),
    client.deployments.find(name, signal),
    traffic.by === 'weights' ? client.routes.find(traffic.httpRoute, signal) : undefined,
  ]);
  const service = services.find(({ metadata }) => metadata.name === options.service);
  if (options.service !== undefined && !service)
    return [unsupported(`the Service ${options.service} does not exist`, 'Check service in the target.')];
  const namesakes = [
    namesake,
    ...services.filter((one) => traffic.by === 'weights' && one.metadata.name === name),
  ];
  if (namesakes.some((one) => one && !isCopyId(idOf(one), client.name)))
    return [
      unsupported(`the copy's name, ${name}, is taken by an object that is not hashroll's`, 'Rename that.'),
    ];

  const selector = service && ownSelector(service, wanted);
  const labels = labelsFor(spec, selectors, traffic.by === 'selector' ? selector : undefined);
  const notices = [...checkLabels(spec, labels, selectors)];
  if (previews && portOf(wanted.spec.template, service, { containers, port: options.port }) === undefined)
    notices.push(NO_PORT);
  if (service && selector && traffic.by !== 'none') {
    const surroundings: NamespaceObjects = {
      services,
      selected: Object.keys(selector).length > 0 ? await client.pods.list(selector, signal) : [],
      autoscalers: traffic.by === 'selector' ? await client.autoscalers.list({}, signal) : [],
    };
    notices.push(
      ...checkService(snapshot, traffic, service, surroundings),
      ...checkRoute(traffic, route, name),
    );
  }
  if (notices.some(({ severity }) => severity === 'error')) return notices;

  try {
    await client.deployments.create(deploymentFor(spec, labels, 1), signal, true).catch((error: unknown) => {
      // That is the copy which an earlier run left.
      if (!hasStatus(error, 409)) throw error;
    });
    if (service && traffic.by === 'selector')
      await client.services.patch(service, switchTo(service, labels), signal, true);
    if (route && traffic.by === 'weights') {
      const weighted = withShare(route, { service: traffic.service, copy: name }, 0.5);
      await client.routes.patch(route, routeOperations(route, weighted), signal, true);
    }
    return notices;
  } catch (error) {
    if (!isRejection(error)) throw error;
    const message = `the API server would refuse the copy or its traffic: ${error.message}`;
    return [...notices, { severity: 'error', code: 'DRY_RUN_REFUSED', message }];
  }
}
