import { type HashrollError, isHashrollError } from '@hashroll/errors';
import type { Call } from './call';
import { alreadyRunning, toSteppedRollout } from './custom-rollout';
import { comparisonsOf, type DeployOptions } from './deploy-options';
import { type DeployResult, type Ending, endedBy } from './deploy-result';
import { GateWatch } from './gates/gate-watch';
import { sameImage } from './image';
import { isRejection, neverThrowing, recover, toEnding, toFailure } from './recover';
import { RolloutLog } from './rollout-log';
import { runSteps, watchUntil } from './run';
import { sidesOf } from './sides';
import { runSmokeTests } from './smoke/run-smoke-tests';
import { closeRollout, DEFAULT_TIMEOUT_MS, readWithin, type Stage, within } from './stage';
import type { SteppedRollout } from './stepped-rollout';
import { judgingSteps, rolloutSteps } from './strategy/list-steps';
import type { Preflight } from './target';
import type { ServiceHandover } from './via/handover';
import { isOwned, onlyItsOwner } from './via/owned-rollout';
import { recoverOwned } from './via/recover-owned';
import { runOwned } from './via/run-owned';

export type Rolled =
  | { readonly state: 'ended'; readonly result: DeployResult }
  /** The image serves and has passed. The rollout stays open, with its lock, until one of these is called. */
  | {
      readonly state: 'passed';
      /**
       * Observes the platform until `signal` aborts, and is awaited before the other two are called. If the
       * version fails meanwhile, it is rolled back, and the result is given.
       */
      watch(signal: AbortSignal): Promise<DeployResult | undefined>;
      /** Checks the service once more and records the rollout as done, or rolls it back if it has failed since. */
      commit(): Promise<DeployResult>;
      /** Rolls it back for a cause outside it, such as another service's failure. */
      undo(cause: HashrollError): Promise<DeployResult>;
    };

