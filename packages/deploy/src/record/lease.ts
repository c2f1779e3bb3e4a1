import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError } from '@hashroll/errors';
import type { Call } from '../call';
import type { Capabilities, Connection } from '../driver';
import type { Observation } from '../observation';
import { recordInForce } from './assess';
import { isOpen, type Version } from './record';

/**
 * Observes the service, or throws `REFUSED_LOCKED` if another deploy is running. The holder of an unexpired
 * lease may have been killed, so this waits until the lease is renewed or expires.
 */
export async function observeUnleased<V extends Version, O extends Observation<V>>(
  connection: Pick<Connection<V, O>, 'observe'>,
  { changes, exclusion }: Capabilities,
  call: Call,
): Promise<O> {
  let observation = await connection.observe(call);
  const first = leaseOf(observation);
  if (!changes || exclusion === 'lock' || first === undefined) return observation;

  // The other runner's clock may be ahead of ours.
  const expiresAt = Math.min(first, Date.now()) + exclusion.leaseMs;
  if (Date.now() < expiresAt)
    call.onEvent({ type: 'message', text: 'checking whether an earlier deploy is still alive' });
  while (Date.now() < expiresAt) {
    await sleep(exclusion.leaseMs / 10, undefined, { signal: call.signal });
    observation = await connection.observe(call);
    const latest = leaseOf(observation);
    if (latest === undefined) break;
    if (latest <= first) continue;
    throw new HashrollError(
      'REFUSED_LOCKED',
      `another deploy, of ${observation.record?.next.image}, is under way`,
      {
        hint: 'Wait for it, or cancel it. To undo it: hashroll rollback --env ENV',
      },
    );
  }
  return observation;
}

function leaseOf<V extends Version>(observation: Observation<V>): number | undefined {
  const record = recordInForce(observation.record, { ...observation, reverted: false });
  return record && isOpen(record) ? record.renewedAt : undefined;
}
