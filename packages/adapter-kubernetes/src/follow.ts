import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, Instance } from '@hashroll/deploy';
import { HashrollError } from '@hashroll/errors';
import { retry, THROUGH_AN_OUTAGE } from './connection/retry';
import { FailureDetector, type GracePeriods } from './failure/failure-detector';
import { type Events, objectsToDiagnose, problemsOf } from './failure/problems';
import type { Snapshot } from './snapshot';
import type { WorkloadClient } from './workload-client';

export interface FollowOptions {
  readonly client: WorkloadClient;
  readonly graces: GracePeriods;
  /** One poll, which may be repeated. */
  look(): Promise<PollResult>;
  /** Asked at every poll. */
  isReached(snapshot: Snapshot): Promise<boolean> | boolean;
  /** Whether to poll faster, because something must be done the moment that it is possible. */
  readonly pollFaster?: ((snapshot: Snapshot) => boolean) | undefined;
}

export interface PollResult {
  /** Of what is followed: the workload, or its copy. */
  readonly snapshot: Snapshot;
  /** The instances of both the workload and its copy. */
  readonly instances: readonly Instance[];
}

const POLL_MS = 400;
const FAST_POLL_MS = 100;
/** A pod may wait many minutes for a new node, and polling fast for so long would strain the API server. */
const FAST_POLL_LIMIT_MS = 60_000;
const EVENTS_MS = 3_000;
/** A slow start is reported only after this long. */
const REPORT_SLOW_AFTER_MS = 10_000;

/**
 * Polls until `isReached`, or throws with the cause of a failure. It doesn't use the watch API, because a
 * broken watch looks the same as a rollout that makes no progress.
 */
export async function follow(
  { client, graces, look, isReached, pollFaster }: FollowOptions,
  call: Call,
): Promise<Snapshot> {
  const { signal, onEvent } = call;
  const mentioned = new Set<string>();
  let detector: FailureDetector | undefined;
  let since: number | undefined;
  let events: Events = new Map();
  let eventsAt = 0;
  let fleet = '';
  // This clock leaves out API outages, so that they don't use up a pod's grace period.
  let clock = 0;

  for (let polledAt = performance.now(); ; ) {
    const { snapshot, instances } = await retry(THROUGH_AN_OUTAGE, call, look);
    const isUrgent = clock < FAST_POLL_LIMIT_MS && pollFaster?.(snapshot);
    const pollMs = client.pollIntervalMs(isUrgent ? FAST_POLL_MS : POLL_MS);
    clock += Math.min(performance.now() - polledAt, pollMs + 5000);
    polledAt = performance.now();

    if (fleet !== JSON.stringify(instances)) onEvent({ type: 'fleet', instances });
    fleet = JSON.stringify(instances);
    if (await isReached(snapshot)) return snapshot;

    // Timestamps are in whole seconds, and the write came just before.
    since ??= snapshot.now - 3000;
    detector ??= new FailureDetector(graces, snapshot);
    if (snapshot.observed) {
      let judgement = detector.judge(snapshot, problemsOf(snapshot, events, since), clock);
      if (judgement.verdict || clock - eventsAt >= EVENTS_MS) {
        events = await readEvents(client, snapshot, signal);
        eventsAt = clock;
        judgement = detector.judge(snapshot, problemsOf(snapshot, events, since), clock);
      }
      const { problem, idleMs, verdict } = judgement;
      if (verdict) throw new HashrollError('ROLLOUT_FAILED', verdict, { hint: problem?.hint });
      if (
        problem &&
        !mentioned.has(problem.kind) &&
        (problem.severity !== 'slow' || idleMs >= REPORT_SLOW_AFTER_MS)
      ) {
        mentioned.add(problem.kind);
        onEvent({ type: 'warning', code: 'POD_TROUBLE', message: problem.message });
      }
    }
    await sleep(pollMs, undefined, { signal });
  }
}

/** Events only add detail, so a rollout goes on without them. */
async function readEvents(client: WorkloadClient, snapshot: Snapshot, signal: AbortSignal): Promise<Events> {
  const read = objectsToDiagnose(snapshot).map(
    async (object) => [object.metadata.uid, await client.eventsOf(object, signal).catch(() => [])] as const,
  );
  return new Map(await Promise.all(read));
}
