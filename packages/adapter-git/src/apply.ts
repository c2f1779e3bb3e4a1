import type { OwnerChange, OwnerReceipt } from '@hashroll/deploy';
import { editFile } from './file/edit-file';
import { type Head, readFile } from './head';
import { isRelease, isRevert, releaseMessage, shortId } from './message';
import type { Settings } from './options';
import type { Decision } from './push-on-top';
import type { Clone } from './repository/clone';

/** The release's one commit, unless it is there already or the file needs no change. */
export async function decideApply(
  clone: Clone,
  head: Head,
  change: OwnerChange,
): Promise<Decision<OwnerReceipt>> {
  const receipt = (commit: string) => ({ summary: `commit ${shortId(commit)} on ${head.branch}` });

  // Committing again would overwrite what others have changed since.
  const history = await clone.log([head.parent]);
  const own = history.find((commit) => isRelease(commit, change) || isRevert(commit, change));
  if (own && isRelease(own, change)) return { result: receipt(own.id) };

  const file = await readFile(clone, head.parent);
  const { text } = editFile(file, change);
  const hints = { ifRefused: refusalHint(clone.settings, change), retry: 'Run the same command again.' };
  if (text !== file.text) return { text, message: releaseMessage(change), hints, resultOf: receipt };
  const branch = head.parent === head.synced ? clone.settings.branch : head.branch;
  return {
    result: { summary: `commit ${shortId(head.parent)} on ${branch}, which had these images already` },
  };
}

/** Only a deploy can be proposed. */
function refusalHint({ pushTo, branch, file }: Settings, { kind }: OwnerChange): string | undefined {
  if (kind === 'rollback')
    return `Allow this login to push to ${branch}, or have someone who may push put the earlier images into ${file}.`;
  return pushTo
    ? undefined
    : 'If the branch is protected, set via.git.pushTo to propose the change on another.';
}