/** The second part of `deploy`, after a preflight that found work to do. With a handover, an owner writes the workload. */
export async function roll(
  options: DeployOptions,
  preflight: Preflight,
  preflightMs: number,
  handover?: ServiceHandover,
): Promise<Rolled> {
  const {
    target,
    image,
    signal,
    gates = [],
    smoke = [],
    bakeMs = 0,
    canaryMs,
    autoRollback = true,
  } = options;
  const { plan, strategy, notices } = preflight;
  const started = performance.now() - preflightMs;
  /** How long it stayed open after it had passed, which is the time of the release's other services. */
  let waitedMs = 0;
  const log = new RolloutLog(image, options.onEvent);
  const timeoutMs = options.timeoutMs ?? preflight.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  const stage: Stage = { signal, timeoutMs, onEvent: (event) => log.report(event) };
  // Nothing can answer for a service that is scaled to zero. It stays untried even if it is scaled up meanwhile.
  const skipsSmokeTests = smoke.length > 0 && preflight.idle === true;
  const marks = skipsSmokeTests ? { ...options.marks, untried: true as const } : options.marks;

  /** Stays unset if the image runs already, and only has to be judged. */
  let rollout: SteppedRollout | undefined;
  try {
    if (preflight.state === 'differs' || handover) {
      if (target.isOwned && !handover) throw onlyItsOwner(target);
      const begun = await within(stage, 'starting', (call) => target.begin(image, call, marks, strategy));
      rollout = toSteppedRollout(target, begun, image);
    }
  } catch (error) {
    if (!isHashrollError(error) || !error.code.startsWith('REFUSED_')) throw error;
    const facts = { reference: image, previous: preflight.previous, plan, notices };
    return { state: 'ended', result: { ...endedBy('refused', error), ...facts } };
  }
  const owned = rollout && isOwned(rollout) ? rollout : undefined;
  if (handover) owned?.joinHandover(handover);
  const subject = rollout ?? alreadyRunning(target, image, timeoutMs);
  const previous = rollout ? rollout.previous : preflight.previous;
  const sides = sidesOf(image, () => log.fleet, target.access);
  const comparisons = comparisonsOf(options);
  // In a repair the failing instances run this image too, but they are what it replaces.
  const isRepair =
    sameImage(previous, image) && !target.isWatched && !notices.some(({ code }) => code === 'TAKING_OVER');
  const watch = new GateWatch(
    gates,
    { image, previous, sides, strategy, comparisons, refreshSides: isRepair ? undefined : readFleet },
    options,
    stage.onEvent,
  );
  const smokeRun = { tests: smoke, sides, image, previous, onEvent: stage.onEvent };
  const settings = {
    hasGates: gates.length > 0,
    hasSmokeTests: smoke.length > 0 && !skipsSmokeTests,
    bakeMs,
    canaryMs: owned ? 0 : canaryMs,
  };
  const steps = rollout ? rolloutSteps(strategy, settings) : judgingSteps(settings);
  const hasTrafficSteps = rollout !== undefined && Boolean(strategy?.steps.length);

  async function readFleet(signal: AbortSignal | undefined): Promise<void> {
    const status = await readWithin({ ...stage, signal }, 'reading the status', (call) =>
      target.status(call),
    );
    stage.onEvent({ type: 'fleet', instances: status.instances });
  }

  async function fail(failure: HashrollError, rollsBack: boolean): Promise<Ending> {
    const recovery = { ...stage, autoRollback: rollsBack };
    if (owned && handover) return recoverOwned(owned, handover, failure, recovery);
    const ending = rollout
      ? await recover(rollout, failure, recovery)
      : { ...endedBy('failed', failure), state: `${image} ran already, and this run changed nothing` };
    return isRejection(failure) ? { ...ending, rejected: true } : ending;
  }

  async function commit(): Promise<Ending> {
    // Under an owner, other services may be on record as done, so it is too late for an interrupt to undo them.
    const last = owned ? { ...stage, signal: undefined } : stage;
    const committed = await within(last, 'the verification', (call) => subject.commit(call));
    if (committed.state !== 'reached') return toEnding(committed, previous);
    // A target without a driver can say so only in its preflight.
    const { idle = preflight.idle, error } = committed;
    const isRolled = preflight.state === 'differs' || (owned !== undefined && owned.change !== 'none');
    const outcome = isRolled ? 'deployed' : 'unchanged';
    const isUntried = idle || skipsSmokeTests;
    return { ...(error ? endedBy(outcome, error) : { outcome }), ...(isUntried && { idle: true }) };
  }

  async function end(reach: () => Promise<Ending>): Promise<DeployResult> {
    let ending: Ending;
    try {
      ending = await reach().catch((error: unknown) => fail(toFailure(error, signal), autoRollback));
    } finally {
      await watch.stop();
      if (rollout) await closeRollout(rollout, { ...stage, onEvent: neverThrowing(stage.onEvent) });
    }
    if (ending.outcome === 'refused') return { ...ending, reference: image, previous, plan, notices };
    const canary = steps.find((step) => step.phase === 'canary');
    const held = canary?.kind === 'hold' && log.mixedSeconds > 0 ? canary.ms / 1000 : 0;
    const planned =
      plan?.mixedSeconds === undefined || hasTrafficSteps ? undefined : plan.mixedSeconds + held;
    return {
      ...ending,
      // A rollback doesn't fix instances that were broken before, so say which those are.
      ...(ending.outcome === 'rolled-back' &&
        log.unhealthy && { state: `${ending.state}, but ${log.unhealthy}` }),
      reference: image,
      previous,
      plan,
      ...(hasTrafficSteps && { strategy }),
      ...(watch.inconclusive.length > 0 && { inconclusive: watch.inconclusive }),
      notices,
      requests: watch.traffic(),
      mixedSeconds: { planned, measured: log.mixedSeconds },
      seconds: Math.round(performance.now() - started - waitedMs) / 1000,
    };
  }

  try {
    if (smoke.length > 0 || watch.compares) await readFleet(signal);
    await watch.start(signal, notices);
    const checks = { gates: watch, runSmokeTests: (call: Call) => runSmokeTests(smokeRun, call) };
    const result = await (owned && handover
      ? runOwned({ rollout: owned, handover, preflight, settings, checks }, stage)
      : runSteps(steps, subject, checks, stage));
    if (result.state !== 'reached')
      return { state: 'ended', result: await end(async () => toEnding(result, previous)) };
  } catch (error) {
    return { state: 'ended', result: await end(() => Promise.reject(error)) };
  }

  const passedAt = performance.now();
  // A rollout ends once. A later call gives the same result.
  let ended: Promise<DeployResult> | undefined;
  const endOnce = (reach: () => Promise<Ending>) => {
    if (!ended) waitedMs = performance.now() - passedAt;
    ended ??= end(reach);
    return ended;
  };
  return {
    state: 'passed',
    watch: (until) =>
      watchUntil(until, subject, { ...stage, signal: undefined }).then(
        (result) =>
          result.state === 'reached' ? undefined : endOnce(async () => toEnding(result, previous)),
        (error: unknown) => endOnce(() => Promise.reject(error)),
      ),
    commit: () => endOnce(commit),
    undo: (cause) => endOnce(() => fail(cause, true)),
  };
}
