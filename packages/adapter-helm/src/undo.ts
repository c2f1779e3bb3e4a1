import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, OwnedImage, OwnerChange, OwnerUndo } from '@hashroll/deploy';
import { HashrollError } from '@hashroll/errors';
import type { Checkpoint } from './checkpoint';
import { hasImage } from './containers';
import type { Helm } from './helm';
import { HelmError } from './helm-error';
import { type RevisionLabels, releaseLabel } from './labels';
import { conflictsIn } from './output';
import { isAbandoned, isDisposable, POLL_MS } from './pending';
import { mustForceConflicts, upgradeAfter } from './plan';
import { hasSucceeded, isDescribedAs, isPending, isRollback, lastDeployed, type Revision } from './revision';
import { hasSettings, previousSettings, type Settings, settingsAt, settingsOf, type Values } from './values';

interface Inspected extends Revision {
  readonly chart: string;
  readonly labels: RevisionLabels;
  readonly manifest: string;
  /** With the chart's defaults. */
  readonly values: Values;
}

/** Helm's history from the checkpoint on, as it bears on one release of ours. */
interface Timeline {
  readonly latest: Inspected;
  /** What `apply` wrote, unless it never began or Helm has pruned it. */
  readonly applied: Inspected | undefined;
  /** What stood before that, unless it was a first install or Helm has pruned it. */
  readonly before: Inspected | undefined;
  /** The latest revision that someone else has made since. */
  readonly foreign: Inspected | undefined;
}

const undone = (summary: string): OwnerUndo => ({ state: 'undone', summary });
const NOTHING: OwnerUndo = { state: 'undone', summary: 'nothing to take back', foundNothing: true };

export async function undo(
  helm: Helm,
  change: OwnerChange,
  checkpoint: Checkpoint,
  call: Call,
): Promise<OwnerUndo> {
  const timeline = await awaitOthers(helm, change, checkpoint, call);
  if (!timeline) {
    if (checkpoint.revision === undefined) return NOTHING;
    return { state: 'superseded', cause: `the ${helm.name} has been uninstalled` };
  }
  const { latest, applied, before, foreign } = timeline;
  if (foreign) return undoAfterOthers(helm, change, { ...timeline, foreign }, call);
  if (!applied) return NOTHING;

  if (!before && isDisposable(applied, applied.labels)) {
    await helm.uninstall(applied, call);
    return undone('uninstalled, as this was its first install');
  }
  // The revision before is no way back if its images had been replaced behind Helm's back.
  const settings = !before || checkpoint.isOverwritten ? allPreviousSettings(change.images) : undefined;
  const isBack = settings ? hasSettings(latest.values, settings) : latest.manifest === before?.manifest;
  if (isBack && latest !== applied && latest.status === 'deployed')
    return undone(`revision ${latest.number}`);
  if (settings) {
    if (isPending(latest)) await helm.rollback((before ?? latest).number, { noHooks: true }, call);
    return undone(await restore(helm, change, before ?? applied, settings, call));
  }
  if (!before)
    throw new HashrollError('NO_WAY_BACK', `the ${helm.name} has no earlier revision, and is left as it is`, {
      hint: 'Deploy a working version, or remove it with helm uninstall.',
    });
  return undone(await rollBack(helm, before, applied, call));
}

/** Someone's running upgrade is never cut across, and what it leaves decides what there is to undo. */
async function awaitOthers(
  helm: Helm,
  change: OwnerChange,
  checkpoint: Checkpoint,
  call: Call,
): Promise<Timeline | undefined> {
  const deadline = Date.now() + helm.timeoutMs;
  for (;;) {
    const timeline = await readTimeline(helm, change, checkpoint, call);
    const other = timeline?.applied && timeline.foreign;
    if (!other || other !== timeline.latest || !isPending(other) || isAbandoned(helm, other)) return timeline;
    const what = `revision ${other.number} of the ${helm.name} is ${other.status}, and is someone else's`;
    call.onEvent({ type: 'message', text: `${what}, so this waits for it` });
    for (let now: Revision | undefined = other; now?.number === other.number && isPending(now); ) {
      if (Date.now() > deadline)
        throw new HashrollError('HELM_PENDING', what, {
          hint: 'Once it has ended: hashroll rollback --env ENV',
        });
      await sleep(POLL_MS, undefined, { signal: call.signal });
      now = (await helm.history(call)).at(-1);
    }
  }
}

async function readTimeline(
  helm: Helm,
  change: OwnerChange,
  checkpoint: Checkpoint,
  call: Call,
): Promise<Timeline | undefined> {
  const history = await helm.history(call);
  const last = history.at(-1);
  if (!last || last.status === 'uninstalled') return undefined;
  const from = checkpoint.revision ?? 0;
  const revisions: Inspected[] = [];
  for (const revision of history.filter((one) => one.number >= from || one === last)) {
    const [stored, values] = await Promise.all([
      helm.stored(revision.number, call),
      helm.values(revision.number, 'all', call),
    ]);
    revisions.push({ ...revision, ...stored, values });
  }

  const isOurs = (revision: Inspected) => isWrittenBy(change, revision);
  const applied = revisions.find((one) => one.number > from && isOurs(one));
  const isInstall = applied && !isRollback(applied) && /^(install|adoption)$/.test(applied.labels.action);
  const earlier = revisions.filter(({ number }) => (applied ? number < applied.number : number === from));
  const before = isInstall ? undefined : revisionThatRan(earlier, change);
  const isUndoing = (one: Inspected) => isRollback(one) && one.manifest === (before ?? applied)?.manifest;
  // An upgrade that failed and has our images has nothing that is worth keeping.
  const isFailedWithOurImages = (one: Inspected) =>
    applied && one.status === 'failed' && hasSettings(one.values, settingsOf(change.images));
  const foreign = revisions
    .filter(({ number }) => number > (applied?.number ?? from))
    .findLast((one) => !isOurs(one) && !isUndoing(one) && !isFailedWithOurImages(one));
  const latest = revisions.at(-1) as Inspected;
  // A later release that has been rolled back to ours is out of the way.
  const isBackAtOurs =
    isRollback(latest) && latest.status === 'deployed' && latest.manifest === applied?.manifest;
  return { latest, applied, before, foreign: isBackAtOurs ? undefined : foreign };
}

