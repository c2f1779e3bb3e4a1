import { toHashrollError } from '@hashroll/errors';
import type { Strategy } from '@hashroll/rollout';
import pMap from 'p-map';
import type { DeployEvent } from '../deploy-event';
import type { DeployOptions } from '../deploy-options';
import { type DeployResult, endedBy } from '../deploy-result';
import { sameImage } from '../image';
import { type Prepared, prepareRollout } from '../prepare';
import { refusalOf } from '../refusal';
import { DEFAULT_TIMEOUT_MS, readWithin } from '../stage';
import type { Preflight } from '../target';
import type { Handover } from '../via/handover';
import { besideOwner, type Candidate, type HandoverPlan, planHandover } from '../via/plan-handover';
import type { ViaReport } from '../via/via';
import type { Release } from './history/entry';
import { type Ordered, releaseOrder, wavesOf } from './order';
import type { OtherReleases } from './other-releases';
import type { Reporter } from './release-context';
import type { ReleaseOptions, ReleaseService } from './release-options';
import type { ServiceError } from './release-result';
import { checkSteps } from './steps/check-steps';
import { planSteps, type StepsPlan } from './steps/plan-steps';
import { takeOver } from './take-over';

/** One service, with all that was decided about it before anything changed. */
export interface PlannedService extends Ordered, StepsPlan {
  readonly service: ReleaseService;
  readonly prepared: Prepared;
  readonly preflight: Preflight;
  /** What ran before the release, or before the unfinished one that it takes over. */
  readonly previous: string | undefined;
  /** Whether that unfinished release may have changed it. */
  readonly isInherited: boolean;
  readonly changes: readonly string[] | undefined;
  /** Whether a later service needs the same lock, so that this rollout must be committed before that one starts. */
  readonly mustReleaseLock: boolean;
  /** Unset if there is nothing to do for it. */
  readonly wave?: number | undefined;
}

export interface ReleasePlan {
  /** In the order of the release. */
  readonly services: readonly PlannedService[];
  /** Those whose preflight could not be made. */
  readonly errors: readonly ServiceError[];
  readonly takesOver: readonly Release[];
  /** Set if the workloads' owner is to be told. `via` then says what it would do. */
  readonly handover: Handover | undefined;
  readonly via: ViaReport | undefined;
}

export interface PlanScope {
  readonly options: ReleaseOptions;
  readonly id: string;
  readonly parallel: number;
  readonly others: OtherReleases;
  readonly reporter: Reporter;
  /** For the rollouts. It also aborts when another service of an atomic release fails. */
  readonly signal: AbortSignal;
}

type Member = Ordered & { readonly service: ReleaseService };
type Checked = Member & Candidate;

const CONCURRENCY = 16;

/** Preflights every service, and decides its steps and its place in the order. It changes nothing. */
export async function planRelease(members: readonly Member[], scope: PlanScope): Promise<ReleasePlan> {
  const { options, others, parallel } = scope;
  const errors: ServiceError[] = [];
  const each = async <T extends Member, R>(items: readonly T[], work: (item: T) => Promise<R>) => {
    const orNone = (item: T) =>
      work(item).then(
        (result) => [result],
        (error: unknown) => {
          errors.push({ name: item.name, error: toHashrollError(error) });
          return [];
        },
      );
    return (await pMap(items, orNone, { concurrency: CONCURRENCY })).flat() as R[];
  };

  const preflightAll = () => each(members, (member) => preflight(member, scope));
  const { services: checked, handover, report } = await withOwner(members, preflightAll, errors, scope);
  const found = checked.map(({ name, service: { image }, preflight }) => ({
    name,
    image,
    running: preflight.previous,
    rolls: preflight.state === 'differs',
  }));
  const takeover = takeOver(others.unfinished, found, options.atomic === true);
  const planned = await each(checked, async (one) => {
    const inherited = takeover.previous.get(one.name);
    return {
      ...one,
      ...(await planStepsOf(one, scope)),
      previous: inherited ?? one.preflight.previous,
      isInherited: inherited !== undefined,
    };
  });
  const services = serialiseSharedLocks(planned);
  return {
    services: errors.length > 0 ? services : withWaves(services, parallel),
    errors,
    takesOver: takeover.releases,
    handover,
    via: report,
  };
}

/** Adds the owner's preflight to those of the services. An owner that can't be asked adds its error for each. */
async function withOwner(
  members: readonly Member[],
  preflightAll: () => Promise<Checked[]>,
  errors: ServiceError[],
  { options, id, reporter }: PlanScope,
): Promise<HandoverPlan<Checked>> {
  const { via, environment, origin, signal } = options;
  if (!via || members.length === 0) return { services: await preflightAll() };
  const head = { release: id, environment, kind: 'deploy', commit: origin?.commit } as const;
  const scope = { via, head, signal, reporter };
  const moves = members.map(({ name, service }) => ({
    service: name,
    reference: service.image,
    previous: undefined,
  }));
  return besideOwner(moves, scope, async () => {
    const services = await preflightAll();
    const isRefused = services.some(({ prepared }) => prepared.state === 'ended' && prepared.result.error);
    if (isRefused || errors.length > 0) return { services };
    return planHandover(services, scope).catch((error: unknown) => {
      errors.push(...services.map(({ name }) => ({ name, error: toHashrollError(error) })));
      return { services: [] };
    });
  });
}

