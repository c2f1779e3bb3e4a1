import { sameImage } from '../image';
import type { HandoverRecord } from '../record/handover-record';
import type { Owner, OwnerChange, OwnerFindings } from './owner';
import type { ImageMove } from './via';

export interface Member extends ImageMove {
  readonly timeoutMs: number | undefined;
  /** What a killed run has told the owner about it, or was about to. */
  readonly open: HandoverRecord | undefined;
  /** Someone else's rollout is half done, so the owner's checkpoint has that version and not `previous`. */
  readonly isMidRollout?: boolean | undefined;
}

/** What a release finds of earlier changes of the owner's that were never judged. */
export interface Inheritance {
  /** Those that the owner can be asked to undo, newest first. */
  readonly undoable: readonly HandoverRecord[];
  /** Set if this release makes the very same change, and so goes on with it. */
  readonly resumed: HandoverRecord | undefined;
  /** The services for which the owner has left `previous` behind, in a way that no undo takes back. */
  readonly ahead: ReadonlySet<string>;
}

/** `state` says whether the owner had these images before the release began. */
export function inherit(
  members: readonly Member[],
  kind: OwnerChange['kind'],
  { syncsLater, state }: Pick<Owner, 'syncsLater'> & Pick<OwnerFindings, 'state'>,
): Inheritance {
  const memberOf = (service: string) => members.find((one) => one.service === service);
  // An undo takes back a whole change. So all of its services must be here, and none may have got further.
  const isWhole = ({ release, images }: HandoverRecord) =>
    images.every(
      ({ service, reference, previous }) =>
        sameImage(reference, previous) || memberOf(service)?.open?.release === release,
    );
  const byRelease = new Map(members.flatMap(({ open }) => (open ? [[open.release, open] as const] : [])));
  const undoable = [...byRelease.values()].filter(isWhole).sort((a, b) => (a.release < b.release ? 1 : -1));

  const [only] = undoable;
  // The killed run's commit was never made, or someone has reverted it. git makes none twice, so this needs its own.
  const isGone = syncsLater && state === 'differs';
  const isResumed =
    !isGone &&
    byRelease.size === 1 &&
    only?.kind === kind &&
    only.images.length === members.length &&
    only.images.every(({ service, reference }) => memberOf(service)?.reference === reference) &&
    !members.some(({ open }) => open?.isAbandoned);
  const isAhead = ({ service, open }: Member) =>
    open
      ? !isWhole(open) || open.images.some((one) => one.service === service && one.isAhead)
      : state === 'same';
  return {
    undoable,
    resumed: isResumed ? only : undefined,
    ahead: new Set(members.filter(isAhead).map(({ service }) => service)),
  };
}
