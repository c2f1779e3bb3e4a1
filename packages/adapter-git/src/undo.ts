import type { OwnerChange, OwnerUndo } from '@hashroll/deploy';
import { isHashrollError } from '@hashroll/errors';
import { revertFile } from './file/revert-file';
import { parseFile, type YamlFile } from './file/yaml-file';
import { type Head, readFile } from './head';
import { isRelease, isRevert, revertMessage, shortId } from './message';
import type { Decision, Hints } from './push-on-top';
import type { Clone, Commit } from './repository/clone';

/** Each version of the file since the release may cost a request to the remote. */
const MOST_VERSIONS = 20;

/** A commit that takes the release's values out of the file, as far as they are still the release's. */
export async function decideUndo(
  clone: Clone,
  head: Head,
  change: OwnerChange,
  checkpoint: string,
): Promise<Decision<OwnerUndo>> {
  const { file: path, branch } = clone.settings;
  // If the history was rewritten, the checkpoint is gone, and the message alone finds the commit.
  const hasCheckpoint = await clone.contains(head.parent, checkpoint, [
    head.parent === head.synced ? branch : head.branch,
  ]);
  const history = await clone.log(hasCheckpoint ? [head.parent, `^${checkpoint}`] : [head.parent]);
  const commit = history.find((commit) => isRelease(commit, change));
  if (!commit)
    return {
      result: { state: 'undone', summary: `nothing was pushed to ${head.branch}`, foundNothing: true },
    };

  const text = await clone.read(head.parent);
  if (text === undefined) return { result: superseded(`${path} was removed from ${head.branch}`) };
  const versions = {
    before: await readFile(clone, `${commit.id}^`),
    after: await readFile(clone, commit.id),
    between: await versionsSince(clone, commit, head),
    now: parseFile(path, text),
  };
  const { file, superseded: changed } = revertFile(versions, change.images);

  const resultOf = (revert: string | undefined): OwnerUndo => {
    const where = revert && `commit ${shortId(revert)} on ${head.branch}`;
    if (changed.length === 0)
      return { state: 'undone', summary: where ?? `${head.branch} has the earlier images again` };
    const cause = `someone else has changed ${changed.join(', ')} in ${path} on ${head.branch} since`;
    return superseded(where ? `${cause}; ${where} reverts the rest` : cause);
  };
  const revert = history.find((commit) => isRevert(commit, change));
  if (file.text === text) return { result: resultOf(revert?.id) };
  if (revert)
    return { result: superseded(`someone has put these images back on ${head.branch} since the revert`) };
  return { text: file.text, message: revertMessage(change, commit), hints: hintsFor(head, commit), resultOf };
}

/** The same command would be a deploy of the images that have failed. */
function hintsFor({ branch }: Head, { id }: Commit): Hints {
  const retry = 'To finish the undo: hashroll rollback --env ENV';
  const byHand = `Allow this login to push to ${branch}, or have someone who may push run: git revert ${shortId(id)}`;
  return { ifRefused: `${byHand}\n${retry}`, retry };
}

/** A value that was changed and then changed back is no longer the release's. */
async function versionsSince(clone: Clone, commit: Commit, head: Head): Promise<YamlFile[]> {
  const range = ['--ancestry-path', head.parent, `^${commit.id}`, '--', clone.settings.file];
  const versions: YamlFile[] = [];
  for (const { id } of await clone.log([`--max-count=${MOST_VERSIONS}`, ...range])) {
    try {
      versions.push(await readFile(clone, id));
    } catch (error) {
      // A version that was broken for a while has decided nothing.
      if (!isHashrollError(error, 'INVALID_GIT_FILE')) throw error;
    }
  }
  return versions;
}

function superseded(cause: string): OwnerUndo {
  return { state: 'superseded', cause };
}
