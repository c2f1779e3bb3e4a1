import { sameImage } from '../image';
import type { Observation } from '../observation';
import { isOnlyFollowed, recordInForce, rolloutToUndo } from '../record/assess';
import { type DeployRecord, isOpen, isRepair } from '../record/record';
import { releaseOfRun } from '../release-id';
import type { RolloutRecord, TargetStatus } from '../target';

export function statusOf(observation: Observation): TargetStatus {
  const { instances, settled, record: stored } = observation;
  const record = recordInForce(stored, observation);
  const notes = [...(observation.notes ?? [])];
  // An image that was refused or undone may arrive by another way, such as a merge. No other one has come since.
  const hasArrived =
    stored?.state === 'rolled-back' &&
    observation.current.every(({ image }) => sameImage(image, stored.next.image));
  if (stored && !record && !hasArrived)
    notes.push(`someone else has deployed since hashroll's rollout of ${stored.next.image}`);
  if (record?.state === 'rolling-back') notes.push('a rollback has not finished');
  if (record?.state === 'unfinished' && record.phase)
    notes.push(`a rollout has not finished: it got as far as ${record.phase}`);

  const running = instances.map(({ image }) => image);
  const wanted = except(
    observation.current.flatMap(({ image }) => image ?? []),
    running,
  );
  const sidecars = except(observation.sidecars ?? [], [...running, ...wanted]);
  const previousRevision = [...new Set(observation.previousRevision)];
  return {
    instances,
    ...(wanted.length > 0 && { wanted }),
    ...(sidecars.length > 0 && { sidecars }),
    ...(previousRevision.length > 0 && { previousRevision }),
    healthy: settled && !(record && isOpen(record)) && instances.every(({ state }) => state !== 'unknown'),
    record: record && summarise(record, observation),
    notes,
  };
}

function except(images: readonly string[], known: readonly (string | undefined)[]): string[] {
  return [...new Set(images)].filter((image) => !known.some((one) => sameImage(one, image)));
}

function summarise(record: DeployRecord, observation: Observation): RolloutRecord | undefined {
  const { image } = record.next;
  if (image === undefined) return undefined;
  const state = record.state === 'rolling-back' ? 'unfinished' : record.state;
  const release = releaseOfRun(record.run);
  const { untried, handover } = record;
  const facts = {
    image,
    ...(release && { release }),
    ...(untried && { untried }),
    ...(handover && { handover }),
  };
  // A repair only restarts instances on the same version. If it fails, the rollout of that version is still
  // done.
  if (isRepair(record) && !isOnlyFollowed(record, observation))
    return { ...facts, previous: record.earlier?.image, state: state === 'rolled-back' ? 'done' : state };
  const toUndo = rolloutToUndo(observation.record, observation);
  const earlier = toUndo !== record && toUndo?.next === record.previous ? toUndo?.previous?.image : undefined;
  return { ...facts, previous: record.previous?.image, state, ...(earlier && { earlier }) };
}
