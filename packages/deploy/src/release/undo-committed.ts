import { HashrollError, toHashrollError } from '@hashroll/errors';
import { type Ending, endedBy } from '../deploy-result';
import { sameImage } from '../image';
import { newReleaseId } from '../release-id';
import type { PlannedService, PlanScope } from './plan-release';
import { returnTo } from './return-to';

/** Takes back a service whose rollout is no longer open. Gives nothing if the service is back already. */
export async function undoCommitted(
  { name, service, previous, preflight }: PlannedService,
  { id, reporter }: PlanScope,
  cause: HashrollError,
): Promise<Ending | undefined> {
  const { target, image, timeoutMs } = service;
  const options = { target, timeoutMs, onEvent: reporter.about(name), release: newReleaseId('rollback', id) };
  const back = await returnTo({
    ...options,
    to: previous,
    from: [image, preflight.previous],
    // Only the history says what ran before a killed release, so that image is checked first.
    checkImage: sameImage(previous, preflight.previous) ? undefined : service.checkImage,
  }).catch((thrown: unknown) => endedBy('failed', toHashrollError(thrown)));
  return endingOfReturn(back, cause, previous);
}

export function endingOfReturn(
  { outcome, error, state, evidence }: Ending,
  cause: HashrollError,
  previous: string | undefined,
): Ending | undefined {
  if (outcome === 'unchanged') return undefined;
  if (!error) return { ...endedBy('rolled-back', cause), state: `${previous} is serving again` };
  const message = `${cause.message}; and it was not rolled back: ${error.message}`;
  return {
    ...endedBy('failed', new HashrollError('ROLLBACK_FAILED', message, { hint: error.hint })),
    ...(state && { state }),
    ...(evidence && { evidence }),
  };
}
