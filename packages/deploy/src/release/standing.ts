import { sameImage } from '../image';
import type { TargetStatus } from '../target';
import { activeImages } from './active-images';
import { type Origin, serviceOf } from './history/entry';
import { History } from './history/history';
import { type HistoryLocation, HistoryStore } from './history/history-store';
import { findLatest, type Latest } from './history/latest';
import { type ReleaseContext, reporterOf } from './release-context';

/** What the history says about the image that a service runs. */
export interface Standing {
  /** The release that put the running image there. `commit` is the image's. */
  readonly release?: (Origin & { readonly id: string; readonly at: string }) | undefined;
  /** Set if some instance runs another image than the last release left. */
  readonly drift?: { readonly release: string; readonly expected: string } | undefined;
  /** The id of a release of it that has not ended. */
  readonly unfinished?: string | undefined;
  /** The id of a release whose gates or smoke tests failed an image that serves, unless it has passed since. */
  readonly rejectedIn?: string | undefined;
  /** Why `release` skipped its gates, unless the image has passed them since. */
  readonly gatesSkipped?: string | undefined;
}

export interface StandingOptions extends Pick<ReleaseContext, 'environment' | 'signal' | 'onEvent'> {
  readonly history: HistoryLocation;
  readonly statuses: ReadonlyMap<string, TargetStatus>;
}

/** How far back to look for a verdict, where a service's latest release has none. */
export const VERDICT_LIMIT = 20;

/** Compares what runs with the history. One that can't be read gives a warning, and nothing for any service. */
export async function findStanding(options: StandingOptions): Promise<Map<string, Standing>> {
  const { statuses, signal } = options;
  const names = [...statuses.keys()];
  const store = new HistoryStore(options.history, options.environment);
  const history = await History.open(store, { signal, warn: reporterOf(options).warn, services: names });
  const runsOnly = (name: string, image: string | undefined) => {
    const status = statuses.get(name);
    return status !== undefined && activeImages(status).every((one) => sameImage(one, image));
  };
  // After a first install that was undone nothing runs, and so nothing that contradicts the release.
  const runsImageOf = ({ release, service: { name, reference, outcome } }: Latest) =>
    runsOnly(name, reference) && (outcome !== 'rolled-back' || release.kind === 'rollback');
  const putItThere = (found: Latest) => {
    const { reference, previous, left } = found.service;
    return runsImageOf(found) && sameImage(left ?? reference, reference) && !sameImage(previous, reference);
  };

  const latest = await findLatest(history, names, ({ service }) => service.outcome !== 'superseded');
  const sources = await findLatest(
    history,
    [...latest.keys()].filter((name) => !driftOf(name)),
    putItThere,
  );

  const isVerdict = ({ service: { name, reference, rejected, passed } }: Latest) =>
    Boolean(rejected ?? passed) &&
    Boolean(
      statuses
        .get(name)
        ?.instances.some(({ image, state }) => state === 'serving' && sameImage(image, reference)),
    );
  const undecided = [...latest].flatMap(([name, found]) => (isVerdict(found) ? [] : name));
  const earlierVerdicts = await findLatest(history, undecided, isVerdict, VERDICT_LIMIT);

  function driftOf(name: string): Standing['drift'] {
    const { release, service } = latest.get(name) ?? {};
    const isUnrecorded = (statuses.get(name)?.record?.release ?? '') > (release?.id ?? '') && history.hasGaps;
    if (!release || service?.left === undefined || isUnrecorded || runsOnly(name, service.left))
      return undefined;
    return { release: release.id, expected: service.left };
  }

  /** Finds the release by the id in the platform's record, for when it is too old for the search. */
  async function byRecord(name: string): Promise<Latest | undefined> {
    const id = statuses.get(name)?.record?.release;
    const release = id === undefined ? undefined : await history.get(id);
    const service = release && serviceOf(release, name);
    return release && service && runsImageOf({ release, service }) ? { release, service } : undefined;
  }

  const standings = new Map<string, Standing>();
  for (const name of names) {
    const last = latest.get(name);
    // An image that another tool rolled out was only judged by its release.
    const judged = last?.service.passed && !driftOf(name) ? last : undefined;
    const { release, service } = sources.get(name) ?? judged ?? (await byRecord(name)) ?? {};
    const verdict = last && isVerdict(last) ? last : earlierVerdicts.get(name);
    const hasPassedSince = verdict?.service.passed && verdict.release.id > (release?.id ?? '');
    standings.set(name, {
      release: release && {
        id: release.id,
        at: release.at,
        by: release.by,
        commit: service?.commit,
        url: release.url,
      },
      drift: driftOf(name),
      unfinished: last?.release.outcome === 'unfinished' ? last.release.id : undefined,
      gatesSkipped: release?.kind === 'deploy' && !hasPassedSince ? release.reason : undefined,
      rejectedIn: verdict?.service.rejected && verdict.release.id,
    });
  }
  return standings;
}
