import { HashrollError, toHashrollError } from '@hashroll/errors';
import type { DeployEvent } from '../deploy-event';
import { type DeployResult, endedBy } from '../deploy-result';
import { sameImage } from '../image';
import { prepareRollout } from '../prepare';
import type { Reporter } from '../release/release-context';
import type { ServiceError, ServiceResult } from '../release/release-result';
import { asReturn, noWayBack } from '../release/return-to';
import { isNeeded, type Move, makeMove } from '../release/rollback/moves';
import type { RollbackReleaseOptions } from '../release/rollback/rollback-options';
import { undoRollout } from '../rollback';
import type { Preflight, TargetStatus } from '../target';
import { callOwner, Handover, type HandoverOptions } from './handover';
import { type Candidate, planHandover } from './plan-handover';
import { ownerState, type Via, type ViaReport } from './via';

type Result = ServiceResult | ServiceError;

interface Scope extends Omit<HandoverOptions, 'members'> {
  readonly dryRun: boolean | undefined;
  readonly statuses: ReadonlyMap<string, TargetStatus | undefined>;
  readonly results: Map<string, Result>;
}

/**
 * A rollback under an owner. A release that never ended is undone from its checkpoint. Any other service gets its
 * older image by one new change, which keeps all else that has been changed since.
 */
export async function moveThroughOwner(
  moves: readonly Move[],
  statuses: Scope['statuses'],
  release: string,
  options: RollbackReleaseOptions & { readonly via: Via },
  reporter: Reporter,
): Promise<{ results: Map<string, Result>; report: ViaReport | undefined }> {
  const { via, environment, dryRun, signal } = options;
  const results = new Map<string, Result>();
  const head = { release, environment, kind: 'rollback' } as const;
  const scope = { via, head, signal, reporter, dryRun, statuses, results };
  const needed = moves.filter(isNeeded);
  const open = needed.filter((move) => isUndoOfOpen(move, statuses.get(move.name)));

  for (const move of moves.filter((one) => !isNeeded(one)))
    results.set(move.name, await makeMove(move, undefined, release, options, reporter));
  for (const { name, service } of needed)
    reporter.about(name)({ type: 'start', image: undefined, target: service.target.name });
  try {
    const undone = await undoOpen(open, scope);
    const applied = await returnAll(
      needed.filter((move) => !open.includes(move)),
      scope,
    );
    const isTold = applied !== undefined || undone.undone !== undefined;
    return { results, report: isTold ? { ...undone, ...applied } : undefined };
  } finally {
    for (const { name } of needed) reporter.about(name)({ type: 'end', result: results.get(name) as Result });
  }
}

export function isUndoOfOpen({ way }: Move, status: TargetStatus | undefined): boolean {
  return way === 'undo' && status?.record?.state === 'unfinished';
}

async function undoOpen(moves: readonly Move[], scope: Scope): Promise<ViaReport> {
  const { statuses, results, reporter, dryRun, signal } = scope;
  const members = moves.map(({ name, service }) => {
    const { image = '', previous, handover: open } = statuses.get(name)?.record ?? {};
    return { service: name, reference: image, previous, timeoutMs: service.timeoutMs, open };
  });
  const handover = new Handover({ ...scope, members });
  await Promise.all(
    moves.map(async ({ name, service: { target, timeoutMs } }) => {
      const options = { target, timeoutMs, dryRun, signal, onEvent: reporter.about(name) };
      await settle(name, results, async () => {
        const result = await undoRollout(options, handover.forService(name));
        const hasStayed = !result.error && sameImage(result.reference, result.previous);
        return hasStayed ? { ...result, outcome: 'unchanged', previous: undefined } : result;
      });
      handover.leave(name);
    }),
  );
  return handover.report;
}

async function returnAll(moves: readonly Move[], scope: Scope): Promise<ViaReport | undefined> {
  const { results, reporter, dryRun } = scope;
  const candidates = (await Promise.all(moves.map((move) => check(move, scope)))).flat();
  if (candidates.length === 0) return undefined;
  const plan = await planHandover(candidates, scope).catch((error: unknown) => {
    for (const { name } of candidates) results.set(name, { name, error: toHashrollError(error) });
  });
  if (!plan) return undefined;

  const { services, handover, report } = plan;
  await Promise.all(
    services.map(async ({ name, rollout: { image }, prepared, preflight: { previous } }) => {
      await settle(name, results, async () => {
        if (prepared.state === 'ended') return { ...prepared.result, ...(dryRun && { dryRun }) };
        if (dryRun) return { outcome: 'rolled-back', reference: image, previous, dryRun };
        reporter.about(name)({ type: 'rolling-back', to: image, cause: 'asked for' });
        const rolled = await prepared.roll();
        return asReturn(rolled.state === 'ended' ? rolled.result : await rolled.commit());
      });
      const result = results.get(name);
      if (result?.error) handover?.fail(name, 'outcome' in result ? result.outcome : undefined);
      handover?.leave(name);
    }),
  );
  return dryRun ? report : handover?.report;
}

/** Gives nothing for a service that can't go back. The others still do. */
async function check(move: Move, scope: Scope): Promise<Candidate[]> {
  const { name, service, reference: image = '', previous } = move;
  const { head, signal, reporter, results } = scope;
  let preflight: Preflight | undefined;
  const onEvent = (event: DeployEvent) => {
    if (event.type === 'preflight') preflight = event.preflight;
    reporter.about(name)(event);
  };
  const { target, timeoutMs } = service;
  const rollout = {
    target,
    image,
    timeoutMs,
    signal,
    onEvent,
    marks: { release: head.release, untried: true },
  } as const;
  try {
    const obstacle = await findObstacle(move, scope);
    if (obstacle) {
      results.set(name, { name, reference: move.reference, previous, ...obstacle });
      return [];
    }
    const prepared = await prepareRollout(rollout);
    if (prepared.state === 'ready' || !prepared.result.error)
      return [{ name, rollout, prepared, preflight: preflight as Preflight }];
    results.set(name, { name, ...prepared.result });
  } catch (error) {
    results.set(name, { name, error: toHashrollError(error) });
  }
  return [];
}

async function findObstacle({ name, service, goal, reference, previous }: Move, scope: Scope) {
  const { via, head, statuses } = scope;
  if (reference === undefined) return endedBy('refused', noWayBack(service.target.name, reference));
  // The cluster shows a later commit only once that has synced. With --to, the person has chosen to replace it.
  const isLatest = goal === 'own' || goal?.from !== undefined;
  if (
    !via.owner.syncsLater ||
    !isLatest ||
    previous === undefined ||
    statuses.get(name)?.record?.state !== 'done'
  )
    return undefined;
  for (const image of [previous, reference]) {
    const move = { service: name, reference: image, previous: undefined };
    if ((await callOwner(scope, (call) => ownerState(via, head, move, call))) !== 'differs') return undefined;
  }
  const message = `someone else has since given ${name} another image in ${via.owner.name}`;
  const hint =
    'Choose a release: hashroll history --env ENV\nReturn to it: hashroll rollback --env ENV --to ID';
  return endedBy('superseded', new HashrollError('SUPERSEDED', message, { hint }));
}

async function settle(
  name: string,
  results: Scope['results'],
  work: () => Promise<DeployResult>,
): Promise<void> {
  try {
    results.set(name, { name, ...(await work()) });
  } catch (error) {
    results.set(name, { name, error: toHashrollError(error) });
  }
}
