import type { Call, DeployRecord, DriverStep, Evidence, Instance, Intent } from '@hashroll/deploy';
import type { HashrollError } from '@hashroll/errors';
import type { Change } from './change';
import { BRIEFLY, retry } from './connection/retry';
import { Copy } from './copy/copy';
import type { CopySpec } from './copy/manifest';
import { idOf } from './copy/names';
import { specFor } from './copy/plan';
import {
  type CopyState,
  describeCopy,
  hasTraffic,
  isAllThatServes,
  isBeingPromoted,
  readCopyState,
} from './copy/state';
import { SPREAD_MS } from './copy/traffic';
import { collectEvidence } from './failure/evidence';
import { problemsOf } from './failure/problems';
import type { WorkloadObservation } from './observation';
import type { KubernetesOptions } from './options';
import { ROUTING_MS } from './progress';
import { type RollbackTarget, storedRecord, type TemplateVersion } from './record';
import type { Snapshot } from './snapshot';
import type { WorkloadClient } from './workload-client';
import { WorkloadRollout } from './workload-rollout';

export interface HoldObservation {
  readonly snapshot: Snapshot;
  readonly copyState: CopyState;
  readonly failure?: HashrollError | undefined;
}

/** One deploy or rollback. It decides for each step what the copy does, what the workload does, and in which order. */
export class Run {
  readonly #client: WorkloadClient;
  readonly #options: KubernetesOptions;
  readonly #workload: WorkloadRollout;
  readonly #copy: Copy;
  /** Unset in a rollback. */
  readonly #spec: CopySpec | undefined;
  /** The id of a copy that an earlier run left. */
  readonly #inheritedId: string | undefined;
  /**
   * Set if a killed blue-green rollout of this image had already passed. Its copy then keeps the traffic to
   * the end.
   */
  readonly #finishesSwitch: boolean;
  /** Whether a failure can only be the copy's. */
  #isCopyUnderTest = false;
  /** Whether the rollout may have gone no further than a copy. */
  #involvesCopy: boolean;

