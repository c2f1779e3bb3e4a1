import type { Deployment, DeploymentConfiguration } from '@aws-sdk/client-ecs';
import type { Call, DriverStep, Evidence, Instance, Journal, StepResult } from '@hashroll/deploy';
import { HashrollError, isHashrollError, messageOf } from '@hashroll/errors';
import type { StrategyPlan } from '@hashroll/rollout';
import { isRefusal } from './aws-error';
import { stopReason } from './failed-tasks';
import { type EcsObservation, observe, observeService } from './observe';
import { isRestored, usableVersion } from './previous-image';
import { causeOf, type Progress } from './progress';
import type { EcsVersion } from './record';
import { Reporter } from './reporter';
import { shortName } from './revisions';
import {
  changedSettings,
  primaryOf,
  readService,
  runs,
  shiftsTraffic,
  superseded,
  updateService,
} from './service';
import { isOngoing } from './service-deployment';
import { Preview } from './smoke/preview';
import { type Ecs, instancesOf, readSnapshot, type Snapshot } from './snapshot';
import { PauseHooks } from './strategy/pause-hooks';
import { fitsPlan } from './strategy/plan-traffic';
import { type Goal, Tracker } from './tracker';

/** The steps of one run. ECS rolls by itself, so each starts or stops a deployment and follows it. */
export class EcsRollout {
  readonly #ecs: Ecs;
  readonly #journal: Journal<EcsVersion>;
  readonly #reporter: Reporter;
  readonly #atStart: Snapshot;
  readonly #plan: StrategyPlan | undefined;
  readonly #preview: Preview;
  /** Unset unless the user has opted in. */
  readonly #hooks: PauseHooks | undefined;
  /** Follows the primary deployment, as far as this run has made or accepted it. */
  #tracker: Tracker;
  /** The state of our UpdateService call. `in-doubt` means it got no clear answer, and so may have been applied. */
  #update: 'to-do' | 'in-doubt' | 'done' = 'to-do';
  /** The ARNs of the tasks that had failed when the last step was reached. */
  #tolerated: (string | undefined)[] = [];
  /** Whether ECS has been asked to roll the deployment back, by anyone. */
  #isStopping = false;

  constructor(
    ecs: Ecs,
    { snapshot, record }: EcsObservation,
    journal: Journal<EcsVersion>,
    plan: StrategyPlan | undefined,
  ) {
    const { primary } = snapshot;
    // A run that carries on with a deployment counts and reports what has happened to it so far.
    const isOpen = record?.state === 'unfinished' || primary.rolloutState !== 'COMPLETED';
    const resumes = isOpen && runs(primary, journal.record.next);
    this.#ecs = ecs;
    this.#journal = journal;
    this.#plan = plan;
    this.#preview = new Preview(ecs, snapshot.containers[0]);
    this.#hooks = ecs.aws.options.answerPauseHooks ? new PauseHooks(ecs.aws, journal) : undefined;
    this.#atStart = resumes ? { ...snapshot, tasks: [] } : snapshot;
    this.#reporter = new Reporter(ecs, snapshot, resumes ? primary.createdAt : undefined);
    this.#tracker = new Tracker(ecs, this.#reporter, primary, this.#atStart);
  }