async function preflight(member: Member, { options, id, reporter, signal }: PlanScope): Promise<Checked> {
  const { name, service } = member;
  const {
    target,
    image,
    strategy,
    smoke,
    gates,
    waitForDataMs,
    onTooLittleData,
    bakeMs,
    canaryMs,
    timeoutMs,
  } = service;
  const emit = reporter.about(name);
  const isJudged = options.skipGates === undefined;
  let found: Preflight | undefined;
  const onEvent = (event: DeployEvent) => {
    if (event.type === 'preflight') found = event.preflight;
    options.onEvent?.({ service: name, event });
  };
  emit({ type: 'start', image, target: target.name });
  const rollout: DeployOptions = {
    target,
    image,
    ...(isJudged
      ? { strategy, smoke, gates, waitForDataMs, onTooLittleData, bakeMs, canaryMs }
      : { strategy: withoutHolds(strategy) }),
    comparisons: options.services.flatMap(
      (one) => ('gates' in one && one.gates?.filter(({ compares }) => compares)) || [],
    ).length,
    timeoutMs,
    waitForImageMs: service.waitForImageMs,
    autoRollback: options.autoRollback ?? service.autoRollback,
    marks: { release: id, untried: isJudged ? undefined : true },
    signal,
    onEvent,
  };
  const prepared = await prepareRollout(rollout);
  emit({ type: 'waiting' });
  return { ...member, rollout, prepared, preflight: found as Preflight };
}

/**
 * For `skipGates`. A canary without gates is only a delay. Blue-green stays, as the versions may be unable to
 * mix.
 */
function withoutHolds(strategy: Strategy | undefined): Strategy | undefined {
  if (strategy?.kind === 'blue-green') return { ...strategy, keepMs: 0 };
  return strategy?.kind === 'canary' ? undefined : strategy;
}

async function planStepsOf(
  { name, service, prepared, preflight }: Checked,
  { options, others, reporter }: PlanScope,
): Promise<Pick<PlannedService, 'prepared' | 'steps' | 'mayHavePendingStep' | 'changes'>> {
  const { target, image, preDeploy = [], postDeploy = [] } = service;
  if (prepared.state === 'ended' && prepared.result.error)
    return { prepared, steps: [], mayHavePendingStep: false, changes: undefined };
  const { previous: running, plan, state } = preflight;
  const isAsked = options.dryRun || [...preDeploy, ...postDeploy].some(({ when }) => when);
  const difference =
    isAsked && running && !sameImage(running, image) ? await service.compare?.(running) : undefined;
  const { steps, mayHavePendingStep } = await planSteps(service, {
    rolls: state === 'differs',
    running,
    difference,
    history: others.history,
  });

  const stage = {
    signal: options.signal,
    timeoutMs: service.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    onEvent: reporter.about(name),
  };
  const notices = await readWithin(stage, 'the preflight', (call) =>
    checkSteps(steps, target, preflight, call),
  );
  for (const { severity, code, message, hint } of notices)
    if (severity === 'warning') stage.onEvent({ type: 'warning', code, message, hint });
  const refusal = refusalOf(target, { ...preflight, notices, plan: undefined });
  const facts = { reference: image, previous: running, plan, notices: [...preflight.notices, ...notices] };
  return {
    prepared: refusal ? { state: 'ended', result: { ...endedBy('refused', refusal), ...facts } } : prepared,
    steps,
    mayHavePendingStep,
    changes: difference?.changes,
  };
}

/** Makes each service wait for the one before it that has the same lock. */
function serialiseSharedLocks<T extends Checked>(
  services: readonly T[],
): (T & Pick<PlannedService, 'mustReleaseLock'>)[] {
  const resourceOf = ({ prepared, preflight }: T) =>
    prepared.state === 'ready' ? preflight.resource : undefined;
  return services.map((one, index) => {
    const shares = (other: T) => resourceOf(one) !== undefined && resourceOf(other) === resourceOf(one);
    const before = services.slice(0, index).findLast(shares);
    return {
      ...one,
      dependsOn: before ? [...new Set([...one.dependsOn, before.name])] : one.dependsOn,
      mustReleaseLock: services.slice(index + 1).some(shares),
    };
  });
}

function withWaves(services: readonly PlannedService[], parallel: number): PlannedService[] {
  const busy = services.filter(
    ({ prepared, steps }) =>
      prepared.state === 'ready' || steps.some(({ record }) => record.outcome === 'pending'),
  );
  const waves = wavesOf(
    releaseOrder(
      services,
      busy.map(({ name }) => name),
    ),
    parallel,
  );
  const waveOf = new Map(waves.flatMap((wave, index) => wave.map(({ name }) => [name, index + 1])));
  return services.map((one) => ({ ...one, wave: waveOf.get(one.name) }));
}

/** Under an owner, a service that had passed before and stays as it was is followed, but not judged again. */
export function wasJudged({ prepared, preflight }: PlannedService, { outcome }: DeployResult): boolean {
  return prepared.state === 'ready' && (preflight.state !== 'verified' || outcome === 'deployed');
}

/** What the preflight says of a service, as the result that it would have if all went well. */
export function expectedResult({ service, prepared, preflight }: PlannedService): DeployResult {
  if (prepared.state === 'ended') return prepared.result;
  const { state, previous, plan, strategy, notices, idle } = preflight;
  const outcome = state === 'differs' ? 'deployed' : 'unchanged';
  return {
    outcome,
    reference: service.image,
    previous,
    plan,
    ...(state === 'differs' && strategy?.steps.length && { strategy }),
    notices,
    ...(idle && { idle }),
  };
}
