import { HashrollError, isHashrollError } from '@hashroll/errors';
import type { DeployOptions } from './deploy-options';
import { type DeployResult, endedBy } from './deploy-result';
import { sameImage } from './image';
import { diagnose, halt, neverThrowing, runRollback, toEnding, toFailure } from './recover';
import { isRollbackId } from './release-id';
import { closeRollout, DEFAULT_TIMEOUT_MS, readWithin, type Stage, within } from './stage';
import type { Rollout, RolloutRecord, TargetStatus } from './target';
import type { ServiceHandover } from './via/handover';
import { isOwned, onlyItsOwner } from './via/owned-rollout';

export type RollbackOptions = Pick<DeployOptions, 'target' | 'timeoutMs' | 'dryRun' | 'signal' | 'onEvent'>;

/**
 * Returns to what ran before the latest rollout, finished or not. One that failed and was undone doesn't
 * count. Success is `rolled-back` without an error. Run again, it is `unchanged`.
 */
export async function rollback(options: RollbackOptions): Promise<DeployResult> {
  return rollbackFrom(await readStatus(options), options);
}

/** With a handover, the workload's owner is asked to undo it. */
export async function undoRollout(
  options: RollbackOptions,
  handover: ServiceHandover,
): Promise<DeployResult> {
  return rollbackFrom(await readStatus(options), options, handover);
}

export function readStatus(options: RollbackOptions): Promise<TargetStatus> {
  return readWithin(stageOf(options), 'reading the status', (call) => options.target.status(call));
}

/** For a status that has just been read. The target reads its record again before it changes anything. */
export async function rollbackFrom(
  status: TargetStatus,
  options: RollbackOptions,
  handover?: ServiceHandover,
): Promise<DeployResult> {
  const { target } = options;
  const stage = stageOf(options);
  const { signal, timeoutMs, onEvent } = stage;
  const { instances } = status;
  const record = toUndo(status.record);
  const facts = {
    reference: record?.previous,
    previous: record?.image,
    ...(options.dryRun && { dryRun: true as const }),
  };

  if (record?.state === 'done' && isRollbackId(record.release))
    return { outcome: 'unchanged', ...facts, reference: record.image, previous: undefined };
  if (record?.previous === undefined) {
    const reason = record
      ? `its record names nothing before ${record.image}`
      : 'hashroll has no record of a deploy there';
    const error = new HashrollError(
      'REFUSED_NO_WAY_BACK',
      `${target.name} has nothing to go back to: ${reason}`,
      {
        hint: 'Deploy the image that you want: hashroll deploy SERVICE --env ENV --image REF',
      },
    );
    return { ...endedBy('refused', error), ...facts };
  }
  // An instance that the last rollback had to skip may be back in service, with the image that was removed.
  const mayStillServe =
    !sameImage(record.image, record.previous) &&
    instances.some(
      ({ image, state }) => state === 'unknown' || (state === 'serving' && sameImage(image, record.image)),
    );
  if (record.state === 'rolled-back' && !mayStillServe) return { outcome: 'unchanged', ...facts };
  if (target.isOwned && !handover) return { ...endedBy('refused', onlyItsOwner(target)), ...facts };
  if (options.dryRun) return { outcome: 'rolled-back', ...facts };

  // Keep the undone release's id in the record. Otherwise the next rollback would skip it and undo an older
  // one.
  const release = isRollbackId(status.record?.release) ? undefined : status.record?.release;
  let rollout: Rollout;
  try {
    rollout = await within(stage, 'starting', (call) => target.reopen(call, record.previous, { release }));
  } catch (error) {
    if (isHashrollError(error) && error.code.startsWith('REFUSED_'))
      return { ...endedBy('refused', error), ...facts };
    throw error;
  }

  try {
    if (handover && isOwned(rollout)) rollout.joinHandover(handover);
    const stays = handover && sameImage(record.image, record.previous) && { unchanged: true as const };
    onEvent({ type: 'rolling-back', to: rollout.previous, cause: 'asked for', ...stays });
    const result = await runRollback(rollout, {
      ...stage,
      timeoutMs: options.timeoutMs ?? rollout.timeoutMs ?? timeoutMs,
    });
    const ending =
      result.state === 'reached' ? { outcome: 'rolled-back' as const } : toEnding(result, rollout.previous);
    return { ...ending, ...facts, reference: rollout.previous };
  } catch (error) {
    const failure = toFailure(error, signal);
    const state = await halt(rollout, stage);
    const evidence = signal?.aborted ? [] : await diagnose(rollout, stage);
    return { ...endedBy('failed', failure), state, evidence, ...facts };
  } finally {
    await closeRollout(rollout, stage);
  }
}

function stageOf({ signal, timeoutMs = DEFAULT_TIMEOUT_MS, onEvent = () => {} }: RollbackOptions): Stage {
  return { signal, timeoutMs, onEvent: neverThrowing(onEvent) };
}

/** The rollout that `rollback` undoes. One that failed and was undone doesn't count. */
export function toUndo(record: RolloutRecord | undefined): RolloutRecord | undefined {
  if (record?.earlier === undefined || record.previous === undefined) return record;
  return { image: record.previous, previous: record.earlier, state: 'done' };
}
