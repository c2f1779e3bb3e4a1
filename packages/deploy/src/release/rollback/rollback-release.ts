import { HashrollError, messageOf, withTimeout } from '@hashroll/errors';
import { endedBy } from '../../deploy-result';
import { isReleaseId } from '../../release-id';
import type { TargetStatus } from '../../target';
import { isUndoOfOpen, moveThroughOwner } from '../../via/move-through-owner';
import { History } from '../history/history';
import { HistoryStore } from '../history/history-store';
import { ReleaseLog } from '../history/release-log';
import { notify } from '../notify';
import { inOrder, type Ordered, parallelOf, releaseOrder, reversed } from '../order';
import { type Reporter, reporterOf } from '../release-context';
import {
  notStarted,
  type ReleaseResult,
  type ServiceError,
  type ServiceResult,
  withVia,
  worstOutcome,
} from '../release-result';
import { announce } from './announce';
import { isNeeded, type Move, makeMove, moveOf } from './moves';
import { ambiguousRollback, planReturn, planUndo, type RollbackPlan } from './plan-rollback';
import { endedEntries, entryOf, findUnrecorded } from './rollback-entry';
import type { RollbackReleaseOptions } from './rollback-options';
import { stepsSince } from './steps-since';

type Result = ServiceResult | ServiceError;
type Statuses = ReadonlyMap<string, TargetStatus | undefined>;

const STATUS_MS = 120_000;
/** A status older than this is read again before its service is rolled back. */
const FRESH_MS = 1000;

/**
 * Undoes the latest release and nothing else, or returns to the state after an earlier one. One service's failure
 * stops no other. A rollback is a release too, with the outcome `rolled-back`.
 */
export async function rollbackRelease(options: RollbackReleaseOptions): Promise<ReleaseResult> {
  const { environment, services, to, via, dryRun, signal } = options;
  if (via?.owner.proposesOnly) {
    throw new HashrollError(
      'REFUSED_NO_WAY_BACK',
      `${via.owner.name} only takes proposals, so hashroll has nothing to undo`,
      {
        hint: 'Revert the merged commit, or propose the older image: hashroll deploy SERVICE --env ENV --image REF',
      },
    );
  }
  const order = releaseOrder(services);
  // A bad value is refused before anything is recorded.
  parallelOf(options);
  const reporter = reporterOf(options);
  const store = options.history && new HistoryStore(options.history, environment);
  const [history, { statuses, readAt }] = await Promise.all([
    History.open(store, { signal, warn: reporter.warn, strict: to !== undefined }),
    readStatuses(options, reporter),
  ]);
  const plan = await planOf(options, history, statuses);
  const moves = services.map((service) =>
    moveOf(service, plan.goals.get(service.name), statuses.get(service.name)),
  );
  const refused = await checkImages(moves, statuses, (move) =>
    via
      ? isNeeded(move) && move.reference !== undefined && !isUndoOfOpen(move, statuses.get(move.name))
      : move.way === 'redeploy',
  );
  if (refused) return { release: undefined, services: refused };
  announce(options, plan, moves, reporter);

  const unrecorded = dryRun || moves.some(isNeeded) ? [] : await findUnrecorded(moves, history);
  const release = entryOf(options, plan, moves, unrecorded, history, statuses);
  const log = new ReleaseLog(
    store,
    release,
    release.services.map(({ name }) => name),
    reporter.warn,
  );
  const isRecorded =
    !dryRun && (moves.some(isNeeded) || unrecorded.length > 0 || release.takesOver !== undefined);
  // The rollback doesn't wait for the registry.
  const begun = isRecorded ? log.begin() : undefined;

  const freshStatus = (name: string) =>
    performance.now() - (readAt.get(name) ?? 0) < FRESH_MS ? statuses.get(name) : undefined;
  const { results, report } = via
    ? await moveThroughOwner(moves, statuses, release.id, { ...options, via }, reporter)
    : { results: await moveInOrder(moves, plan, order, release.id, freshStatus, options), report: undefined };

  const steps = await stepsSince(history, {
    isWithin: (id) => (to === undefined ? plan.undoes !== undefined && id >= plan.undoes.id : id > to),
    images: new Map(
      moves.flatMap(({ name, reference, goal }) =>
        to === undefined && goal && reference ? [[name, reference]] : [],
      ),
    ),
  }).catch(() => undefined);
  const ended = services.map(({ name }): Result => {
    const result = withVia(results.get(name) as Result, report);
    return 'outcome' in result ? { ...result, stepsNotUndone: steps?.get(name) } : result;
  });
  ended.push(...withoutTarget(plan, moves));
  if (!isRecorded) return { release: undefined, services: ended };

  await begun;
  const failures = ended.filter(({ error }) => error);
  const entries = await endedEntries(release.services, results, history);
  const [commit, otherCommit] = new Set(entries.map((entry) => entry.commit));
  await log.end({
    commit: otherCommit ? undefined : commit,
    outcome: failures.length > 0 ? worstOutcome(failures) : 'rolled-back',
    services: entries,
    via: report,
  });
  await notify(options.notify, log.release, reporter);
  return { release: log.release, services: ended };
}

