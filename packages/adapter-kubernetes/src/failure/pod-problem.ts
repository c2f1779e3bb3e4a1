import { statusesOf } from '../containers';
import type { ClusterEvent, Container, ContainerStatus, Pod } from '../objects';
import { containersOf } from '../template';

/** Why something is not healthy yet. */
export interface Problem {
  readonly kind: 'image' | 'config' | 'crash' | 'unschedulable' | 'readiness' | 'creation' | 'starting';
  /** `fatal` never resolves by itself, `broken` seldom does, and `slow` is also how a normal start looks. */
  readonly severity: 'fatal' | 'broken' | 'slow';
  readonly message: string;
  readonly hint?: string;
  /** How long the pod's own probes say that a start may take. */
  readonly allowanceMs?: number;
}

type Probe = NonNullable<Container['readinessProbe']>;

const RANK = ['fatal', 'broken', 'slow'];
const NOT_FOUND = /not found|notfound|manifest unknown|name unknown/i;
const SLOW_START = 'If it only needs longer, raise startGrace and progressDeadlineSeconds.';

export function worstOf<T extends Problem>(problems: readonly T[]): T | undefined {
  const rank = ({ severity, kind }: Problem) => RANK.indexOf(severity) + (kind === 'starting' ? 1 : 0);
  return problems.toSorted((a, b) => rank(a) - rank(b))[0];
}

/** For a pod that is not healthy. Its events, oldest first, add what its status doesn't say. */
export function problemOf(pod: Pod, events: readonly ClusterEvent[]): Problem {
  const subject = `pod ${pod.metadata.name}`;
  const unmet = pod.status?.conditions?.filter(({ status }) => status === 'False') ?? [];
  const unscheduled = unmet.find(({ type }) => type === 'PodScheduled');
  if (unscheduled) {
    const message = `${subject} is unschedulable: ${unscheduled.message ?? unscheduled.reason}`;
    return { kind: 'unschedulable', severity: 'slow', message, hint: `Make room for it. ${SLOW_START}` };
  }

  const ofContainers = statusesOf(pod).flatMap((status) => containerProblem(pod, status, events) ?? []);
  const worst = worstOf(ofContainers);
  if (worst) return worst;

  // Any later event, such as a pull, shows that the mount has worked since.
  const last = events.findLast(({ reason }) => reason !== 'MissingClusterDNS' && reason !== 'Scheduled');
  if (last?.reason === 'FailedMount' && NOT_FOUND.test(last.message ?? '')) {
    return { kind: 'config', severity: 'broken', message: `${subject} can't start: ${last.message}` };
  }
  // Of the normal events, only a pull explains a wait. The others report a step that has succeeded.
  const pull = last?.reason === 'Pulling' ? last.message : undefined;
  const detail = (last?.type === 'Warning' && last.message) || unmet.at(0)?.message || pull;
  const message = `${subject} is not ready${detail ? `: ${detail}` : ''}`;
  return { kind: 'starting', severity: 'slow', message, hint: SLOW_START };
}

function containerProblem(
  pod: Pod,
  status: ContainerStatus,
  all: readonly ClusterEvent[],
): Problem | undefined {
  const container = containersOf(pod).find(({ name }) => name === status.name);
  const isInit = pod.spec.initContainers?.includes(container as Container) ?? false;
  const runsOnce = isInit && container?.restartPolicy !== 'Always';
  if (!container || (runsOnce && status.state?.terminated?.exitCode === 0)) return undefined;

  const subject = `${isInit ? 'init container' : 'container'} ${status.name} of pod ${pod.metadata.name}`;
  const events = all.filter(({ involvedObject }) => involvedObject.fieldPath?.endsWith(`{${status.name}}`));
  const said = (pattern: RegExp) =>
    events.findLast(({ message }) => pattern.test(message ?? ''))?.message?.trim();
  const { reason = '', message: detail = reason } = status.state?.waiting ?? {};

  if (/^(InvalidImageName|ErrImageNeverPull)$/.test(reason)) {
    return { kind: 'image', severity: 'fatal', message: `${subject} can't get its image: ${detail}` };
  }
  if (/^(ErrImagePull|ImagePullBackOff|RegistryUnavailable)$/.test(reason)) {
    const cause = (reason === 'ImagePullBackOff' && said(/^Failed to pull/)) || detail;
    const missing = NOT_FOUND.test(cause);
    return {
      kind: 'image',
      severity: missing ? 'broken' : 'slow',
      message: `${subject} can't pull its image${missing ? ', which is missing' : ''}: ${cause}`,
      hint: "Check that the cluster's nodes can reach that registry, and the pod's imagePullSecrets.",
    };
  }
  if (/^(CreateContainerConfigError|CreateContainerError|RunContainerError)$/.test(reason)) {
    const severity = /failed to sync .* cache/.test(detail) ? 'slow' : 'broken';
    return { kind: 'config', severity, message: `${subject} can't start: ${detail}` };
  }

  const running = status.state?.running !== undefined;
  const probe = status.started === false ? container.startupProbe : container.readinessProbe;
  if (running && !status.ready && probe) {
    const which = probe === container.startupProbe ? 'startup' : 'readiness';
    const failure = said(new RegExp(`^${which} probe`, 'i'))?.replace(/^\w+ probe \w+:\s*/, '');
    return {
      kind: 'readiness',
      severity: 'slow',
      message: `${subject} has not passed its ${which} probe (${describeProbe(probe)})${failure ? `: ${failure}` : ''}`,
      hint: SLOW_START,
      allowanceMs: allowanceOf(container),
    };
  }
  const exit = describeExit(container, status);
  if (!exit) return undefined;
  const killer = said(/^(Liveness|Startup) probe/);
  const message = `${subject} ${exit}${killer ? `; ${killer}` : ''}`;
  return { kind: 'crash', severity: running ? 'slow' : 'broken', message };
}

/** How a container last ended, if it ever has. */
export function describeExit(container: Container | undefined, status: ContainerStatus): string | undefined {
  const { state, lastState, restartCount } = status;
  const end = state?.terminated ?? lastState?.terminated;
  if (!end) return undefined;
  const restarts = `${restartCount} restart${restartCount === 1 ? '' : 's'}`;
  if (end.reason === 'OOMKilled') {
    const limit = container?.resources?.limits?.memory;
    return `ran out of memory (OOMKilled, ${limit ? `limit ${limit}` : 'no limit'}, ${restarts})`;
  }
  const loop = restartCount > 1 || state?.waiting?.reason === 'CrashLoopBackOff';
  const detail = end.reason === 'StartError' ? `: ${end.message}` : '';
  return `${loop ? 'is in a crash loop' : 'crashed'} (exit code ${end.exitCode}, ${restarts})${detail}`;
}

function describeProbe({ httpGet, tcpSocket, grpc, exec }: Probe): string {
  if (httpGet) return `GET ${httpGet.path} on port ${httpGet.port}`;
  if (tcpSocket) return `TCP port ${tcpSocket.port}`;
  return grpc ? `gRPC port ${grpc.port}` : `running ${exec?.command?.[0]}`;
}

function allowanceOf({ startupProbe: startup, readinessProbe: readiness }: Container): number {
  const tries = (startup?.failureThreshold ?? 0) * (startup?.periodSeconds ?? 0);
  return ((startup?.initialDelaySeconds ?? 0) + tries + (readiness?.initialDelaySeconds ?? 0)) * 1000;
}
