import type { Notice } from '@hashroll/deploy';
import { type Labels, matches, policiesLost, type Selectors } from '../job/labels';
import type { Autoscaler, HttpRoute, Metadata, Pod, Service } from '../objects';
import { isReady } from '../progress';
import { podsOf, type Snapshot } from '../snapshot';
import type { CopySpec, Traffic } from './manifest';
import { ownSelector } from './selector';
import { isAccepted, sendsTo } from './weights';

export interface NamespaceObjects {
  /** All in the namespace. */
  readonly services: readonly Service[];
  /** The pods that the target's Service selects. */
  readonly selected: readonly Pod[];
  readonly autoscalers: readonly Autoscaler[];
}

const GITOPS = /^(argocd\.argoproj\.io|[a-z]+\.toolkit\.fluxcd\.io)\//;

export const NO_PORT: Notice = unsupported(
  'the pods have no port to send smoke tests to',
  'Set port to its number.',
);

export function unsupported(message: string, hint: string): Notice {
  return { severity: 'error', code: 'STRATEGY_UNSUPPORTED', message, hint };
}

/** Reports selectors that would wrongly match the copy's pods, and NetworkPolicies that would miss them. */
export function* checkLabels(
  { wanted, traffic }: CopySpec,
  labels: Labels,
  selectors: Selectors,
): Generator<Notice> {
  if (matches(wanted.spec.selector, labels))
    yield unsupported(
      "the Deployment's selector would match the pods of a copy too, and an autoscaler would count them",
      'Select its pods by the value of a label.',
    );
  if (selectors.avoided.some((selector) => matches(selector, labels))) {
    const message =
      "a PodDisruptionBudget selects pods whatever their labels' values, so it will count the copy's";
    yield { severity: 'warning', code: 'COPY_BUDGET', message };
  }
  const policies = policiesLost(wanted, labels, selectors, traffic.by !== 'none');
  if (policies.length === 0) return;
  const message = `the NetworkPolicy ${policies.join(', ')} selects the pods by a label that a copy can't have`;
  const hint = 'Give the pod template a label that only the policy selects.';
  // The kubelet's probes pass any policy, so the copy could be ready and still drop every request.
  yield traffic.by === 'none'
    ? { severity: 'warning', code: 'COPY_NETWORK', message, hint }
    : unsupported(message, hint);
}

export function* checkService(
  snapshot: Snapshot,
  { by }: Traffic,
  service: Service,
  { services, selected, autoscalers }: NamespaceObjects,
): Generator<Notice> {
  const { workload, desired } = snapshot;
  const { name } = service.metadata;
  const selectsWorkload = (one: Service) => {
    const matchLabels = ownSelector(one, workload);
    return (
      Object.keys(matchLabels).length > 0 &&
      matches({ matchLabels }, workload.spec.template.metadata?.labels ?? {})
    );
  };
  const selecting = services.filter(selectsWorkload).map(({ metadata }) => metadata.name);
  if (!selecting.includes(name)) {
    const hint = selecting.length > 0 ? `Set service to ${selecting.join(' or ')}.` : 'No Service does.';
    yield unsupported(`the Service ${name} does not select the Deployment's pods`, hint);
    return;
  }
  const others = selecting.filter((other) => other !== name);
  if (others.length > 0) {
    const message = `only the traffic of the Service ${name} moves: through ${others.join(', ')}, the new version arrives as a rolling update at the end`;
    yield { severity: 'warning', code: 'OTHER_SERVICES', message };
  }

  const own = new Set(podsOf(snapshot).map(({ metadata }) => metadata.uid));
  // A pod that was added after the snapshot has the name of one of the workload's ReplicaSets.
  const isOwn = ({ metadata }: Pod) =>
    own.has(metadata.uid) ||
    snapshot.revisions.some(({ object }) => metadata.generateName === `${object.metadata.name}-`);
  const foreign = selected.find((pod) => isReady(pod) && !pod.metadata.deletionTimestamp && !isOwn(pod));
  if (foreign && by !== 'weights') {
    const shared = `the Service ${name} also selects pods that are not the Deployment's, such as ${foreign.metadata.name}`;
    yield by === 'selector'
      ? unsupported(`${shared}, and a switch would cut them off`, 'Give the Deployment a Service of its own.')
      : { severity: 'warning', code: 'SERVICE_SHARED', message: `${shared}, so each share will be smaller` };
  }
  yield* checkReadinessGates(podsOf(snapshot), by);
  if (by !== 'selector') return;

  yield* checkSelfHeal(`the selector of the Service ${name}`, service.metadata);
  for (const { metadata, spec } of autoscalers) {
    const { scaleTargetRef: target, minReplicas = 1 } = spec;
    if (target.kind !== 'Deployment' || target.name !== workload.metadata.name || minReplicas >= desired)
      continue;
    const message = `while the Deployment has no traffic, the autoscaler ${metadata.name} may shrink it from ${desired} pods to ${minReplicas}, which then get all of it back`;
    const hint =
      "Have keep and the rollout fit in the autoscaler's scale-down window (5 minutes by default), or use a canary.";
    yield { severity: 'warning', code: 'AUTOSCALER_IDLE', message, hint };
  }
}

export function* checkRoute(traffic: Traffic, route: HttpRoute | undefined, copy: string): Generator<Notice> {
  if (traffic.by !== 'weights') return;
  const subject = `the HTTPRoute ${traffic.httpRoute}`;
  const hint = 'Check httpRoute, or remove it to take the share from replica counts.';
  if (!route) yield unsupported(`${subject} does not exist`, hint);
  else if (!sendsTo(route, traffic.service) && !sendsTo(route, copy))
    yield unsupported(`${subject} sends nothing to the Service ${traffic.service}`, hint);
  else if (!isAccepted(route, false))
    yield unsupported(`no gateway has accepted ${subject}, so its weights would move no traffic`, hint);
  else yield* checkSelfHeal(`the weights of ${subject}`, route.metadata);
}

/** A readiness gate is the mark of a balancer that registers each pod, such as AWS's with IP targets or GKE's. */
export function* checkReadinessGates(pods: readonly Pod[], by: Traffic['by']): Generator<Notice> {
  const [gate] = pods.flatMap(({ spec }) => spec.readinessGates ?? []);
  if (!gate || by === 'weights') return;
  const risk =
    by === 'selector'
      ? 'a switch may drop requests until it has registered the other pods'
      : 'it may send the canary nothing, and a gate on its traffic would then judge only the old version';
  const message = `the pods have the readiness gate ${gate.conditionType}. If that is a load balancer's, ${risk}`;
  const hint = 'Behind such a balancer, use a rolling update with smoke tests.';
  yield { severity: 'warning', code: 'POD_BALANCER', message, hint };
}

function* checkSelfHeal(field: string, { labels, annotations }: Metadata): Generator<Notice> {
  if (!Object.keys({ ...labels, ...annotations }).some((key) => GITOPS.test(key))) return;
  const message = `a GitOps tool tracks ${field}. If it undoes hashroll's change, the traffic returns to the old version and the rollout fails`;
  const hint = 'Have it ignore that field, or use a canary without httpRoute.';
  yield { severity: 'warning', code: 'GITOPS_TRACKED', message, hint };
}
