import type { Notice, StrategyRequest } from '@hashroll/deploy';
import type { StrategyPlan } from '@hashroll/rollout';
import { NO_PORT, unsupported } from './copy/obstacles';
import { planFor } from './copy/plan';
import { FOR_PORT_FORWARD } from './copy/rights';
import type { WorkloadProposal } from './observation';
import type { KubernetesOptions } from './options';
import { portOf } from './ports';
import { checkRights } from './rights';
import type { WorkloadClient } from './workload-client';

const ON_A_SERVING_POD: Notice = {
  severity: 'info',
  code: 'SMOKE_IN_TRAFFIC',
  message: 'with --watch, the smoke tests run on a new pod that serves already',
};

/** Another tool's rollout has no copy. So it can't have a strategy, and its smoke tests use one of its own pods. */
export async function checkWatched(
  client: WorkloadClient,
  { port }: KubernetesOptions,
  { observation: { snapshot, copyState, containers, idle } }: WorkloadProposal,
  request: StrategyRequest | undefined,
  signal: AbortSignal,
): Promise<{ strategy?: StrategyPlan; notices: Notice[] }> {
  const { kind = 'rolling' } = request?.strategy ?? {};
  if (kind !== 'rolling') {
    const message = `with --watch, another tool moves the traffic, so there can be no ${kind} strategy`;
    return {
      notices: [unsupported(message, 'Remove strategy. Gates and smoke tests still judge the rollout.')],
    };
  }
  if (!request?.smoke) return { notices: [] };

  const strategy = planFor({ kind }, Math.max(snapshot.desired, 1), { by: 'none' });
  if (idle) return { strategy, notices: [] };
  const denied = await checkRights(client, FOR_PORT_FORWARD, signal);
  const hasPort =
    portOf(snapshot.workload.spec.template, copyState.service, { containers, port }) !== undefined;
  return { strategy, notices: [denied ?? (hasPort ? ON_A_SERVING_POD : NO_PORT)] };
}
