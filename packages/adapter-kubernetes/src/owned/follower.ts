import { type Call, parseImage, type Version } from '@hashroll/deploy';
import { HashrollError, isHashrollError } from '@hashroll/errors';
import { checkImage } from '../containers';
import { NO_COPY } from '../copy/state';
import { HoldMonitor } from '../failure/hold-monitor';
import { follow } from '../follow';
import { instancesOf } from '../instances';
import type { KubernetesOptions } from '../options';
import { hasFirstBatch, isAboutToEnd, isComplete } from '../progress';
import type { Snapshot } from '../snapshot';
import { imageOf } from '../template';
import { unblock } from '../unblock';
import type { WorkloadClient } from '../workload-client';
import { reportTerminating } from '../workload-rollout';
import { idOfImages } from './observation';

/** What the owner has set a workload to run, and where. */
export interface Followed {
  readonly version: Version;
  readonly containers: readonly string[];
  /** Its return is a failure, since the owner may still have the new image. */
  readonly previous?: Version | undefined;
}

/**
 * Follows the rollouts that an owner starts. A third image is `SUPERSEDED`. It writes nothing, but may delete a
 * StatefulSet's pod, which is the controller's and not the owner's.
 */
export class Follower {
  readonly #client: WorkloadClient;
  readonly #options: KubernetesOptions;
  #monitor: HoldMonitor | undefined;
  #direction: 'forward' | 'back' = 'forward';

  constructor(client: WorkloadClient, options: KubernetesOptions) {
    this.#client = client;
    this.#options = options;
  }

  async advance(until: 'first-batch' | 'all', followed: Followed, call: Call): Promise<void> {
    const reached = await (until === 'all'
      ? this.#settle(followed, call)
      : this.#follow(followed, (snapshot) => snapshot.observed && hasFirstBatch(snapshot), call));
    this.#monitor ??= new HoldMonitor(reached, followed.containers, this.#options);
  }

  async verify(followed: Followed, call: Call): Promise<void> {
    reportTerminating(await this.#settle(followed, call), call);
  }

  async restore(followed: Followed, call: Call): Promise<void> {
    this.#monitor = undefined;
    this.#direction = 'back';
    await this.verify(followed, call).catch((cause: unknown) => {
      if (!isHashrollError(cause, 'ROLLOUT_FAILED')) throw cause;
      const message = `the old version is set again, but: ${cause.message}`;
      throw new HashrollError('ROLLBACK_FAILED', message, { hint: cause.hint, cause });
    });
  }

  /** For an observation during a hold. */
  failureIn(snapshot: Snapshot, call: Call): HashrollError | undefined {
    return this.#monitor?.failureIn(snapshot, call);
  }

  async #settle(followed: Followed, call: Call): Promise<Snapshot> {
    const isSettled = (snapshot: Snapshot) => {
      const failure = this.failureIn(snapshot, call);
      if (failure) throw failure;
      return isComplete(snapshot) && !(this.#options.waitForTermination && snapshot.terminating.length > 0);
    };
    const reached = await this.#follow(followed, isSettled, call);
    const { version, containers } = followed;
    const { image = '' } = version;
    // A tag that the owner has put back may have moved since. Only the first container's digest is on record.
    const checked = version.id.includes(' ') ? containers.slice(0, 1) : containers;
    if (parseImage(image).digest) checkImage(reached.newPods, checked, image);
    return reached;
  }

  #follow(
    { version, containers, previous }: Followed,
    isReached: (snapshot: Snapshot) => boolean,
    call: Call,
  ): Promise<Snapshot> {
    const look = async () => {
      const snapshot = await this.#client.snapshot(call.signal);
      const { template, paused } = snapshot.workload.spec;
      const id = idOfImages(template, containers);
      if (id !== version.id && id === previous?.id)
        throw new HashrollError('ROLLOUT_FAILED', `someone else has put ${previous.image} back`);
      if (id !== version.id)
        throw new HashrollError(
          'SUPERSEDED',
          `someone else has deployed ${imageOf(template, containers[0] ?? '')}`,
        );
      // A pause is a person's decision, and waiting through it would hang.
      if (paused && !isComplete(snapshot))
        throw new HashrollError('SUPERSEDED', 'someone else paused the Deployment');
      return {
        snapshot,
        instances: instancesOf(snapshot, NO_COPY, { containers, port: this.#options.port }),
      };
    };
    const unblocking = async (snapshot: Snapshot) => {
      await unblock(this.#client, snapshot, this.#direction, call);
      return isReached(snapshot);
    };
    return follow(
      { client: this.#client, graces: this.#options, look, isReached: unblocking, pollFaster: isAboutToEnd },
      call,
    );
  }
}
