import { isDeepStrictEqual } from 'node:util';
import type { Call, Instance } from '@hashroll/deploy';
import { HashrollError, isHashrollError } from '@hashroll/errors';
import type { Change } from './change';
import { retry, THROUGH_AN_OUTAGE } from './connection/retry';
import { checkImage } from './containers';
import { HoldMonitor } from './failure/hold-monitor';
import { type FollowOptions, follow } from './follow';
import type { WorkloadObservation } from './observation';
import type { KubernetesOptions } from './options';
import {
  describeState,
  describeTerminating,
  hasFirstBatch,
  isComplete,
  isReady,
  isScheduled,
} from './progress';
import { isPausedByHashroll, type RollbackTarget } from './record';
import { isUntouched, templateToRestore } from './rollback-target';
import type { Snapshot } from './snapshot';
import { unblock } from './unblock';
import type { WorkloadClient } from './workload-client';
import { WorkloadWriter } from './workload-writer';

/** Called at each poll, to check the copy. Returns the instances of both the workload and the copy. */
export type OnPoll = (snapshot: Snapshot, call: Call) => Promise<readonly Instance[]>;

/** One run's steps on the user's workload. Each throws if it fails, with `SUPERSEDED` if someone else has changed the workload. */
export class WorkloadRollout {
  readonly writer: WorkloadWriter;
  readonly #containers: readonly string[];
  readonly #client: WorkloadClient;
  readonly #options: KubernetesOptions;
  /** Unset if there is only something to follow. */
  readonly #change: Change | undefined;
  /** Whether it takes over a paused rollout of the same template. */
  readonly #inheritsPause: boolean;
  readonly #onPoll: OnPoll;
  #direction: 'none' | 'forward' | 'back' = 'none';
  #monitor: HoldMonitor | undefined;

  constructor(
    client: WorkloadClient,
    options: KubernetesOptions,
    { snapshot: { workload }, containers }: WorkloadObservation,
    change: Change | undefined,
    onPoll: OnPoll,
  ) {
    this.#onPoll = onPoll;
    this.#containers = containers;
    this.writer = new WorkloadWriter(client, workload, containers);
    this.#client = client;
    this.#options = options;
    this.#change = change;
    this.#inheritsPause =
      isPausedByHashroll(workload) && isDeepStrictEqual(change?.template, workload.spec.template);
  }

  async rollFirstBatch(call: Call): Promise<void> {
    // Keep a killed run's pause. Its first batch has not been judged, and resuming even briefly would start
    // the second.
    await this.#start(this.#inheritsPause, call);
    // The controller starts the second batch the instant that the first is available, so the pause must
    // come before: as soon as a new pod has a node.
    const canPause = this.#change !== undefined && this.#client.kind === 'Deployment';
    const mustPause = ({ workload: { spec }, oldPods }: Snapshot) =>
      canPause && !spec.paused && spec.strategy?.type !== 'Recreate' && oldPods.length > 0;
    const isReached = async (snapshot: Snapshot) => {
      if (!mustPause(snapshot)) return hasFirstBatch(snapshot);
      if (snapshot.observed && snapshot.newPods.some(isScheduled))
        await this.writer.change({ paused: true }, call);
      return false;
    };
    const reached = await this.#follow(call, isReached, mustPause);
    this.#monitor = new HoldMonitor(reached, this.#containers, this.#options);
  }

  async rollAll(image: string, call: Call): Promise<void> {
    await this.#start(false, call);
    const reached = await this.#follow(call, (snapshot) => this.#isSettled(snapshot));
    checkImage(reached.newPods, this.#containers, image);
    this.#monitor = new HoldMonitor(reached, this.#containers, this.#options);
  }

  async verify(image: string, call: Call): Promise<void> {
    const reached = await this.#follow(call, (snapshot) => {
      const failure = this.#monitor?.failureIn(snapshot, call);
      if (failure) throw failure;
      return this.#isSettled(snapshot);
    });
    checkImage(reached.newPods, this.#containers, image);
    reportTerminating(reached, call);
  }

  /** For an observation during a hold. */
  failureIn(snapshot: Snapshot, call: Call): HashrollError | undefined {
    this.writer.checkUnchanged(snapshot.workload);
    return this.#monitor?.failureIn(snapshot, call);
  }

  /**
   * With `mayBeUntouched`, a workload that was never changed keeps its template. Pinning its tag would
   * restart it.
   */
  async startRestoring(wayBack: RollbackTarget, mayBeUntouched: boolean, call: Call): Promise<void> {
    this.#direction = 'back';
    const look = () => retry(THROUGH_AN_OUTAGE, call, () => this.#client.snapshot(call.signal));
    const stays = mayBeUntouched && isUntouched(await look(), wayBack);
    const template = stays ? undefined : await templateToRestore(wayBack, this.#options, call);
    await this.writer.change({ template, changeCause: wayBack.changeCause ?? null, paused: false }, call);
  }

  async awaitRestored(call: Call): Promise<void> {
    try {
      reportTerminating(await this.#follow(call, (snapshot) => this.#isSettled(snapshot)), call);
    } catch (cause) {
      if (!isHashrollError(cause, 'ROLLOUT_FAILED')) throw cause;
      const message = `the old template is back, but not healthy: ${cause.message}`;
      throw new HashrollError('ROLLBACK_FAILED', message, { hint: cause.hint, cause });
    }
  }

  async halt(call: Call): Promise<string> {
    const snapshot = await retry(THROUGH_AN_OUTAGE, call, () => this.#client.snapshot(call.signal));
    const { workload, oldPods, newPods } = snapshot;
    const state = describeState(snapshot);
    // With no new pod ready, the controller goes no further by itself, and a pause would only block kubectl.
    const spreads = oldPods.length > 0 && newPods.some(isReady);
    const paused =
      isPausedByHashroll(workload) || (spreads && this.#change !== undefined && this.#direction !== 'back');
    if (!paused) return state;
    try {
      await this.writer.change({ paused }, call);
      return `${state}; the rollout is paused until the next deploy or rollback`;
    } catch (error) {
      if (!isHashrollError(error, 'SUPERSEDED')) throw error;
      await this.writer.giveWay(call);
      return `${state}; ${error.message}`;
    }
  }

  async #start(keepsPause: boolean, call: Call): Promise<void> {
    const change = this.#direction === 'none' ? this.#change : undefined;
    if (this.#change) await this.writer.change({ ...change, paused: keepsPause ? undefined : false }, call);
    this.#direction = 'forward';
  }

  #follow(
    call: Call,
    isReached: FollowOptions['isReached'],
    pollFaster?: FollowOptions['pollFaster'],
  ): Promise<Snapshot> {
    const unblocking = async (snapshot: Snapshot) => {
      const direction = this.#direction === 'back' ? 'back' : 'forward';
      if (this.#change || direction === 'back') await unblock(this.#client, snapshot, direction, call);
      return isReached(snapshot);
    };
    const look = async () => {
      const snapshot = await this.#client.snapshot(call.signal);
      this.writer.checkUnchanged(snapshot.workload);
      return { snapshot, instances: await this.#onPoll(snapshot, call) };
    };
    return follow(
      { client: this.#client, graces: this.#options, look, isReached: unblocking, pollFaster },
      call,
    );
  }

  #isSettled(snapshot: Snapshot): boolean {
    return isComplete(snapshot) && !(this.#options.waitForTermination && snapshot.terminating.length > 0);
  }
}

export function reportTerminating(snapshot: Snapshot, { onEvent }: Call): void {
  const message = describeTerminating(snapshot);
  if (message) onEvent({ type: 'warning', code: 'PODS_TERMINATING', message });
}
