import { type DeployRecord, type Observation, sameImage, type Version } from '@hashroll/deploy';
import { isHashrollError } from '@hashroll/errors';
import { formatShare } from '@hashroll/rollout';
import { currentShare } from '../canary/candidates';
import { versionOf } from '../state/journal';
import { peekLock } from '../state/lock';
import type { Fleet } from './fleet';
import { isOperatorMarked, isServing, type Member, namesOf } from './member';

/** The fleet as it was last seen. `wanted` is the image that is about to be deployed. */
export function observeFleet(fleet: Fleet, record: DeployRecord | undefined, wanted?: string): Observation {
  const { managed } = fleet;
  const known = [wanted, record?.next.image, record?.previous?.image];
  // Tools spell one repository in several ways, or leave it out, so ours is used wherever the digest agrees.
  const spelled = (image: string) => versionOf(known.find((one) => sameImage(one, image)) ?? image);
  const current = managed.flatMap((member) => {
    const image = imageForRecord(member, record);
    return image === undefined ? [] : spelled(image);
  });
  const running = managed.flatMap(({ image }) => (image === undefined ? [] : spelled(image)));
  return {
    instances: fleet.instances(...known),
    current: current.filter(({ id }, index) => current.findIndex((one) => one.id === id) === index),
    working: commonest(running.filter(({ image }) => !sameImage(image, wanted))) ?? running[0],
    settled:
      managed.length > 0 &&
      managed.every(isServing) &&
      !fleet.upstream.hasCanaryWeights &&
      fleet.exposed().length === 0,
    record,
  };
}

/**
 * The image that an instance counts as running, for detecting someone else's deploy. A record has one
 * `previous`, but the instances may have run different images. So any image that the journal lists for the
 * instance counts as `previous`.
 */
export function imageForRecord(
  { image, entry }: Member,
  record: DeployRecord | undefined,
): string | undefined {
  if (!record || image === undefined || sameImage(image, record.next.image)) return image;
  const isOurs =
    entry.step === 'stopping' ||
    entry.step === 'starting' ||
    sameImage(image, entry.was) ||
    sameImage(image, entry.given);
  return isOurs ? record.previous?.image : image;
}

/** `observeFleet`, with notes for `hashroll status`. */
export async function observeStatus(fleet: Fleet, record: DeployRecord | undefined): Promise<Observation> {
  const { files, nginx } = fleet.clients;
  const locked = await peekLock(files);
  const nginxError = await nginx.processes().then(
    () => undefined,
    (error: unknown) => (isHashrollError(error, 'NGINX_UNAVAILABLE') ? error : Promise.reject(error)),
  );
  const notes = fleet.all.flatMap((member) => {
    const { name, mark, image, failure, entry } = member;
    if (isOperatorMarked(member)) return `${name} is marked ${mark} by an operator`;
    if (member.unknown) return `${name} can't be inspected: ${member.unknown.message}`;
    if (entry.standby) return `${name} is kept out of traffic, as its image has not passed`;
    if (entry.step) return `${name} is at the step "${entry.step}"`;
    return image && failure ? `${name} is not ready (${failure})` : [];
  });
  if (fleet.upstream.hasCanaryWeights) {
    const share = record?.next.image && formatShare(currentShare(fleet, record.next.image));
    notes.push(
      `the upstream has a canary's weights${share ? `, which give it ${share} of the traffic` : ''}`,
    );
  }
  const exposed = fleet.exposed();
  if (exposed.length > 0) notes.push(`both groups get traffic: ${namesOf(exposed)} is not marked down`);
  else if (fleet.idleGroup)
    notes.push(`the ${fleet.liveGroup} group is live, and ${fleet.idleGroup} is idle`);
  for (const problem of [nginxError, locked]) if (problem) notes.push(problem.message);
  if (!locked && (record?.state === 'unfinished' || record?.state === 'rolling-back'))
    notes.push('nobody holds the lock: deploy finishes the rollout, and rollback undoes it');
  const observation = observeFleet(fleet, record);
  // The journal says `starting` until an instance is ready, but with the lock free nobody is starting it.
  const instances = observation.instances.map((one) =>
    !locked && one.state === 'starting' && !one.image ? { ...one, state: 'stopped' as const } : one,
  );
  return { ...observation, instances, settled: observation.settled && !locked && !nginxError, notes };
}

function commonest(versions: readonly Version[]): Version | undefined {
  const count = ({ id }: Version) => versions.filter((other) => other.id === id).length;
  return versions.toSorted((a, b) => count(b) - count(a))[0];
}
