import type { Call, Findings, Notice, StrategyRequest } from '@hashroll/deploy';
import { planKubernetesWorkload } from '@hashroll/rollout';
import { applyChange, type Change } from './change';
import { isRejection } from './connection/api';
import { checkCopy } from './copy/preflight';
import { DEFAULT_DEADLINE_SECONDS, startGrace } from './failure/failure-detector';
import { checkImageOwner } from './image-owner';
import type { Workload } from './objects';
import type { WorkloadProposal } from './observation';
import { obstacles } from './obstacles';
import type { KubernetesOptions } from './options';
import { isPausedByHashroll, toStoredRecord } from './record';
import { withImage } from './template';
import { checkWatched } from './watch-preflight';
import type { WorkloadClient } from './workload-client';

const HALF_AN_HOUR_MS = 1_800_000;
const DAY_MS = 86_400_000;

/** The write that would start the rollout, unless there is only something to follow. */
export function changeFor(
  { image, observation: { snapshot, containers }, assessment }: WorkloadProposal,
  { watchOnly, strategy, changeCause = `hashroll deploy ${image}` }: KubernetesOptions,
): Change | undefined {
  if (watchOnly || (assessment.isSet && !assessment.takesOver)) return undefined;
  return { template: withImage(snapshot.workload.spec.template, containers, image), changeCause, strategy };
}

export async function preflight(
  client: WorkloadClient,
  options: KubernetesOptions,
  proposal: WorkloadProposal,
  request: StrategyRequest | undefined,
  { signal }: Call,
): Promise<Findings> {
  const { workload } = proposal.observation.snapshot;
  const change = changeFor(proposal, options);
  const resume = change && isPausedByHashroll(workload) && { paused: false };
  const plan = planKubernetesWorkload(applyChange(workload, { strategy: change?.strategy, ...resume }));
  const notices = await obstacles(proposal, options, signal);
  if (change && !notices.some(({ severity }) => severity === 'error'))
    notices.push(...(await dryRun(client, proposal, change, signal)));
  if (!options.watchOnly) notices.push(...checkImageOwner(workload, proposal.observation.containers));
  const checkTrial = options.watchOnly ? checkWatched : checkCopy;
  const trial = await checkTrial(client, options, proposal, request, signal);
  notices.push(...trial.notices);

  return {
    plan,
    ...(trial.strategy && { strategy: trial.strategy }),
    notices,
    // Clusters can share names, and one cluster can have several addresses.
    resource: `${client.title} ${workload.metadata.uid}`,
    // When only following someone else's rollout, refusing it would not prevent the downtime.
    allowDowntime: options.allowDowntime || !change,
    timeoutMs: timeoutFor(workload, plan.stepCount, options),
  };
}

/** The deadline bounds each step and not their sum, so a large workload may rightly take long. */
export function timeoutFor({ spec }: Workload, stepCount: number, options: KubernetesOptions): number {
  const stepMs = (spec.progressDeadlineSeconds ?? DEFAULT_DEADLINE_SECONDS) * 1000;
  const allowedMs = (stepCount + 1) * Math.max(stepMs, startGrace(options));
  return Math.min(Math.max(allowedMs, HALF_AN_HOUR_MS), DAY_MS);
}

/** Sends the rollout's first write as a server-side dry run, so that admission control can reject it now. */
async function dryRun(
  client: WorkloadClient,
  { image, observation: { snapshot, containers }, assessment: { previous, earlier } }: WorkloadProposal,
  change: Change,
  signal: AbortSignal,
): Promise<Notice[]> {
  const { workload } = snapshot;
  const first = { state: 'unfinished', next: { id: '', image }, previous, earlier } as const;
  const record = toStoredRecord(first, containers, workload, applyChange(workload, change));
  try {
    await client.patch(workload, applyChange(workload, { ...change, record }), signal, true);
    return [];
  } catch (error) {
    if (!isRejection(error)) throw error;
    const message = `the API server would refuse it: ${error.message}`;
    return [{ severity: 'error', code: 'DRY_RUN_REFUSED', message }];
  }
}