  async apply(step: DriverStep, call: Call): Promise<StepResult> {
    const previous = this.#journal.record.previous as EcsVersion;
    switch (step.kind) {
      case 'shift':
        return this.#advance({ share: step.share }, call);
      case 'advance':
        return this.#advance(step.until, call);
      case 'verify':
        return this.#advance('all', call);
      case 'preview':
        await this.#startPreview(call);
        break;
      case 'withdraw':
        // Stopping a rolling deployment takes no traffic off its tasks any sooner than `restore` does.
        if (this.#update === 'done' && shiftsTraffic(this.#atStart.service))
          await this.#askToStop(previous, call);
        break;
      case 'restore':
        await this.#restore(previous, call);
        break;
      case 'give-way':
        // Any other task for smoke tests may be that of the run which has taken over.
        await this.#preview.stop('own', call);
    }
    return { state: 'reached' };
  }

  /** ECS can't pause a deployment, so this only stops the smoke-test task. */
  async halt(call: Call): Promise<void> {
    if (this.#preview.isActive) await this.#preview.stop('all', call);
  }

  /** One poll during a hold. A single crash of a task that has served fails the rollout. */
  async observe(call: Call): Promise<EcsObservation> {
    if (this.#preview.isActive) return this.#observePreview(call);
    const tracker = this.#tracker;
    const { next } = this.#journal.record;
    const seen = await tracker.poll(call);
    this.#hooks?.noteInHold(seen.serviceDeployment);
    const crashed = seen.failed.find(
      ({ taskArn: arn }) => tracker.served.has(shortName(arn)) && !this.#tolerated.includes(arn),
    );
    const cause = tracker.isReverted(seen)
      ? causeOf(seen, next.id)
      : crashed && `a task of ${next.id} failed: ${stopReason(crashed)}`;
    const failure = cause ? new HashrollError('ROLLOUT_FAILED', cause) : tracker.problem;
    // `current` is empty so that ECS's own rollback isn't mistaken for a takeover. The tracker detects real
    // ones.
    return {
      ...(await observe(this.#ecs, seen, { serviceDeployment: seen.serviceDeployment }, call)),
      current: [],
      failure,
    };
  }

  async diagnose(call: Call): Promise<Evidence[]> {
    if (this.#preview.hasRun && this.#update === 'to-do') return this.#preview.evidence(call);
    // A task may have failed since the last poll. What is known is worth giving even if this look fails.
    await this.#tracker.poll(call).catch(() => {});
    return this.#reporter.evidence(call);
  }

  async #startPreview(call: Call): Promise<void> {
    await this.#preview.stop('all', call);
    const { snapshot } = await observeService(this.#ecs, call);
    // It comes first, so that the tests go to it and not to a task of an unfinished deployment.
    const report = (instance: Instance) => this.#reporter.fleet([instance, ...instancesOf(snapshot)], call);
    await this.#preview.start(snapshot, this.#journal.record.next, report, call);
  }

  /** One poll during smoke tests. The service's own failures are ignored, since this deploy may be their fix. */
  async #observePreview(call: Call): Promise<EcsObservation> {
    const { instance, failure } = await this.#preview.poll(call);
    const seen = await observeService(this.#ecs, call);
    this.#checkOwn(seen.snapshot.primary);
    return { ...seen, instances: [instance, ...instancesOf(seen.snapshot)], current: [], failure };
  }

  async #advance(goal: Goal, call: Call): Promise<StepResult> {
    const { next, previous } = this.#journal.record;
    if (this.#update !== 'done') await this.#start(next, call);
    this.#hooks?.beginStep();
    const seen = await this.#tracker.follow(goal, call, this.#hooks);
    this.#tolerated = seen.failed.map(({ taskArn }) => taskArn);
    if (!this.#tracker.isReverted(seen)) return { state: 'reached' };

    const cause = causeOf(seen, next.id);
    // The result gives the cause.
    call.onEvent({ type: 'warning', code: 'ECS_ROLLING_BACK', message: `ECS is rolling back ${next.id}` });
    const evidence = await this.#reporter.evidence(call).catch(() => []);
    // If ECS's rollback fails, the error below makes the caller run `restore`, which tries again and reports
    // why.
    const end = await this.#awaitRollback(seen, call).catch((error: unknown) => {
      if (isHashrollError(error, 'SUPERSEDED')) throw error;
    });
    if (!end || !previous || !isRestored(end, previous)) throw new HashrollError('ROLLOUT_FAILED', cause);
    return { state: 'rolled-back', cause, evidence };
  }

  async #start(next: EcsVersion, call: Call): Promise<void> {
    // UpdateService has no compare-and-swap, so check for a takeover just before it. Rewriting the record
    // fails if a later run has written one, and reading the service shows anyone else's deployment.
    await this.#journal.amend({}, call);
    await this.#preview.stop('all', call);
    const before = await this.#readOwn(call);
    const settings = changedSettings(before.service, this.#ecs.aws.options);
    const isUnderWay = runs(before.primary, next) && before.primary.rolloutState !== 'FAILED';
    if (!fitsPlan(before.service, this.#plan, isUnderWay)) {
      const message =
        "the service's strategy or deployment has changed since the preflight planned its steps";
      throw new HashrollError('ROLLOUT_FAILED', message, { hint: 'Deploy again.' });
    }
    if (isUnderWay) this.#hooks?.takeOver();
    if (isUnderWay && !settings) {
      call.onEvent({
        type: 'message',
        text: `attached to the deployment ${before.primary.id} of ${next.id}`,
      });
    } else {
      await this.#deploy(next, before, call, settings).catch((error: unknown) => {
        if (!isRefusal(error)) this.#update = 'in-doubt';
        throw error;
      });
    }
    this.#update = 'done';
  }

  async #restore(previous: EcsVersion, call: Call): Promise<void> {
    const wasInSmokeTests = this.#preview.isActive;
    await this.#preview.stop('all', call);
    const { primary } = this.#atStart;
    if (wasInSmokeTests && runs(primary, previous) && (primary.rolloutState ?? 'COMPLETED') === 'COMPLETED') {
      // The service was never updated, so there is nothing to wait for, however unhealthy it is.
      const snapshot = await readSnapshot(this.#ecs, call);
      this.#checkOwn(snapshot.primary);
      return this.#reporter.fleet(instancesOf(snapshot), call);
    }
    let seen = this.#update === 'in-doubt' ? await this.#readOwn(call) : await this.#stop(previous, call);
    let mustDeploy = this.#update === 'in-doubt' || seen.primary.rolloutState === 'FAILED';
    // The loop repeats if the old revision's tag turns out to have moved. The second deployment is by digest.
    for (let version = previous; mustDeploy || !isRestored(seen, version); mustDeploy = false) {
      version = await usableVersion(this.#ecs, version, seen, call);
      if (version !== previous) await this.#journal.amend({ previous: version }, call);
      await this.#deploy(version, seen, call);
      seen = await this.#awaitRollback(undefined, call);
    }
  }

  /**
   * Asks ECS to roll back a deployment that is still in progress, if it can. That reuses the old tasks and
   * moves the traffic back at once. A new deployment would go through every step of the strategy.
   */
  async #askToStop(previous: EcsVersion, call: Call): Promise<Progress> {
    const { aws } = this.#ecs;
    const seen = await this.#tracker.poll(call);
    const { serviceDeployment, service, primary } = seen;
    const { status = '', serviceDeploymentArn } = serviceDeployment ?? {};
    // ECS returns to the latest completed deployment, which need not be our way back.
    const completed = service.deployments?.find(({ rolloutState }) => rolloutState === 'COMPLETED');
    const canStop = /^(PENDING|IN_PROGRESS)$/.test(status) && runs(completed, previous);
    this.#isStopping ||= status.startsWith('ROLLBACK_');
    if (!serviceDeployment || !canStop || runs(primary, previous) || this.#isStopping) return seen;
    try {
      if (!(await this.#hooks?.rollBack(serviceDeployment, call)))
        await aws.send('StopServiceDeployment', { serviceDeploymentArn, stopType: 'ROLLBACK' }, call);
      this.#isStopping = true;
      return seen;
    } catch (error) {
      call.signal.throwIfAborted();
      aws.warn(call, 'NOT_STOPPED', `The rollback is a new deployment, as ${messageOf(error)}`);
      return this.#tracker.poll(call);
    }
  }

  async #stop(previous: EcsVersion, call: Call): Promise<Snapshot> {
    let seen = await this.#askToStop(previous, call);
    while (this.#isStopping && isOngoing(seen.serviceDeployment) && !this.#tracker.isReverted(seen)) {
      await this.#ecs.aws.pause(call);
      seen = await this.#tracker.poll(call);
    }
    const isReturning = runs(seen.primary, previous) && seen.primary.rolloutState !== 'FAILED';
    return isReturning ? this.#awaitRollback(seen, call) : seen;
  }

  /**
   * Waits for the rollback. If `seen` has another primary deployment than the tracked one, it tracks that
   * instead.
   */
  async #awaitRollback(seen: Snapshot | undefined, call: Call): Promise<Progress> {
    if (seen && this.#tracker.isReverted(seen))
      this.#tracker = new Tracker(this.#ecs, this.#reporter, seen.primary, seen, this.#tracker);
    const end = await this.#tracker.follow('all', call, this.#hooks);
    if (!this.#tracker.isReverted(end)) return end;
    throw new HashrollError('ROLLOUT_FAILED', causeOf(end, this.#tracker.deployment.taskDefinition));
  }

  async #deploy(version: EcsVersion, before: Snapshot, call: Call, settings?: DeploymentConfiguration) {
    const { arn } = await this.#ecs.revisions.get(version.id, call);
    // A FAILED deployment starts no more tasks, and naming its revision again starts no new one.
    const force = (runs(before.primary, version) && before.primary.rolloutState === 'FAILED') || undefined;
    const change = { taskDefinition: arn, deploymentConfiguration: settings, forceNewDeployment: force };
    const deployment = await updateService(this.#ecs.aws, change, call);
    if (deployment.id !== this.#tracker.deployment.id)
      this.#tracker = new Tracker(this.#ecs, this.#reporter, deployment, before);
  }

  /** Reads the service while no deployment of this run is known, and throws if someone else has started one. */
  async #readOwn(call: Call): Promise<Snapshot> {
    const service = await readService(this.#ecs.aws, call);
    const primary = primaryOf(service) ?? this.#atStart.primary;
    this.#checkOwn(primary);
    return { ...this.#atStart, service, primary };
  }

  #checkOwn(primary: Deployment): void {
    const mayBeOurs = this.#update === 'in-doubt' && runs(primary, this.#journal.record.next);
    const isNewer = Number(primary.createdAt) > Number(this.#atStart.primary.createdAt);
    if (isNewer && !mayBeOurs) throw superseded(primary);
  }
}