  constructor(
    client: WorkloadClient,
    options: KubernetesOptions,
    intent: Intent,
    first: WorkloadObservation,
    change: Change | undefined,
  ) {
    const { snapshot, copyState, containers } = first;
    this.#client = client;
    this.#options = options;
    this.#workload = new WorkloadRollout(client, options, first, change, (seen, call) =>
      this.#onPoll(seen, call),
    );
    this.#copy = new Copy(client, options, first, (workload) =>
      this.#workload.writer.checkUnchanged(workload),
    );
    const deploy = intent.purpose === 'deploy' ? intent : undefined;
    this.#spec = deploy && specFor(first, options, { ...deploy, kind: deploy.strategy?.kind ?? 'rolling' });
    this.#inheritedId = copyState.copy && idOf(copyState.copy.workload);
    this.#finishesSwitch =
      deploy !== undefined && isBeingPromoted(snapshot, copyState, containers, deploy.image);
    this.#involvesCopy =
      this.#copy.exists || first.record?.phase === 'smoke' || first.record?.phase === 'shifting';
  }

  writeRecord(record: DeployRecord<TemplateVersion>, call: Call): Promise<void> {
    return this.#workload.writer.writeRecord(record, call);
  }

  async apply(
    step: DriverStep,
    { run, next, previous }: DeployRecord<TemplateVersion>,
    call: Call,
  ): Promise<void> {
    const { image = '' } = next;
    switch (step.kind) {
      case 'preview':
        if (this.#options.watchOnly) return this.#workload.rollFirstBatch(call);
        return this.#tryCopy((spec) => this.#copy.preview(spec, call), call);
      case 'shift':
        return this.#tryCopy((spec) => this.#copy.shift(spec, step.share, call), call);
      case 'advance':
        return this.#advance(step.until, image, call);
      case 'verify':
        return this.#workload.verify(image, call);
      case 'withdraw':
        return void (await this.#copy.withdraw(call));
      case 'restore':
        return this.#restore(previous?.wayBack as RollbackTarget, call);
      case 'give-way':
        return this.#cleanUpAfterTakeover(run, call);
    }
  }

  /**
   * One poll during a hold. It writes nothing but the canary's EndpointSlices, to keep them in step with its
   * pods.
   */
  async observe(snapshot: Snapshot, call: Call): Promise<HoldObservation> {
    const failure = this.#workload.failureIn(snapshot, call);
    await this.#copy.attend(snapshot, call);
    return { snapshot, copyState: this.#copy.state, failure: failure ?? this.#copy.failureInHold(call) };
  }

  async diagnose(call: Call): Promise<Evidence[]> {
    const snapshot = await retry(BRIEFLY, call, async () => {
      const state = this.#isCopyUnderTest
        ? await readCopyState(this.#client, this.#options, call.signal)
        : undefined;
      return state ? state.copy : this.#client.snapshot(call.signal);
    });
    return snapshot ? collectEvidence(this.#client, snapshot, call) : [];
  }

  /**
   * Leaves the copy running, for debugging. A canary loses its traffic, since nothing would keep its
   * endpoints up to date. A blue-green switch stays as it is.
   */
  async halt(call: Call): Promise<string> {
    if (this.#copy.exists && !this.#options.watchOnly) {
      await this.#copy.refresh(call);
      if (!this.#copy.state.isSwitched) await this.#copy.withdraw(call);
    }
    return [await this.#workload.halt(call), describeCopy(this.#copy.state)].filter(Boolean).join('; ');
  }

  async #tryCopy(step: (spec: CopySpec) => Promise<void>, call: Call): Promise<void> {
    await this.#clearLeftover(call);
    this.#isCopyUnderTest = true;
    this.#involvesCopy = true;
    // That copy has the image, so smoke tests can run on it as it is.
    if (this.#finishesSwitch) call.onEvent({ type: 'fleet', instances: this.#copy.instances });
    else await step(this.#spec as CopySpec);
  }

  async #advance(until: 'first-batch' | 'all', image: string, call: Call): Promise<void> {
    await this.#clearLeftover(call);
    // Pods that turned unready got no requests, so a gate on the Service's traffic may have passed without them.
    if (this.#copy.isOwn) await this.#copy.awaitHealthy(call);
    this.#isCopyUnderTest = false;
    // The smoke tests are over, and the rollout may need the room that their pod takes.
    if (this.#copy.isOwn && !hasTraffic(this.#copy.state)) await this.#copy.remove(ROUTING_MS, call);
    if (until === 'first-batch') {
      await this.#workload.rollFirstBatch(call);
      return this.#clearLeftover(call);
    }
    await this.#workload.rollAll(image, call);
    if (!this.#options.watchOnly) await this.#copy.remove(ROUTING_MS, call);
  }

  /** A copy that is all that serves stays until the workload has a ready pod. */
  async #clearLeftover(call: Call): Promise<void> {
    if (this.#copy.isOwn || this.#finishesSwitch || this.#options.watchOnly) return;
    if (await this.#copy.withdraw(call)) await this.#copy.remove(ROUTING_MS, call);
  }

  async #restore(wayBack: RollbackTarget, call: Call): Promise<void> {
    // An error here must not keep the template from being restored. The removal below will hit it again.
    const isWithdrawn = await this.#copy.withdraw(call).catch(() => false);
    await this.#workload.startRestoring(wayBack, this.#involvesCopy, call);
    this.#isCopyUnderTest = false;
    if (isWithdrawn) await this.#copy.remove(SPREAD_MS, call);
    await this.#workload.awaitRestored(call);
    await this.#copy.remove(SPREAD_MS, call);
  }

  async #cleanUpAfterTakeover(run: string | undefined, call: Call): Promise<void> {
    try {
      await this.#workload.writer.giveWay(call);
    } finally {
      if (this.#copy.exists) await this.#copy.refresh(call);
      if (!this.#isCopyTheirs(run)) await this.#copy.remove(SPREAD_MS, call);
    }
  }

  /** A run that has taken over may have made a copy of its own, or need ours until the workload has a ready pod. */
  #isCopyTheirs(ourRun: string | undefined): boolean {
    const { state, snapshot } = this.#copy;
    if (!state.copy) return false;
    if (![this.#spec?.id, this.#inheritedId].includes(idOf(state.copy.workload))) return true;
    return isAllThatServes(snapshot, state) && (storedRecord(snapshot.workload)?.id ?? ourRun) !== ourRun;
  }

  /** At each poll while the workload rolls. */
  async #onPoll(snapshot: Snapshot, call: Call): Promise<Instance[]> {
    await this.#copy.attend(snapshot, call);
    const failure = this.#copy.failure(call);
    this.#isCopyUnderTest ||= failure !== undefined;
    if (failure) throw failure;
    if (this.#copy.isOwn && !this.#copy.state.isSwitched && lacksRoom(snapshot)) {
      call.onEvent({ type: 'message', text: 'removing the canary, to make room for the rollout' });
      await this.#copy.remove(ROUTING_MS, call);
    }
    return this.#copy.instances;
  }
}

function lacksRoom(snapshot: Snapshot): boolean {
  const problems = problemsOf(snapshot, new Map(), snapshot.now);
  return problems.some(({ kind }) => kind === 'creation' || kind === 'unschedulable');
}
