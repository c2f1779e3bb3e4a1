import { HashrollError, toHashrollError } from '@hashroll/errors';
import { type DeployOutcome, type DeployResult, type Ending, endedBy, failedAs } from '../deploy-result';
import { sameImage } from '../image';
import type { Rolled } from '../roll';
import { undoRollout } from '../rollback';
import type { Handover } from '../via/handover';
import { hasRun, type StepRecord } from './history/entry';
import type { ReleaseLog } from './history/release-log';
import { inOrder, reversed } from './order';
import { expectedResult, type PlannedService, type PlanScope, wasJudged } from './plan-release';
import { notStarted, type ServiceError } from './release-result';
import { runReleaseStep } from './steps/run-step';
import { endingOfReturn, undoCommitted } from './undo-committed';

type Result = DeployResult | Omit<ServiceError, 'name'>;

/** How a service ended. */
export interface Ended {
  readonly result: Result;
  /** What it runs now, if that is known. */
  readonly left: string | undefined;
  /** Whether it passed and was committed, be it after a rollout or after judging an image that ran already. */
  readonly isCommitted?: boolean | undefined;
}

/** A rollout that has passed, and stays open until every other has. */
interface OpenRollout {
  readonly rollout: Extract<Rolled, { state: 'passed' }>;
  stopWatching(): Promise<void>;
}

/** Carries out a plan that no service has refused. */
export class ReleaseRun {
  readonly #ended = new Map<string, Ended>();
  readonly #scope: PlanScope;
  readonly #log: ReleaseLog;
  readonly #stopRollouts: (reason: HashrollError) => void;
  readonly #handover: Handover | undefined;
  readonly #open = new Map<string, OpenRollout>();
  /** The services whose rollouts this release has started. */
  readonly #begun = new Set<string>();
  /** The service that failed first. After that none starts. */
  #firstFailed: string | undefined;
  /** Set once another release has taken over. Undoing the finished services is then its job. */
  #isSuperseded = false;

  constructor(
    scope: PlanScope,
    log: ReleaseLog,
    stopRollouts: (reason: HashrollError) => void,
    handover: Handover | undefined,
  ) {
    this.#handover = handover;
    this.#scope = scope;
    this.#log = log;
    this.#stopRollouts = stopRollouts;
  }

