import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError } from '@hashroll/errors';
import { sameImage } from './image';
import { REACHED, type SteppedRollout } from './stepped-rollout';
import type { Rollout, Target } from './target';

const POLL_MS = 1000;
/** A status doesn't say whether a failure is transient, so it must last this many polls in a row. */
const FAILURE_THRESHOLD = 3;
/** An autoscaler may have just added an instance, which is no failure. */
const SETTLE_MS = 60_000;

/** Adapts the `Rollout` of a custom target, which has no driver. Holds poll the target's `status`. */
export function toSteppedRollout(target: Target, rollout: Rollout, image: string): SteppedRollout {
  if (isStepped(rollout)) return rollout;
  return {
    ...watchedByStatus(target, image),
    previous: rollout.previous,
    advance: (until, call) => rollout.advance(until, call),
    commit: (call) => rollout.finish(call),
    diagnose: (call) => rollout.diagnose(call),
    rollBack: (call) => rollout.rollBack(call),
    halt: (call) => rollout.halt(call),
    close: () => rollout.close(),
  };
}

/** For an image that runs already but was never judged. It changes nothing, and so has nothing to undo. */
export function alreadyRunning(
  target: Target,
  image: string,
  timeoutMs: number,
): Pick<
  SteppedRollout,
  'pollIntervalMs' | 'recordPhase' | 'preview' | 'shift' | 'advance' | 'observe' | 'verify' | 'commit'
> {
  let idle: boolean | undefined;
  return {
    ...watchedByStatus(target, image),
    advance: async () => REACHED,
    // No lock is held, so someone may have deployed another image, which the gates would then have judged.
    async verify(call) {
      // Half of the stage's time at most, so that the cause below is given rather than a time-out.
      const deadline = performance.now() + Math.min(SETTLE_MS, timeoutMs / 2);
      for (;;) {
        const preflight = await target.preflight(image, call);
        idle = preflight.idle;
        if (preflight.state !== 'differs') return REACHED;
        const left = deadline - performance.now();
        if (left <= 0) {
          throw new HashrollError(
            'ROLLOUT_FAILED',
            `${image} no longer runs healthy on all of ${target.name}`,
            {
              hint: 'An instance failed during the bake, or someone else deployed. See what runs: hashroll status --env ENV',
            },
          );
        }
        await sleep(Math.min(2 * POLL_MS, left), undefined, { signal: call.signal });
      }
    },
    commit: async () => ({ state: 'reached', idle }),
  };
}

function onlyRolls(): Promise<never> {
  return Promise.reject(new HashrollError('ROLLOUT_FAILED', 'a target without a driver can only roll'));
}

/** Not `instanceof`, since an adapter may have loaded another copy of this package. */
function isStepped(rollout: Rollout): rollout is Rollout & SteppedRollout {
  return 'recordPhase' in rollout;
}

function watchedByStatus(
  target: Target,
  image: string,
): Pick<
  SteppedRollout,
  'pollIntervalMs' | 'recordPhase' | 'preview' | 'shift' | 'observe' | 'verify' | 'withdraw'
> {
  let consecutiveFailures = 0;
  return {
    pollIntervalMs: POLL_MS,
    recordPhase: async () => REACHED,
    preview: onlyRolls,
    shift: onlyRolls,
    verify: async () => REACHED,
    withdraw: async () => {},
    async observe(call) {
      const status = await target.status(call).catch(() => undefined);
      const failing = status?.instances.find((one) => one.state === 'failing' && sameImage(one.image, image));
      consecutiveFailures = failing ? consecutiveFailures + 1 : 0;
      if (consecutiveFailures < FAILURE_THRESHOLD) return REACHED;
      throw new HashrollError('ROLLOUT_FAILED', `${failing?.name} is failing on ${image}`);
    },
  };
}