async function moveInOrder(
  moves: readonly Move[],
  plan: RollbackPlan,
  order: readonly Ordered[],
  release: string,
  freshStatus: (name: string) => TargetStatus | undefined,
  options: RollbackReleaseOptions,
): Promise<Map<string, Result>> {
  const reporter = reporterOf(options);
  const results = new Map<string, Result>();
  let hasMoved = false;
  // Only the undone release's entry says which services share a lock. Without it, they go back one at a time.
  const isOwnOrder =
    plan.undoes && !plan.undoes.isFromRecords && moves.every((move) => !isNeeded(move) || isIn(plan, move));
  await inOrder(
    reversed(isOwnOrder ? orderOfRelease(plan, order) : order),
    isOwnOrder ? parallelOf(options) : 1,
    async ({ name }) => {
      const move = moves.find((one) => one.name === name) as Move;
      // Services may share a workload, so after one has moved, no status from before counts.
      const fresh = hasMoved ? undefined : freshStatus(name);
      results.set(name, await makeMove(move, fresh, release, options, reporter));
      hasMoved ||= move.goal !== undefined;
    },
  );
  return results;
}

/** A platform that doesn't answer is asked again when its turn comes, if it has one. */
async function readStatuses(
  { services, signal }: RollbackReleaseOptions,
  reporter: Reporter,
): Promise<{ statuses: Statuses; readAt: ReadonlyMap<string, number> }> {
  const readAt = new Map<string, number>();
  const read = services.map(async ({ name, target }) => {
    const status = await withTimeout(signal, STATUS_MS, (signal) =>
      target.status({ signal, onEvent: () => {} }),
    ).catch((error: unknown) => {
      signal?.throwIfAborted();
      reporter.about(name)({
        type: 'warning',
        code: 'NOT_OBSERVED',
        message: `its status can't be read: ${messageOf(error)}`,
      });
      return undefined;
    });
    readAt.set(name, performance.now());
    return [name, status] as const;
  });
  return { statuses: new Map(await Promise.all(read)), readAt };
}

async function planOf(
  { environment, services, each, to }: RollbackReleaseOptions,
  history: History,
  statuses: Statuses,
): Promise<RollbackPlan> {
  const names = services.map(({ name }) => name);
  if (to !== undefined) {
    if (isReleaseId(to) && (await history.get(to))) return planReturn(history, to, names);
    throw new HashrollError('INVALID_RELEASE', `${environment} has no release "${to}"`, {
      hint: `List them: hashroll history --env ${environment}`,
    });
  }
  if (each) return { goals: new Map(names.map((name) => [name, 'own'])) };
  const records = new Map(names.map((name) => [name, statuses.get(name)?.record]));
  const plan = await planUndo(history, records);
  const unseen = names.find((name) => !statuses.get(name));
  if (unseen && history.hasGaps && names.length > 1)
    throw ambiguousRollback(
      `neither the history nor the record of ${unseen} can be read, so the latest release is unknown`,
      records,
    );
  return plan;
}

/** If one image of an earlier release can't be had, no service is changed, as that would leave a mix of two. */
async function checkImages(
  moves: readonly Move[],
  statuses: Statuses,
  isPulledAnew: (move: Move) => boolean,
): Promise<Result[] | undefined> {
  const errors = await Promise.all(
    moves.map((move) => {
      const { name, service, way, reference = '' } = move;
      // Without a status, `way` is only a guess.
      const isOnRecord = way === 'undo' && statuses.get(name) !== undefined;
      return isPulledAnew(move) ? service.checkImage?.(reference, { isOnRecord }) : undefined;
    }),
  );
  const culprit = moves.find((_, index) => errors[index]);
  if (!culprit) return undefined;
  return moves.map((move, index) => {
    const { name, reference, previous } = move;
    const error = errors[index];
    if (error) return { name, reference, previous, ...endedBy('refused', error) };
    return {
      name,
      ...(isNeeded(move)
        ? notStarted({ reference, previous }, culprit.name)
        : { reference, previous, outcome: 'unchanged' }),
    };
  });
}

/** The release may have come from a config with more services than this one. */
function withoutTarget({ goals }: RollbackPlan, moves: readonly Move[]): Result[] {
  return [...goals].flatMap(([name, goal]) => {
    if (goal === 'own' || moves.some((move) => move.name === name)) return [];
    const error = new HashrollError(
      'REFUSED_NO_WAY_BACK',
      `the release changed ${name}, which has no target here`,
      {
        hint: 'Run the rollback with the config that the release had.',
      },
    );
    return { name, reference: goal.to, previous: undefined, ...endedBy('refused', error) };
  });
}

function isIn({ undoes }: RollbackPlan, { name }: Move): boolean {
  return undoes?.services.some((one) => one.name === name) === true;
}

/** The order in which it rolled, followed by the services that it didn't have. */
function orderOfRelease({ undoes }: RollbackPlan, order: readonly Ordered[]): Ordered[] {
  const rolled = [...new Set(undoes?.services.map(({ name }) => name))].filter((name) =>
    order.some((one) => one.name === name),
  );
  const after = (name: string) => undoes?.services.find((one) => one.name === name)?.after ?? [];
  return [
    ...rolled.map((name, index) => ({
      name,
      dependsOn: after(name).filter((one) => rolled.slice(0, index).includes(one)),
    })),
    ...order.filter(({ name }) => !rolled.includes(name)).map(({ name }) => ({ name, dependsOn: [] })),
  ];
}
