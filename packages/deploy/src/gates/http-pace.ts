import { formatShare, RateProof } from '@hashroll/rollout';
import type { Notice } from '../call';
import type { GateContext } from './gate';
import { type HttpLimits, requestsForShare } from './http-decision';

/** With no `waitForData`, a verdict that may take longer than this is worth a warning. */
const LONG_MS = 600_000;
/** A service at half the limit can take this many times the requests of one that never fails. */
const NEAR_LIMIT_FACTOR = 10;

/** How long a hold may take a service that is near the limit. */
export function verdictMs({ maxErrorRate, requests, rate }: HttpLimits & { readonly rate: number }): number {
  const { needed } = new RateProof({ limit: maxErrorRate, minimum: requests });
  return Math.ceil((needed * NEAR_LIMIT_FACTOR) / rate) * 1000;
}

/** Warns if the gate's rate may not bring a verdict in the time that a hold has. */
export function checkPace(
  gate: string,
  { maxErrorRate, requests, rate }: HttpLimits & { readonly rate: number },
  { strategy, waitForDataMs, bakeMs = 0 }: Partial<GateContext> = {},
): Notice[] {
  const isTooSlow = (needed: number, holdMs: number) =>
    (needed / rate) * 1000 > (waitForDataMs === undefined ? LONG_MS : holdMs + waitForDataMs);
  const slow = (needed: number, purpose: string): Notice => ({
    severity: 'warning',
    code: 'GATE_SLOW',
    message: `the gate ${gate} needs ${needed} requests, or ${Math.ceil(needed / rate)} s at its rate, ${purpose}`,
    hint:
      waitForDataMs === undefined
        ? 'Raise its rate. If you set waitForData, allow for that time.'
        : `Raise its rate, or waitForData, which is ${waitForDataMs / 1000} s.`,
  });
  const steps = strategy?.steps ?? [];
  const notices: Notice[] = [];

  // A step of 100% includes the bake, so the last hold then has no planned time.
  const lastHoldMs = steps.some(({ share }) => share === 1) ? 0 : bakeMs;
  const forLimit = new RateProof({ limit: maxErrorRate }).needed;
  if (maxErrorRate > 0 && isTooSlow(forLimit * NEAR_LIMIT_FACTOR, lastHoldMs)) {
    const purpose = `to pass a limit of ${formatShare(maxErrorRate)}, and up to ${NEAR_LIMIT_FACTOR} times that if some fail`;
    notices.push(slow(forLimit, purpose));
  } else if (isTooSlow(requests, lastHoldMs)) notices.push(slow(requests, 'to pass a hold'));
  const { share = 1, holdMs = 0 } = steps[0] ?? {};
  const forShare = requestsForShare(requests, share);
  if (share < 1 && isTooSlow(forShare, holdMs))
    notices.push(slow(forShare, `to judge a step of ${formatShare(share)} through the balancer`));
  return notices;
}
