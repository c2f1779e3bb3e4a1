import type { Call, Notice, OwnerChange } from '@hashroll/deploy';
import { HashrollError } from '@hashroll/errors';
import { belongsTo, overwritten } from './containers';
import type { Helm } from './helm';
import type { Status } from './output';
import { findAuthor, pendingNotice, recover } from './pending';
import { isInstalled } from './plan';
import { checkChange } from './preflight';
import { isPending, lastDeployed } from './revision';

/** The state to return to. */
export interface Checkpoint {
  /** Absent if the release was not installed. */
  readonly revision: number | undefined;
  /** Whether the services ran other images than that revision has, as after a direct deploy. */
  readonly isOverwritten: boolean;
}

const NOT_INSTALLED = 'not installed';

/** The latest revision, once any that a kill left pending has been recovered. */
export async function recoveredStatus(
  helm: Helm,
  change: OwnerChange,
  call: Call,
): Promise<Status | undefined> {
  // A deploy's preflight has looked at the workloads, and its rollouts have watched their images since.
  const isPlainDeploy = change.kind === 'deploy' && !change.followsKill;
  let latest = await (isPlainDeploy ? helm.statusOfRevision(call) : helm.status(call));
  const wasPending = latest !== undefined && isPending(latest);
  while (latest && isPending(latest)) {
    const author = await findAuthor(helm, latest, change, call);
    refuseOnError([pendingNotice(helm, latest, author)]);
    await recover(helm, latest, author, change, call);
    latest = await helm.status(call);
  }
  if (wasPending) refuseOnError((await checkChange(helm, change, latest, call)).notices);
  return latest;
}

export async function checkpointAt(
  helm: Helm,
  latest: Status | undefined,
  change: OwnerChange,
  call: Call,
): Promise<string> {
  if (!isInstalled(latest)) return NOT_INSTALLED;
  const { number } =
    latest.status === 'deployed' ? latest : (lastDeployed(await helm.history(call)) ?? latest);
  const { manifest } = number === latest.number ? latest : await helm.stored(number, call);
  const isOverwritten = overwritten(latest.live, manifest).some((one) => belongsTo(one, change.images));
  return `revision ${number}${isOverwritten ? ', overwritten' : ''}`;
}

export function parseCheckpoint(text: string): Checkpoint {
  if (text === NOT_INSTALLED) return { revision: undefined, isOverwritten: false };
  const [, revision, isOverwritten] = /^revision (\d+)(, overwritten)?$/.exec(text) ?? [];
  if (revision) return { revision: Number(revision), isOverwritten: Boolean(isOverwritten) };
  throw new HashrollError('NO_WAY_BACK', `the recorded state "${text}" is not one of a Helm release`, {
    hint: 'Undo that release with the via under which it began.',
  });
}

function refuseOnError(notices: readonly Notice[]): void {
  const error = notices.find(({ severity }) => severity === 'error');
  if (error) throw new HashrollError('REFUSED_PREFLIGHT', error.message, { hint: error.hint });
}
