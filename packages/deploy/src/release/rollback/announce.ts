import { isChanged } from '../history/entry';
import type { Reporter } from '../release-context';
import { isNeeded, type Move } from './moves';
import type { RollbackPlan } from './plan-rollback';
import type { RollbackReleaseOptions } from './rollback-options';

/** Says what a rollback is about to touch. */
export function announce(
  { each, to, dryRun }: RollbackReleaseOptions,
  { undoes, finishes }: RollbackPlan,
  moves: readonly Move[],
  reporter: Reporter,
): void {
  const names = moves
    .filter(isNeeded)
    .map(({ name }) => name)
    .join(', ');
  if (undoes?.outcome === 'unfinished')
    reporter.warn(
      'TAKING_OVER',
      `release ${undoes.id} has not ended. If it is still running, it rolls nothing more, but a step runs on`,
    );
  // The refusals then say why nothing is done.
  if (!names && moves.some(({ way }) => way === 'refuse')) return;
  if (finishes && !names)
    reporter.say(
      `the latest release is the rollback ${finishes}, which is never undone; to go elsewhere, use --to`,
    );
  else if (to !== undefined)
    reporter.say(
      names
        ? `${dryRun ? 'would return' : 'returning'} to release ${to}: ${names}`
        : `all is as release ${to} left it`,
    );
  else if (undoes?.via && !names && !undoes.services.some(isChanged))
    reporter.say(
      `release ${undoes.id} changed no image; to undo its other changes, deploy the earlier chart, or use --to`,
    );
  else if (undoes)
    reporter.say(
      names
        ? `${dryRun ? 'would undo' : 'undoing'} release ${undoes.id}: ${names}`
        : `nothing of release ${undoes.id} is left to undo; to go further back, name a service or use --to`,
    );
  else if (!each && names) {
    const listed = moves
      .filter(isNeeded)
      .map(({ name, reference }) => `${name} to ${reference ?? 'its way back'}`);
    reporter.warn(
      'NO_RELEASE',
      `the latest release is not on record, so each service ${dryRun ? 'would go' : 'goes'} back by its own record: ${listed.join(', ')}`,
    );
  }
}
