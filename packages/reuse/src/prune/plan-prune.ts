import { inputsTag } from '../own-tags';
import { INPUTS_TYPE } from '../stored-inputs';
import { append } from './append';
import type { JournalEntry } from './journal';
import { dayOf, type Facts, keptImages } from './kept-images';
import { findLastUsed } from './last-used';
import type { PrunedImage, Reason } from './prune-result';
import type { Rules } from './rules';
import { listImages, type RepositoryContents, type StoredImage, tagsByDigest } from './stored-images';

export interface PlanOptions extends Rules, Pick<Facts, 'uses' | 'lateReason' | 'now'> {
  readonly contents: readonly (RepositoryContents & { readonly journal: readonly JournalEntry[] })[];
  readonly label: string;
  readonly records: string | undefined;
}

export interface PlannedImage {
  readonly image: StoredImage;
  readonly result: PrunedImage;
}

export interface PrunePlan {
  /** In the order to delete them in. Stopping after any of them leaves the rest whole. */
  readonly removals: readonly PlannedImage[];
  readonly kept: readonly PlannedImage[];
}

/** Decides on every image, with no I/O, in time linear in their number apart from sorting. */
export function planPrune(options: PlanOptions): PrunePlan {
  const { contents, label, uses } = options;
  const images = contents.flatMap((one) => listImages(one, label, one.journal));
  const lastUsed = findLastUsed(images, uses, options);
  const kept = keptImages({ ...options, images, lastUsed }, options);
  const oldestFirst = images.sort(
    (a, b) =>
      (lastUsed.get(a.digest) ?? 0) - (lastUsed.get(b.digest) ?? 0) || compare(a.reference, b.reference),
  );
  const removable = inSafeOrder(oldestFirst.filter((image) => !kept.has(image)));
  const parts = assignParts(removable, [...kept.keys()], options);
  const bytes = countBytes(removable, parts, contents);

  function toPlanned(image: StoredImage): PlannedImage {
    const { repository, digest, reference, tags } = image;
    const time = lastUsed.get(digest);
    const result: PrunedImage = {
      repository,
      digest,
      reference,
      tags,
      outcome: kept.has(image) ? 'kept' : 'removable',
      ...(kept.get(image) ?? whyItGoes(image, time)),
      lastUsed: time === undefined ? undefined : new Date(time).toISOString(),
      parts: parts.get(image) ?? [],
      bytes: bytes.get(image) ?? 0,
    };
    return { image, result };
  }
  return {
    removals: removable
      .filter((image) => image.kind !== 'remains' || parts.get(image)?.length)
      .map(toPlanned),
    kept: oldestFirst.filter((image) => kept.has(image) && image.kind !== 'record').map(toPlanned),
  };
}

function whyItGoes({ kind }: StoredImage, lastUsed: number | undefined): Reason {
  if (kind === 'remains') return { reason: 'remains', detail: 'parts that an interrupted prune left' };
  if (kind === 'leftover') return { reason: 'leftover', detail: 'left over from a build' };
  return { reason: 'unused', detail: lastUsed ? `not used since ${dayOf(lastUsed)}` : 'nothing needs it' };
}

/** An image goes before those that it needs, and a copy before the original that shows it to be hashroll's. */
function inSafeOrder(images: readonly StoredImage[]): StoredImage[] {
  const before = new Map<string, StoredImage[]>();
  for (const image of images) {
    for (const digest of image.needs) append(before, digest, image);
    if (image.kind === 'foreign') append(before, image.digest, image);
  }
  const [seen, ordered] = [new Set<StoredImage>(), [] as StoredImage[]];
  function visit(image: StoredImage): void {
    if (seen.has(image)) return;
    seen.add(image);
    before.get(image.digest)?.forEach(visit);
    ordered.push(image);
  }
  images.forEach(visit);
  return ordered;
}

/** A part that several images have goes with the last of them, since that one may yet be spared. */
function assignParts(
  removable: readonly StoredImage[],
  kept: readonly StoredImage[],
  { contents, records }: PlanOptions,
): Map<StoredImage, string[]> {
  const referencesOf = ({ repository, parts }: StoredImage) => parts.map((part) => `${repository}@${part}`);
  const taken = new Set(kept.flatMap(referencesOf));
  const keptInputs = new Set(
    kept.filter(({ kind }) => kind !== 'remains').map(({ fingerprint }) => fingerprint),
  );
  const stores = new Map(contents.map((one) => [one.repository, { ...one, tagsOf: tagsByDigest(one) }]));

  function inputsOf({ repository, fingerprint }: StoredImage): string[] {
    if (!fingerprint || keptInputs.has(fingerprint)) return [];
    return [...new Set([repository, records ?? repository])].flatMap((name) => {
      const store = stores.get(name);
      const digest = store?.tags.get(inputsTag(fingerprint)) ?? '';
      // The latest inputs have a second tag, which `explain` needs.
      const isAlone = store?.tagsOf.get(digest)?.length === 1;
      const isInputs = store?.manifests.get(digest)?.artifactType === INPUTS_TYPE;
      return isAlone && isInputs ? `${name}@${digest}` : [];
    });
  }

  const parts = new Map<StoredImage, string[]>();
  for (const image of removable.toReversed()) {
    const own = [...referencesOf(image), ...inputsOf(image)].filter((reference) => !taken.has(reference));
    for (const reference of own) taken.add(reference);
    parts.set(image, own);
  }
  return parts;
}

/** A registry stores a blob once, for all its repositories. */
function countBytes(
  removable: readonly StoredImage[],
  parts: ReadonlyMap<StoredImage, readonly string[]>,
  contents: readonly RepositoryContents[],
): Map<StoredImage, number> {
  const manifests = new Map(contents.map((one) => [one.repository, one.manifests]));
  const countedByHost = new Map<string, Set<string>>();
  function count(repository: string, digest: string): number {
    const host = repository.slice(0, repository.indexOf('/'));
    const counted = countedByHost.get(host) ?? new Set();
    countedByHost.set(host, counted);
    const manifest = manifests.get(repository)?.get(digest);
    let bytes = 0;
    for (const blob of manifest ? [manifest, ...manifest.blobs] : []) {
      if (!counted.has(blob.digest)) bytes += blob.size;
      counted.add(blob.digest);
    }
    return bytes;
  }

  const wholeOf = (image: StoredImage) => [image.reference, ...(parts.get(image) ?? [])];
  const going = new Set(removable.flatMap(wholeOf));
  for (const { repository, manifests } of contents)
    for (const digest of manifests.keys())
      if (!going.has(`${repository}@${digest}`)) count(repository, digest);
  const freedBy = (image: StoredImage) =>
    wholeOf(image).reduce((sum, reference) => sum + count(...splitReference(reference)), 0);
  return new Map(removable.toReversed().map((image) => [image, freedBy(image)]));
}

export function splitReference(reference: string): [repository: string, digest: string] {
  const at = reference.indexOf('@');
  return [reference.slice(0, at), reference.slice(at + 1)];
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
