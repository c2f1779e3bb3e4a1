import { HashrollError } from '@hashroll/errors';
import { type Ending, endedBy } from '../deploy-result';
import { isRejection, neverThrowing, recover } from '../recover';
import { type Stage, within } from '../stage';
import type { ServiceHandover } from './handover';
import type { OwnedRollout } from './owned-rollout';

/** One service's way back under an owner. If the owner has failed with nothing written, that is no rollback. */
export async function recoverOwned(
  rollout: OwnedRollout,
  handover: ServiceHandover,
  failure: HashrollError,
  options: Stage & { autoRollback: boolean },
): Promise<Ending> {
  handover.fail();
  const hasWrittenNothing = () => handover.hasOwnerFailed() && rollout.isUntouched;
  if (hasWrittenNothing()) {
    const stage = { ...options, signal: undefined, onEvent: neverThrowing(options.onEvent) };
    await within(stage, 'recording the end', (call) => rollout.rollBack(call));
    return notDeployed(failure);
  }

  const isUnchanged = rollout.isUntouched || (rollout.keepsImage && rollout.change === 'none');
  const ending = await recover(rollout, failure, { ...options, isUnchanged });
  const rejected = isRejection(failure) && { rejected: true as const };
  if (ending.outcome !== 'rolled-back') return { ...ending, ...rejected };
  // Only the undo has shown that.
  if (hasWrittenNothing()) return notDeployed(failure);
  if (!rejected || !rollout.keepsImage)
    return { ...ending, state: stateAfterUndo(rollout) ?? ending.state, ...rejected };

  // The image ran before too. Either the owner's other changes were at fault, or what has failed still serves.
  if (rollout.undone === 'more') return ending;
  const state = `${rollout.previous} ran already, and the undo has left its workload as it was judged`;
  return { ...ending, outcome: 'failed', state, ...rejected };
}

/** As from a preflight, a refusal is an outcome and any other error is thrown. */
function notDeployed({ code, message, hint, cause }: HashrollError): Ending {
  const error = new HashrollError(code, `no workload was changed: ${message}`, { hint, cause });
  if (!code.startsWith('REFUSED_')) throw error;
  return endedBy('refused', error);
}

/** Gives nothing if the old version was seen to leave and come back. */
function stateAfterUndo({ isUntouched, previous, undone }: OwnedRollout): string | undefined {
  if (isUntouched) return 'the workload was not changed';
  if (previous === undefined) return 'nothing ran here before, and the new version is gone';
  return undone === 'nothing' ? `${previous} is serving` : undefined;
}
