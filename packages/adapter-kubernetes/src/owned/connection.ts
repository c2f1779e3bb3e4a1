import {
  type Call,
  type Connection,
  type DeployRecord,
  type DriverStep,
  type Intent,
  parseImage,
  type Version,
} from '@hashroll/deploy';
import { HashrollError, isHashrollError } from '@hashroll/errors';
import { BRIEFLY, retry, THROUGH_AN_OUTAGE } from '../connection/retry';
import { NO_COPY, readCopyState } from '../copy/state';
import { collectEvidence } from '../failure/evidence';
import { toObservation } from '../observation';
import type { KubernetesOptions } from '../options';
import { describeState } from '../progress';
import { missingRightsToFollow } from '../rights';
import type { Snapshot } from '../snapshot';
import { chooseContainers, imageOf } from '../template';
import type { WorkloadClient } from '../workload-client';
import { Follower } from './follower';
import { type OwnedObservation, toOwnedObservation } from './observation';
import { preflightOwned } from './preflight';
import { RecordStore } from './record-store';
import { Trial } from './trial';

/** A workload that Helm, git or other commands write. hashroll writes only its record and its copy. */
export function connectOwned(
  client: WorkloadClient,
  options: KubernetesOptions,
  service: string,
  intent: Intent,
): Connection<Version, OwnedObservation> {
  const store = new RecordStore(client, service);
  const follower = new Follower(client, options);
  const request = intent.purpose === 'preflight' ? intent.request : undefined;
  const isRun = intent.purpose === 'deploy' || intent.purpose === 'rollback';
  let containers: readonly string[] = [];
  let hasLooked = false;
  let isFollowing = false;
  let isRestoring = false;
  /** Unset if the workload did not exist when the run began. */
  let trial: Trial | undefined;

  function findSnapshot(signal: AbortSignal): Promise<Snapshot | undefined> {
    return client.snapshot(signal).catch((error: unknown) => {
      if (isHashrollError(error, 'WORKLOAD_NOT_FOUND')) return undefined;
      throw error;
    });
  }

  async function look(call: Call): Promise<OwnedObservation> {
    const [snapshot, record, foundCopy] = await Promise.all([
      findSnapshot(call.signal),
      store.read(call.signal),
      trial ? NO_COPY : readCopyState(client, options, call.signal),
    ]);
    if (!snapshot) {
      const failure = isFollowing
        ? new HashrollError('WORKLOAD_NOT_FOUND', `${client.title} has been deleted`)
        : undefined;
      return { ...toOwnedObservation(undefined, record), failure };
    }
    const { template } = snapshot.workload.spec;
    // The owner may rename a container. Until it does, one that has got a wrong image is still the service's.
    if (containers.length === 0 || containers.some((name) => imageOf(template, name) === undefined))
      containers = chooseContainers(
        template,
        options,
        'image' in intent ? intent.image : (record?.next.image ?? ''),
      );
    const seen = await trial?.observe(snapshot, call);
    const live = toObservation(snapshot, seen?.copyState ?? foundCopy, containers, options);
    if (isRun && !hasLooked) trial = new Trial(client, options, intent, live);
    return {
      ...toOwnedObservation(live, record),
      failure: seen?.failure ?? follower.failureIn(snapshot, call),
    };
  }

  async function apply(step: DriverStep, { next, previous }: DeployRecord, call: Call): Promise<void> {
    switch (step.kind) {
      case 'preview':
        return trial?.preview(call);
      case 'shift':
        return trial?.shift(step.share, call);
      case 'advance':
        isFollowing = true;
        return follower.advance(step.until, { version: next, containers, previous }, call);
      case 'verify':
        isFollowing = true;
        return follower.verify({ version: next, containers, previous }, call);
      case 'withdraw':
        return trial?.withdraw(call);
      case 'restore':
        await trial?.remove(call);
        isRestoring = true;
        return previous && follower.restore({ version: previous, containers }, call);
      case 'give-way':
        return trial?.giveWay(call);
    }
  }

  return {
    obstacle: (call) => retry(BRIEFLY, call, () => missingRightsToFollow(client, store.name, call.signal)),
    async observe(call) {
      const observation = await retry(isRun && hasLooked ? THROUGH_AN_OUTAGE : BRIEFLY, call, () =>
        look(call),
      );
      hasLooked = true;
      return observation;
    },
    preflight: (proposal, call) =>
      retry(BRIEFLY, call, () => preflightOwned(client, options, proposal, request, call)),
    createVersion: async ({ image }) => ({ id: parseImage(image).digest ?? image, image }),
    readRecord: (call) => store.readBeforeWrite(call),
    writeRecord: (record, call) => store.write(record, call),
    async apply(step, { record }, call) {
      await apply(step, record, call);
      return { state: 'reached' };
    },
    endTrial: async (call) => trial?.end(call),
    async diagnose(call) {
      const snapshot = await retry(BRIEFLY, call, async () => {
        if (trial?.isUnderWay) return (await readCopyState(client, options, call.signal)).copy;
        // Until the owner has set the image, the pods have nothing to say about it.
        return isFollowing || isRestoring ? findSnapshot(call.signal) : undefined;
      });
      return snapshot ? collectEvidence(client, snapshot, call) : [];
    },
    async halt(call) {
      const copy = await trial?.halt(call);
      const snapshot = await retry(THROUGH_AN_OUTAGE, call, () => findSnapshot(call.signal));
      const image = snapshot && imageOf(snapshot.workload.spec.template, containers[0] ?? '');
      const state = snapshot
        ? `the workload has ${image}; ${describeState(snapshot)}`
        : 'the workload does not exist';
      return [state, copy].filter(Boolean).join('; ');
    },
    close: async () => {},
  };
}