function isWrittenBy(change: OwnerChange, revision: Inspected): boolean {
  const { number, labels, manifest } = revision;
  // `helm rollback` takes no labels, so ours is known by its images.
  if (isRollback(revision))
    return (
      change.kind === 'rollback' && change.images.every(({ reference }) => hasImage(manifest, reference))
    );
  const isLabelled = labels.release === releaseLabel(change) && labels.revision === `${number}`;
  return isLabelled || isDescribedAs(revision, change);
}

/** The last that succeeded, unless what ran came from a later one that failed after it had written its images. */
function revisionThatRan(earlier: readonly Inspected[], { images }: OwnerChange): Inspected | undefined {
  const ran = ({ manifest }: Inspected) => images.every(({ previous }) => hasImage(manifest, previous));
  const succeeded = earlier.findLast(hasSucceeded) ?? earlier.at(-1);
  if (!succeeded || ran(succeeded)) return succeeded;
  return earlier.findLast((one) => one.number > succeeded.number && ran(one)) ?? succeeded;
}

/** Someone has upgraded since. `helm rollback` would revert their change, so only images that are still ours go. */
async function undoAfterOthers(
  helm: Helm,
  change: OwnerChange,
  { latest, applied, before, foreign }: Timeline & { readonly foreign: Inspected },
  call: Call,
): Promise<OwnerUndo> {
  const oldSettings = (image: OwnedImage) =>
    previousSettings(image) ?? (before && settingsAt(before.values, Object.keys(image.values)));
  const isOld = (image: OwnedImage) =>
    hasImage(latest.manifest, image.previous) && !hasImage(latest.manifest, image.reference);
  const changed = change.images.filter(({ reference, previous }) => reference !== previous);
  const stillOurs = changed.filter((image) => hasSettings(latest.values, image.values));
  // Labels are handed down, so they show that their revision was built on ours even if that has been pruned.
  const hasBegun = applied !== undefined || foreign.labels.release === releaseLabel(change);
  if (
    !hasBegun &&
    stillOurs.length === 0 &&
    changed.every(({ previous }) => hasImage(latest.manifest, previous))
  )
    return NOTHING;

  let summary = `revision ${latest.number}`;
  if (hasBegun && stillOurs.length > 0) {
    const settings = stillOurs.map(oldSettings);
    if (settings.includes(undefined) || foreign.chart !== (applied ?? foreign).chart || isPending(latest))
      throw new HashrollError(
        'NO_WAY_BACK',
        `revision ${foreign.number} of the ${helm.name} is someone else's and still has this release's images`,
        {
          hint: 'Rolling back would revert their change too. Deploy a working version, or use helm rollback.',
        },
      );
    const base = lastDeployed([foreign, latest]) ?? foreign;
    summary = await restore(helm, change, base, Object.assign({}, ...settings), call);
  }
  const isUndone =
    changed.length > 0 && changed.every((one) => (hasBegun && stillOurs.includes(one)) || isOld(one));
  if (isUndone) return undone(summary);
  return {
    state: 'superseded',
    cause: `someone else has made revision ${foreign.number} of the ${helm.name}`,
  };
}

function allPreviousSettings(images: readonly OwnedImage[]): Settings | undefined {
  const each = images.map(previousSettings);
  return each.includes(undefined) ? undefined : Object.assign({}, ...each);
}

/** The way back where no revision has it: an upgrade with the values of `base`, and the earlier images. */
async function restore(
  helm: Helm,
  change: OwnerChange,
  base: Revision,
  settings: Settings,
  call: Call,
): Promise<string> {
  const [latest, values] = await Promise.all([helm.status(call), helm.values(base.number, 'given', call)]);
  const forceConflicts = await mustForceConflicts(helm, change, latest, call);
  const number = await upgradeAfter(helm, latest, { settings, values, forceConflicts }, change, call);
  return `revision ${number}, an upgrade to the earlier images`;
}

async function rollBack(helm: Helm, before: Revision, applied: Revision, call: Call): Promise<string> {
  try {
    await helm.rollback(before.number, {}, call);
  } catch (error) {
    const conflicts = error instanceof HelmError ? error.conflicts() : [];
    if (conflicts.length === 0) throw error;
    // What stopped the upgrade stops the rollback too. Helm has restored all else, and those objects never changed.
    const untouched = conflictsIn(applied.description);
    if (conflicts.every((object) => untouched.includes(object)))
      return `rolled back to revision ${before.number}, apart from the objects that the upgrade could not change`;
    // The conflict arose after the upgrade, as when an autoscaler has acted. The failed version must still go.
    await helm.rollback(before.number, { forceConflicts: true }, call);
  }
  return `rolled back to revision ${before.number}`;
}
