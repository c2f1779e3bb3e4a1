import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError, isHashrollError, messageOf } from '@hashroll/errors';
import { type Ending, endedBy } from './deploy-result';
import { readWithin, type Stage, within } from './stage';
import type { SteppedRollout } from './stepped-rollout';
import type { Evidence, Rollout, StepResult } from './target';

const DIAGNOSE_MS = 20_000;
/** How long the rollback waits for logs, which it will destroy. It is short, as a broken version may be serving. */
const EVIDENCE_WAIT_MS = 2000;

/**
 * Handles a failed rollout: takes the new version out of traffic, collects evidence, and rolls back. It
 * ignores the caller's signal, since an abort may be the failure.
 */
export async function recover(
  rollout: SteppedRollout,
  failure: HashrollError,
  options: Stage & { autoRollback: boolean; isUnchanged?: boolean },
): Promise<Ending> {
  const stage = { ...options, signal: undefined, onEvent: neverThrowing(options.onEvent) };
  // A healthy service's logs would only hide those of the service that failed.
  const isAtFault = failure.code !== 'INTERRUPTED' && failure.code !== 'RELEASE_FAILED';
  const collect = async () => (isAtFault ? diagnose(rollout, stage) : []);
  if (!options.autoRollback) {
    const state = `${await halt(rollout, stage)}; automatic rollback is off`;
    return { ...endedBy('failed', failure), state, evidence: await collect() };
  }

  stage.onEvent({
    type: 'rolling-back',
    to: rollout.previous,
    cause: failure.message,
    code: failure.code,
    ...(options.isUnchanged && { unchanged: true }),
  });
  // An error here is ignored: the rollback will hit it again and report it.
  await within(stage, 'taking it out of traffic', (call) => rollout.withdraw(call)).catch(() => {});
  const evidence = collect();
  await Promise.race([evidence, sleep(EVIDENCE_WAIT_MS, undefined, { ref: false })]);
  const ending = await undo(rollout, failure, stage);
  const before = await evidence;
  if (ending.outcome !== 'failed') return { ...ending, evidence: before };

  // The old version's logs say why it would not start. If the rollback got nowhere, the subjects are the same.
  const after = (await diagnose(rollout, stage))
    .filter(({ subject }) => !before.some((one) => one.subject === subject))
    .map((one) => ({ ...one, subject: `${one.subject}, after the failed rollback` }));
  return { ...ending, evidence: [...before, ...after] };
}

async function undo(rollout: SteppedRollout, failure: HashrollError, stage: Stage): Promise<Ending> {
  try {
    const result = await runRollback(rollout, stage);
    if (result.state === 'superseded') return toEnding(result, rollout.previous);
    return { ...endedBy('rolled-back', failure), state: restored(rollout.previous) };
  } catch (error) {
    const both = new HashrollError(
      'ROLLBACK_FAILED',
      `${failure.message}; and it was not rolled back: ${messageOf(error)}`,
      {
        hint: (isHashrollError(error) && error.hint) || failure.hint,
        cause: error,
      },
    );
    return { ...endedBy('failed', both), state: await halt(rollout, stage) };
  }
}

export async function runRollback(
  rollout: Pick<SteppedRollout, 'rollBack' | 'askOwner'>,
  stage: Stage,
): Promise<StepResult> {
  const asked = await rollout.askOwner?.(stage);
  if (asked?.state === 'superseded') return asked;
  const result = await within(stage, 'the rollback', (call) => rollout.rollBack(call));
  // During a rollback, `rolled-back` means that the platform has reverted our rollback.
  if (result.state === 'rolled-back') throw new HashrollError('ROLLOUT_FAILED', result.cause);
  return result;
}

export function toEnding(result: StepResult, previous: string | undefined): Ending {
  switch (result.state) {
    case 'reached':
      return { outcome: 'deployed' };
    case 'rolled-back':
      return {
        ...endedBy('rolled-back', new HashrollError('ROLLOUT_FAILED', result.cause)),
        state: restored(previous),
        ...(result.evidence && { evidence: result.evidence }),
      };
    case 'superseded':
      return {
        ...endedBy('superseded', new HashrollError('SUPERSEDED', result.cause)),
        state: 'the other rollout was left alone',
      };
  }
}

/** Whether a gate or a smoke test has failed the image. */
export function isRejection({ code }: HashrollError): boolean {
  return ['GATE_FAILED', 'GATE_INCONCLUSIVE', 'SMOKE_FAILED'].includes(code);
}

export function toFailure(error: unknown, signal: AbortSignal | undefined): HashrollError {
  const reason = signal?.aborted ? signal.reason : error;
  if (isHashrollError(reason)) return reason;
  return new HashrollError(signal?.aborted ? 'INTERRUPTED' : 'ROLLOUT_FAILED', messageOf(reason), {
    cause: reason,
  });
}

export function halt(rollout: Pick<Rollout, 'halt'>, stage: Stage): Promise<string> {
  return within({ ...stage, signal: undefined }, 'stopping', (call) => rollout.halt(call)).catch(
    (error: unknown) => `the state is unknown: ${messageOf(error)}`,
  );
}

export function diagnose(rollout: Pick<Rollout, 'diagnose'>, stage: Stage): Promise<readonly Evidence[]> {
  return readWithin({ ...stage, timeoutMs: DIAGNOSE_MS }, 'collecting evidence', (call) =>
    rollout.diagnose(call),
  ).catch((error: unknown) => [{ subject: 'no evidence could be collected', lines: [messageOf(error)] }]);
}

/** Ignores a listener's errors, which must not interrupt a rollback and leave instances drained or paused. */
export function neverThrowing(onEvent: Stage['onEvent']): Stage['onEvent'] {
  return (event) => {
    try {
      onEvent(event);
    } catch {
      // The result says all that the events would have.
    }
  };
}

function restored(previous: string | undefined): string {
  return `${previous ?? 'the previous version'} is serving again`;
}
