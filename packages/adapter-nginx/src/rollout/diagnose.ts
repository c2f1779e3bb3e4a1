import { type Evidence, sameImage } from '@hashroll/deploy';
import type { Fleet } from '../fleet/fleet';
import { isReady } from '../fleet/member';
import { maskSettings } from '../instances/masking';

const MAX_LOGS = 3;
const MAX_LOG_LINES = 30;

/** Of the instances that have been started, the unready first. `newImage` is what the rollout brings. */
export async function diagnose(
  { managed, spare, clients }: Fleet,
  newImage: string | undefined,
  signal: AbortSignal,
): Promise<Evidence[]> {
  const suspects = [...managed, ...spare]
    .filter(({ entry }) => entry.given)
    .sort((a, b) => Number(isReady(a)) - Number(isReady(b)))
    .slice(0, MAX_LOGS);
  const evidence = suspects.map(async (member) => {
    // The rollback may be changing it by the time that the log has been read.
    const { failure, entry } = member;
    const name = sameImage(entry.given, newImage) ? member.name : `${member.name} on the old version`;
    const log = maskSettings(await clients.runtime.logs(member, signal), clients.settings);
    return [
      { subject: `${name}, readiness`, lines: failure ? [failure] : [] },
      { subject: `${name}, last log lines`, lines: log.split(/\r?\n/).filter(Boolean).slice(-MAX_LOG_LINES) },
    ];
  });
  return (await Promise.all(evidence)).flat().filter(({ lines }) => lines.length > 0);
}