  async run(services: readonly PlannedService[]): Promise<ReadonlyMap<string, Ended>> {
    const { options, parallel } = this.#scope;
    if (this.#handover) return this.#runThroughOwner(services, this.#handover);
    if (!options.atomic) {
      await inOrder(services, parallel, async (one) => {
        await this.#roll(one);
        await this.#postDeploy(one);
      });
      return this.#ended;
    }

    await inOrder(services, parallel, (one) => this.#roll(one));
    if (this.#firstFailed === undefined) await this.#checkOthers(services);
    await Promise.all([...this.#open.values()].map((open) => open.stopWatching()));
    await inOrder(services, parallel, (one) => this.#commit(one));
    if (this.#isUndoing) await inOrder(reversed(services), parallel, (one) => this.#undo(one));
    // These wait for the whole release, as a step can't be undone.
    else await inOrder(services, parallel, (one) => this.#postDeploy(one));
    return this.#ended;
  }

  /**
   * The services run in order until each waits for the owner. After the owner's one change, they all roll at
   * once.
   */
  async #runThroughOwner(
    services: readonly PlannedService[],
    handover: Handover,
  ): Promise<ReadonlyMap<string, Ended>> {
    const { parallel } = this.#scope;
    handover.onFailure = (name) => {
      this.#firstFailed ??= name;
    };
    const rollouts: Promise<void>[] = [];
    await inOrder(services, parallel, (one) => {
      const waiting = handover.whenWaiting(one.name);
      const ended = this.#roll(one)
        .then(() => this.#undoTakenOver(one, handover))
        .finally(() => handover.leave(one.name));
      rollouts.push(ended);
      return Promise.race([waiting, ended]);
    });
    await Promise.all(rollouts);
    await inOrder(services, parallel, (one) => this.#postDeploy(one));
    return this.#ended;
  }

  /** A service that never started here must still go back, if a killed release had handed it to the owner. */
  async #undoTakenOver(planned: PlannedService, handover: Handover): Promise<void> {
    const { name, service, preflight, previous } = planned;
    if (!this.#isUndoing || this.#isSuperseded || this.#begun.has(name) || !preflight.owned?.open) return;
    const { result } = this.#ended.get(name) as Ended;
    const { target, timeoutMs } = service;
    const options = { target, timeoutMs, onEvent: this.#scope.reporter.about(name) };
    const back = await undoRollout(options, handover.forService(name)).catch((error: unknown) =>
      endedBy('failed', toHashrollError(error)),
    );
    const cause = (name === this.#firstFailed && result.error) || this.#undoCause();
    this.#endUndone(planned, result, endingOfReturn(back, cause, previous));
  }

  get #isUndoing(): boolean {
    const { atomic, autoRollback } = this.#scope.options;
    return this.#firstFailed !== undefined && atomic === true && autoRollback !== false;
  }

  async #roll(planned: PlannedService): Promise<void> {
    const { name, service, prepared, preflight } = planned;
    if (prepared.state === 'ended') return this.#end(name, { result: prepared.result, left: service.image });
    try {
      if (!(await this.#mayStart(planned)) || !(await this.#runSteps(planned, 'preDeploy'))) return;
      // Check again: during a long step, another service may have failed or another release begun.
      if (planned.steps.length > 0 && !(await this.#mayStart(planned))) return;
      this.#begun.add(name);
      const rolled = await prepared.roll();
      if (rolled.state === 'ended') this.#endRollout(planned, rolled.result);
      else if (this.#scope.options.atomic && !planned.mustReleaseLock && !this.#handover)
        this.#keepOpen(planned, rolled);
      else this.#endRollout(planned, await rolled.commit());
    } catch (error) {
      const failure = toHashrollError(error);
      if (failure.code === 'RELEASE_FAILED') this.#endNotStarted(planned);
      else this.#end(name, { result: { error: failure }, left: preflight.previous });
    }
  }

  async #mayStart(planned: PlannedService): Promise<boolean> {
    if (this.#firstFailed === undefined) await this.#checkOthers([planned]);
    if (this.#firstFailed === undefined) return true;
    if (this.#firstFailed !== planned.name) this.#endNotStarted(planned);
    return false;
  }

  /** If another release has taken over, the first of `services` ends as superseded. */
  async #checkOthers(services: readonly PlannedService[]): Promise<void> {
    const { others, id } = this.#scope;
    const [first] = services as [PlannedService];
    const names = services.map(({ name }) => name);
    // This throws only on an interrupt, which the next call to a platform reports.
    const superseded = await others.check(id, names).catch(() => undefined);
    if (!superseded) return;
    this.#isSuperseded = true;
    const result = { ...expectedResult(first), ...endedBy('superseded', superseded) };
    this.#end(first.name, { result, left: undefined });
  }

  /** Gives whether all passed. A step runs on to its end if another service fails. */
  async #runSteps(planned: PlannedService, stage: StepRecord['stage']): Promise<boolean> {
    const { name, service, preflight } = planned;
    const { options, reporter } = this.#scope;
    const onEvent = reporter.about(name);
    for (const step of planned.steps.filter(({ record }) => record.stage === stage)) {
      const { outcome, reason } = step.record;
      if (outcome === 'skipped') {
        onEvent({ type: 'message', text: `skipping ${step.record.name} (${reason})` });
        continue;
      }
      if (stage === 'preDeploy' && this.#firstFailed !== undefined) return this.#mayStart(planned);
      const scope = {
        service,
        previous: preflight.previous,
        log: this.#log,
        signal: options.signal,
        onEvent,
      };
      const failure = await runReleaseStep(step, scope);
      if (!failure) continue;

      const mayHaveChangedData = this.#log.stepsOf(name)?.some((one) => one.kind === 'run' && hasRun(one));
      const ending =
        stage === 'postDeploy'
          ? {
              ...endedBy('failed', failure.error),
              state: `${service.image} is deployed. Deploy it again to retry the step`,
            }
          : mayHaveChangedData
            ? {
                ...endedBy('failed', failure.error),
                state: 'it was not rolled out, but a step may have changed data',
              }
            : endedBy('refused', failure.error);
      const before = this.#ended.get(name) ?? { result: expectedResult(planned), left: preflight.previous };
      const result = { ...(before.result as DeployResult), ...ending, evidence: failure.evidence };
      this.#end(name, { ...before, result });
      return false;
    }
    return true;
  }

  /** Without `atomic`, a service that has just rolled gets its steps although another has failed. */
  async #postDeploy(planned: PlannedService): Promise<void> {
    const { result, isCommitted } = this.#ended.get(planned.name) as Ended;
    const mayRun = this.#firstFailed === undefined || (isCommitted && !this.#scope.options.atomic);
    const hasSteps = planned.steps.some(({ record }) => record.stage === 'postDeploy');
    if (!hasSteps || !mayRun || isFailure(result)) return;
    if (await this.#runSteps(planned, 'postDeploy'))
      this.#scope.reporter.about(planned.name)({ type: 'waiting', result });
  }

  #keepOpen(planned: PlannedService, rollout: OpenRollout['rollout']): void {
    const { name } = planned;
    const over = new AbortController();
    const watching = rollout.watch(over.signal).then((result) => {
      if (!result) return;
      this.#open.delete(name);
      this.#endRollout(planned, result);
    });
    const stopWatching = () => {
      over.abort();
      return watching;
    };
    this.#scope.reporter.about(name)({ type: 'waiting' });
    this.#open.set(name, { rollout, stopWatching });
  }

  async #commit(planned: PlannedService): Promise<void> {
    const open = this.#open.get(planned.name);
    if (!open || this.#isUndoing) return;
    this.#open.delete(planned.name);
    this.#endRollout(planned, await open.rollout.commit());
  }

  async #undo(planned: PlannedService): Promise<void> {
    const { name, previous, isInherited } = planned;
    const cause = this.#undoCause();
    const open = this.#open.get(name);
    if (open) this.#endRollout(planned, await open.rollout.undo(cause));

    // What is left to undo was either committed already, or changed by a killed release that this one took
    // over.
    const { result, left, isCommitted } = this.#ended.get(name) as Ended;
    const isChanged =
      isInherited || (isCommitted && !sameImage(left, previous) && planned.preflight.state === 'differs');
    if (!isChanged || left === undefined || this.#isSuperseded) return;
    const back = await undoCommitted(
      planned,
      this.#scope,
      (name === this.#firstFailed && result.error) || cause,
    );
    this.#endUndone(planned, result, back);
  }

  #endUndone(planned: PlannedService, result: Result, back: Ending | undefined): void {
    const { name, previous } = planned;
    if (!back) return;
    // A step that may have changed data needs a person, though the service is back.
    const outcome = 'outcome' in result && result.outcome === 'failed' ? 'failed' : back.outcome;
    const evidence = [result, back].flatMap((one) => ('evidence' in one && one.evidence) || []);
    this.#end(name, {
      result: {
        ...expectedResult(planned),
        ...result,
        ...back,
        ...(back.evidence && { evidence }),
        outcome,
        previous,
      },
      left: back.outcome === 'rolled-back' ? previous : undefined,
    });
  }

  #endRollout(planned: PlannedService, result: DeployResult): void {
    const { name, service, preflight } = planned;
    const runsPrevious = result.outcome === 'rolled-back' || result.outcome === 'refused';
    // What ran already was only being judged, so another service's failure leaves it as it is.
    if (preflight.state !== 'differs' && result.error?.code === 'RELEASE_FAILED')
      this.#end(name, { result: expectedResult(planned), left: service.image });
    else if (isFailure(result)) this.#end(name, { result, left: runsPrevious ? result.previous : undefined });
    else this.#end(name, { result, left: service.image, isCommitted: wasJudged(planned, result) });
  }

  #endNotStarted(planned: PlannedService): void {
    const result = notStarted(expectedResult(planned), this.#firstFailed as string);
    this.#end(planned.name, { result, left: planned.preflight.previous });
  }

  #end(name: string, ended: Ended): void {
    this.#ended.set(name, ended);
    this.#scope.reporter.about(name)({ type: 'waiting', result: ended.result });
    if (!isFailure(ended.result) || this.#firstFailed !== undefined) return;
    this.#firstFailed = name;
    this.#handover?.fail(name, this.#firstOutcome);
    if (this.#isUndoing) this.#stopRollouts(this.#undoCause());
  }

  get #firstOutcome(): DeployOutcome | undefined {
    const result = this.#ended.get(this.#firstFailed ?? '')?.result;
    return result && 'outcome' in result ? result.outcome : undefined;
  }

  #undoCause(): HashrollError {
    const what = this.#isSuperseded
      ? 'another release has taken over'
      : `${this.#firstFailed} ${failedAs(this.#firstOutcome)}`;
    return new HashrollError('RELEASE_FAILED', `undone, because ${what}`);
  }
}

/** A rollout whose record could not be written has an error too, but it serves and has passed. */
function isFailure(result: Result): boolean {
  return !('outcome' in result) || !['deployed', 'unchanged'].includes(result.outcome);
}
