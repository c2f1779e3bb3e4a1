import type { Call, Owner, OwnerChange, OwnerReceipt } from '@hashroll/deploy';
import { HashrollError } from '@hashroll/errors';
import { checkpointAt, parseCheckpoint, recoveredStatus } from './checkpoint';
import { Helm } from './helm';
import type { HelmOptions } from './options';
import type { Status } from './output';
import { changesNothing, hasInForce, planChange, upgradeAfter } from './plan';
import { beginDryRun, type Probing, preflight } from './preflight';
import { isDescribedAs } from './revision';
import { undo } from './undo';

/** Releases images as values of a Helm release, through the user's own `helm`. */
export function helmOwner(options: HelmOptions): Owner {
  const helm = new Helm(options);
  // `apply` follows its checkpoint at once, so it builds on the same `helm status`. It notices a revision in between.
  let atCheckpoint: { latest: Status | undefined } | undefined;
  let begun: { release: string; probing: Probing | undefined } | undefined;
  return {
    name: helm.name,
    syncsLater: false,
    // For the hooks before an upgrade, the upgrade, and those after it.
    timeoutMs: 3 * helm.timeoutMs,
    async beginPreflight(change, call) {
      begun = { release: change.release, probing: beginDryRun(helm, change, call) };
      await Promise.allSettled([begun.probing, helm.version(call)]);
    },
    preflight(change, call) {
      const probing = begun?.release === change.release ? begun.probing : undefined;
      begun = undefined;
      return preflight(helm, change, call, probing);
    },
    async checkpoint(change, call) {
      const latest = await recoveredStatus(helm, change, call);
      // `helm rollback` would notice no revision in between, so a way back looks again.
      atCheckpoint = change.kind === 'deploy' ? { latest } : undefined;
      return checkpointAt(helm, latest, change, call);
    },
    async apply(change, call) {
      const known = atCheckpoint;
      atCheckpoint = undefined;
      return apply(helm, change, known ? known.latest : await helm.status(call), call);
    },
    async undo(change, checkpoint, call) {
      atCheckpoint = undefined;
      return undo(helm, change, parseCheckpoint(checkpoint), call);
    },
  };
}

async function apply(
  helm: Helm,
  change: OwnerChange,
  latest: Status | undefined,
  call: Call,
): Promise<OwnerReceipt> {
  if (latest && change.kind === 'rollback' && hasInForce(latest, change))
    return { summary: `revision ${latest.number}` };

  const next = (latest?.number ?? 0) + 1;
  const plan = await planChange(helm, change, latest, call);
  if (plan.action === 'rollback') {
    // Unlike an upgrade, Helm lets a rollback cut across another operation.
    if (latest?.status.startsWith('pending-'))
      throw new HashrollError(
        'HELM_PENDING',
        `revision ${latest.number} of the ${helm.name} is ${latest.status}`,
      );
    await helm.rollback(plan.revision, plan, call);
    return { summary: `revision ${next}, a rollback to ${plan.revision}` };
  }
  // A run that takes over from a killed one may have the same images, and yet a newer chart.
  if (latest && isDescribedAs(latest, change) && (await changesNothing(helm, plan.upgrade, latest, call)))
    return { summary: `revision ${latest.number}` };
  const revision = await upgradeAfter(helm, latest, plan.upgrade, change, call);
  // The other services' images were read before that revision, so ours may have put stale ones back.
  if (revision !== next)
    throw new HashrollError(
      'HELM_FAILED',
      `someone else made revision ${next} of the ${helm.name} at the same time`,
      {
        hint: 'Deploy again.',
      },
    );
  return { summary: `revision ${revision}` };
}
