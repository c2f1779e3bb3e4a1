import { HashrollError } from '@hashroll/errors';
import { deploy } from '../deploy';
import { type DeployResult, endedBy } from '../deploy-result';
import { sameImage } from '../image';
import { type RollbackOptions, readStatus, rollbackFrom, toUndo } from '../rollback';
import type { TargetStatus } from '../target';
import { activeImages } from './active-images';

export interface Goal {
  /** Unset if nothing ran before. */
  readonly to: string | undefined;
  /** If set, only these images are replaced. Any other is someone's later change. */
  readonly from?: readonly (string | undefined)[] | undefined;
  /** What an earlier run of the same rollback removed. */
  readonly undone?: string | undefined;
}

export interface ReturnOptions extends RollbackOptions, Goal {
  /** The id of a rollback, for the platform's record. */
  readonly release: string;
  /** Called if the platform's record doesn't lead back to `to`. Returns the reason not to deploy it, if any. */
  readonly checkImage?: ((image: string) => Promise<HashrollError | undefined>) | undefined;
  /** The target's, if it has just been read. */
  readonly status?: TargetStatus | undefined;
}

/** How a service goes back. `undo` restores the whole recorded version, and `redeploy` changes only the image. */
export type RollbackMethod = 'stay' | 'undo' | 'redeploy' | 'refuse';

export function chooseMethod({ to, from }: Goal, status: TargetStatus): RollbackMethod {
  const { record, instances } = status;
  const isEmpty = instances.every(({ state }) => state === 'draining');
  const running = isEmpty ? [recordedImage(record)] : activeImages(status);
  const undoable = toUndo(record);
  if (undoable && (to === undefined ? undoable.previous === undefined : sameImage(undoable.previous, to))) {
    const isOurs = from?.some((image) => sameImage(image, undoable.image)) ?? true;
    if (isOurs || undoable.state !== 'done') return 'undo';
  }
  const isThere = running.length > 0 && running.every((image) => sameImage(image, to));
  if (isThere && record?.state !== 'unfinished') return 'stay';
  if (!from) return to === undefined ? 'refuse' : 'redeploy';
  const isOurs = (image: string | undefined) => from.some((one) => sameImage(one, image));
  if (to === undefined) return running.some(isOurs) ? 'refuse' : 'stay';
  // With no record, another tool wrote it, and only that tool should change it.
  return record && running.every((image) => isOurs(image) || sameImage(image, to)) ? 'redeploy' : 'refuse';
}

/** The image that all instances run, if they agree. */
export function runningImage(status: TargetStatus): string | undefined {
  const [first = recordedImage(status.record), ...others] = activeImages(status);
  return others.every((image) => sameImage(image, first)) ? first : undefined;
}

function recordedImage(record: TargetStatus['record']): string | undefined {
  return record?.state === 'rolled-back' ? record.previous : record?.image;
}

/** Brings a service back to an image, with no gates. Success is `rolled-back` without an error, or `unchanged`. */
export async function returnTo(options: ReturnOptions): Promise<DeployResult> {
  const { target, to, from, release, timeoutMs, dryRun, signal, onEvent = () => {} } = options;
  const status = options.status ?? (await readStatus(options));
  const later = status.record?.release ?? '';
  if (later > release) {
    const error = new HashrollError('SUPERSEDED', `release ${later} has changed ${target.name} meanwhile`);
    return { ...endedBy('superseded', error), reference: to, previous: undefined };
  }
  const way = chooseMethod(options, status);
  if (way === 'undo') return rollbackFrom(status, options);

  const facts = { reference: to, previous: from?.[0] ?? options.undone, ...(dryRun && { dryRun }) };
  if (way === 'stay') return { outcome: 'unchanged', ...facts };
  if (way === 'refuse' || to === undefined) {
    return { ...endedBy('refused', noWayBack(target.name, to)), ...facts };
  }

  const refusal = await options.checkImage?.(to);
  if (refusal) return { ...endedBy('refused', refusal), ...facts };

  if (!dryRun) onEvent({ type: 'rolling-back', to, cause: 'asked for' });
  const result = await deploy({
    target,
    image: to,
    marks: { release, untried: true },
    timeoutMs,
    dryRun,
    signal,
    onEvent,
  });
  return asReturn(result);
}

/** `to` is unset after a first install, where no earlier release has an image to offer. */
export function noWayBack(target: string, to: string | undefined): HashrollError {
  const reason = to
    ? 'what runs there was not deployed by that release'
    : 'nothing is known to have run before';
  const hint = to
    ? 'Choose a release: hashroll history --env ENV\nReturn to it: hashroll rollback --env ENV --to ID'
    : 'Deploy the image that you want: hashroll deploy SERVICE --env ENV --image REF\nTo remove a first install, use the tool that created the service.';
  return new HashrollError('REFUSED_NO_WAY_BACK', `${target} has nothing to go back to: ${reason}`, { hint });
}

/** The result of a deploy of an older image, as that of a rollback. */
export function asReturn(result: DeployResult): DeployResult {
  if (result.outcome === 'deployed') return { ...result, outcome: 'rolled-back' };
  // The older image failed and the newer one serves again, so the rollback has not happened.
  return result.outcome === 'rolled-back' ? { ...result, outcome: 'failed' } : result;
}
