import { statusesOf } from './containers';
import type { ContainerStatus, Pod } from './objects';
import type { Snapshot } from './snapshot';

/** A container in a crash loop can be ready for a moment after each restart. */
const AFTER_RESTART_MS = 10_000;
/** With no probe, Kubernetes calls a pod ready as soon as it starts, even if it is about to crash. */
const UNPROBED_MS = 5_000;
const QUICK_START_MS = 5_000;
/** A Service refuses connections until each node has heard of its first ready pod, and no object says when that is. */
export const ROUTING_MS = 5_000;

export function isReady(pod: Pod): boolean {
  return pod.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}

export function isHealthy(pod: Pod, now: number): boolean {
  const probed = pod.spec.containers.some(
    ({ readinessProbe, startupProbe }) => readinessProbe ?? startupProbe,
  );
  const isSteady = ({ restartCount, state }: ContainerStatus) => {
    const neededMs = restartCount > 0 ? AFTER_RESTART_MS : probed ? 0 : UNPROBED_MS;
    return !neededMs || !state?.running || now - Date.parse(state.running.startedAt ?? '') >= neededMs;
  };
  return isReady(pod) && statusesOf(pod).every(isSteady);
}

export function isComplete(snapshot: Snapshot): boolean {
  return snapshot.observed && isFullyAvailable(snapshot);
}

/**
 * Whether all pods are of the current template, and available. The controller's counts and the pods
 * themselves must agree, since either can be behind. The generation is left out, as each write of the record
 * raises it without changing a pod.
 */
export function isFullyAvailable(snapshot: Snapshot): boolean {
  const { workload, current, desired, newPods, oldPods, now } = snapshot;
  const { status } = workload;
  const counts =
    workload.kind === 'DaemonSet'
      ? [status.updatedNumberScheduled, status.numberAvailable]
      : [status.replicas, status.updatedReplicas, status.availableReplicas];
  return (
    current !== undefined &&
    counts.every((count = 0) => count === desired) &&
    oldPods.length === 0 &&
    newPods.filter((pod) => isHealthy(pod, now)).length >= desired
  );
}

/** Whether the last pods were made just now, so that the rollout may end at any moment. Slow ones soon stop counting. */
export function isAboutToEnd({ desired, newPods, now }: Snapshot): boolean {
  const isYoung = ({ metadata }: Pod) => now - Date.parse(metadata.creationTimestamp ?? '') < QUICK_START_MS;
  return newPods.length >= desired && newPods.some(isYoung);
}

/** Whether the pods that the controller has started so far are all available, and requests can reach a pod. */
export function hasFirstBatch(snapshot: Snapshot): boolean {
  const { workload, current, desired, newPods, oldPods, now } = snapshot;
  const readyFor = (pod: Pod) =>
    now - Date.parse(pod.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? '');
  const routed = [...oldPods, ...newPods].some((pod) => isReady(pod) && readyFor(pod) >= ROUTING_MS);
  if (!routed && desired > 0) return false;
  if (isComplete(snapshot)) return true;
  const replicaSet = current?.object;
  const healthy = newPods.filter((pod) => isHealthy(pod, now));
  if (replicaSet?.spec) {
    const size = Math.max(replicaSet.spec.replicas ?? 0, 1);
    // While paused, wait only for the scheduled pods. The rest may need the room of old pods, as under a
    // quota.
    const wanted = workload.spec.paused ? Math.min(size, Math.max(newPods.filter(isScheduled).length, 1)) : 1;
    return Math.min(healthy.length, replicaSet.status?.availableReplicas ?? 0) >= wanted;
  }
  return healthy.some((pod) => readyFor(pod) >= (workload.spec.minReadySeconds ?? 0) * 1000);
}

export function isScheduled(pod: Pod): boolean {
  return pod.spec.nodeName !== undefined;
}

export function readyPods({ oldPods, newPods }: Snapshot): Pod[] {
  return [...oldPods, ...newPods].filter(isReady);
}

export function describeTerminating({ terminating }: Snapshot): string | undefined {
  if (terminating.length === 0) return undefined;
  const names = terminating.slice(0, 5).map(({ metadata }) => metadata.name);
  const until = terminating
    .map(({ metadata }) => metadata.deletionTimestamp)
    .sort()
    .at(-1);
  const pods = terminating.length === 1 ? '1 pod is' : `${terminating.length} pods are`;
  return `${pods} still terminating, until ${until} at most: ${names.join(', ')}${terminating.length > 5 ? ', …' : ''}`;
}

export function describeState({ newPods, oldPods, desired }: Snapshot): string {
  const [fresh, old] = [newPods, oldPods].map((pods) => pods.filter(isReady).length);
  return `ready pods: ${fresh} of the current template and ${old} of earlier ones, with ${desired} wanted`;
}
