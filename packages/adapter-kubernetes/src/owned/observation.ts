import { type DeployRecord, type Observation, parseImage, type Version } from '@hashroll/deploy';
import type { Template } from '../objects';
import type { WorkloadObservation } from '../observation';
import type { TemplateVersion } from '../record';
import { imageOf, versionOf, withImage } from '../template';

export interface OwnedObservation extends Observation {
  /** Unset while the workload doesn't exist. */
  readonly live: WorkloadObservation | undefined;
}

/** The owner may change anything else in the template at any time, so only the images tell versions apart. */
export function idOfImages(template: Template, containers: readonly string[]): string {
  const images = containers.map((name) => imageOf(template, name) ?? '');
  return [...new Set(images.map((image) => parseImage(image).digest ?? image))].join(' ');
}

export function toOwnedObservation(
  live: WorkloadObservation | undefined,
  record: DeployRecord | undefined,
): OwnedObservation {
  if (!live) {
    const isOpen = record?.state === 'unfinished' || record?.state === 'rolling-back';
    return {
      live,
      instances: [],
      current: [],
      working: undefined,
      settled: false,
      // What ran in a workload that has been deleted since is no way back.
      record:
        !record || isOpen
          ? record
          : { run: record.run, state: 'rolled-back', next: record.next, previous: undefined },
      setup: '',
      notes: ['it does not exist yet'],
    };
  }
  const { instances, settled, idle, notes, containers, current, working, snapshot } = live;
  const { template } = snapshot.workload.spec;
  const byImages = ({ image, wayBack }: TemplateVersion): Version => ({
    id: idOfImages(wayBack?.template ?? template, containers),
    image: image && withoutIgnoredTag(image),
  });
  return {
    live,
    instances,
    current: current.map(byImages),
    working: working && { ...byImages(working), image: digestThatRuns(working, containers) },
    settled,
    record,
    idle,
    sidecars: live.sidecars,
    previousRevision: live.previousRevision,
    setup: versionOf(withImage(template, containers, '')),
    notes,
  };
}

/** A chart that writes `repository:tag` gives `repository:latest@digest`. Records and owners take no tag there. */
function withoutIgnoredTag(image: string): string {
  const { repository, digest } = parseImage(image);
  return repository && digest ? `${repository}@${digest}` : image;
}

/**
 * A node that has an image under several names reports any one of them. The digest still holds, and without it a
 * rollback could not tell the owner what a tag had meant.
 */
function digestThatRuns(
  { image, wayBack }: TemplateVersion,
  [container = '']: readonly string[],
): string | undefined {
  const digest = wayBack?.reported?.[container];
  return image && digest ? `${parseImage(image).repository}@${digest}` : image;
}
