import { append } from './append';
import { keptApprovals } from './kept-approvals';
import type { Reason } from './prune-result';
import { digestIn, keepPattern, type Rules, type Use } from './rules';
import type { StoredImage } from './stored-images';

export interface Facts {
  readonly images: readonly StoredImage[];
  readonly uses: readonly Use[];
  readonly lastUsed: ReadonlyMap<string, number>;
  /** A reason to keep an image that has come up while deleting. */
  readonly lateReason: (image: StoredImage) => Reason | undefined;
  readonly now: number;
}

/** Between a builder's push and the marker there can be a CI queue. */
const BUILD_MS = 3600 * 1000;

/** The roles that keep an image, in the order in which they are given as its reason. */
const KEEPING_ROLES = {
  running: ({ service, environment }: Use) => `${service} runs it in ${environment}`,
  'way-back': ({ service, environment }: Use) => `the way back of ${service} in ${environment}`,
  pending: ({ entry, environment }: Use) => `release ${entry} in ${environment} has not ended`,
  proposed: ({ environment }: Use) => `proposed for ${environment}`,
  released: ({ entry, environment }: Use) => `in release ${entry} in ${environment}`,
};

export function keepsImage({ role }: Use): boolean {
  return role in KEEPING_ROLES;
}

/**
 * Says why each image stays, and leaves out those that can go. A digest that stays anywhere stays everywhere:
 * production's copy is of little use without the approval beside the original.
 */
export function keptImages(facts: Facts, rules: Rules): Map<StoredImage, Reason> {
  const { images, uses, lastUsed } = facts;
  const byDigest = new Map<string, StoredImage[]>();
  const byPart = new Map<string, StoredImage[]>();
  const byFingerprint = new Map<string, StoredImage[]>();
  for (const image of images) {
    if (image.kind !== 'remains') append(byDigest, image.digest, image);
    for (const part of image.parts) append(byPart, part, image);
    if (image.isLookedUp && image.fingerprint) append(byFingerprint, image.fingerprint, image);
  }
  const kept = new Map<StoredImage, Reason>();
  function keep(some: readonly StoredImage[] | undefined, reason: Reason): void {
    for (const image of some ?? []) if (!kept.has(image)) kept.set(image, reason);
  }
  /** Some runtimes report the digest of their own platform instead of the index. */
  const holding = (digest: string) => [...(byDigest.get(digest) ?? []), ...(byPart.get(digest) ?? [])];

  const digestsOf = digestFinder(images);
  for (const reason of Object.keys(KEEPING_ROLES) as (keyof typeof KEEPING_ROLES)[]) {
    const held = uses
      .filter(({ role }) => role === reason)
      .map((use) => ({ use, copies: digestsOf(use.image).flatMap(holding) }));
    // Production's copy is explained by production, even if staging runs the same digest.
    for (const { use, copies } of held) {
      const named = copies.filter(({ repository }) => use.image.startsWith(`${repository}@`));
      keep(named, { reason, detail: KEEPING_ROLES[reason](use) });
    }
    for (const { use, copies } of held) keep(copies, { reason, detail: KEEPING_ROLES[reason](use) });
  }
  for (const [digest, reason] of keptApprovals(images, uses, lastUsed, rules))
    keep(byDigest.get(digest), reason);

  const ownReason = ownReasons(facts, rules);
  for (const image of images) {
    // A promotion doesn't always move the marker, so a copy may be known only by its original.
    const isOurs = [image, ...(byDigest.get(image.digest) ?? [])].some(({ kind }) => kind === 'built');
    const reason = ownReason(image, isOurs);
    if (reason) keep([image], reason);
  }

  // This also visits the images that it adds.
  for (const [{ kind, digest, reference, fingerprint, needs }, reason] of kept) {
    if (kind === 'remains') continue;
    keep(byDigest.get(digest), reason);
    keep(needs.flatMap(holding), { reason: 'needed', detail: `needed by ${reference}` });
    // Otherwise a search by label would find this one instead, though it was replaced or only built FROM that one.
    // And `verify` would find no approval for the sources of a release that stays.
    if (fingerprint)
      keep(byFingerprint.get(fingerprint), { reason: 'needed', detail: `${reference} has its fingerprint` });
  }
  return kept;
}

/** Gives the reasons that need no look at other images. */
function ownReasons(
  { images, lastUsed, lateReason, now }: Facts,
  { repositories, environments, fingerprints, keep, olderThanMs }: Rules,
): (image: StoredImage, isOurs: boolean) => Reason | undefined {
  const patterns = keep.map(keepPattern);
  const current = new Set(fingerprints);
  const approving = new Set(
    images.flatMap(({ repository, approvedIn }) => approvedIn.map((name) => `${repository} ${name}`)),
  );
  const hasApproved = (environment: string, service: string) =>
    repositories.some(
      ({ name, services }) => services.includes(service) && approving.has(`${name} ${environment}`),
    );
  // One with `from` can run only what was approved before it, and all of that counts as on its way.
  const mayRunAnything = environments.filter(({ from, targets }) => !from && targets.length === 0);
  const ofRepository = new Map<string, Reason>();
  for (const { name, services, notChosen, unobserved } of repositories) {
    const unknown =
      unobserved.find((environment) => !approving.has(`${name} ${environment}`)) ??
      mayRunAnything.find((one) => services.some((service) => !hasApproved(one.name, service)))?.name;
    if (unknown)
      ofRepository.set(name, { reason: 'unobserved', detail: `nothing says what ${unknown} runs` });
    if (notChosen.length > 0 || services.length === 0)
      ofRepository.set(name, {
        reason: 'shared',
        detail: `it may be an image of ${notChosen[0] ?? 'others'}`,
      });
  }

  return (image, isOurs) => {
    const { kind, digest, repository, fingerprint = '', tags } = image;
    if (image.hasTombstone)
      return { reason: 'protected', detail: "a revocation's tombstone would go with it" };
    if (kind === 'remains') return ofRepository.get(repository) ?? lateReason(image);
    if (isOurs && kind !== 'leftover' && current.has(fingerprint))
      return { reason: 'checkout', detail: 'the image of this checkout' };
    const tag = tags.find((name) => patterns.some((pattern) => pattern.test(name)));
    if (tag) return { reason: 'tag', detail: `its tag ${tag} is to be kept` };
    if (kind === 'record' || (!isOurs && kind !== 'leftover')) {
      const detail = fingerprint
        ? "it has hashroll's label, but no tag of its build"
        : 'not built by hashroll';
      return { reason: 'foreign', detail };
    }
    if (ofRepository.has(repository)) return ofRepository.get(repository);
    if (image.isImmutable) return { reason: 'protected', detail: 'it has an immutable tag' };

    const time = lastUsed.get(digest);
    const leastAge = kind === 'leftover' ? Math.max(olderThanMs, BUILD_MS) : olderThanMs;
    if (leastAge > 0 && time === undefined) return { reason: 'undated', detail: 'its age is unknown' };
    if (leastAge > 0 && time !== undefined && now - time < leastAge) {
      const detail = now - time < olderThanMs ? `last used ${dayOf(time)}` : 'its build may still be running';
      return { reason: 'young', detail };
    }
    return lateReason(image);
  };
}

export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

/** A platform may know a registry by another name, so a tag elsewhere stands for that tag in any repository. */
function digestFinder(images: readonly StoredImage[]): (image: string) => string[] {
  const byTag = new Map<string, StoredImage[]>();
  for (const image of images) for (const tag of image.tags) append(byTag, tag, image);
  return (name) => {
    const digest = digestIn(name);
    if (digest) return [digest];
    const [, repository = name, tag = 'latest'] = /^(.*):([^:/]+)$/.exec(name) ?? [];
    const tagged = byTag.get(tag) ?? [];
    const exact = tagged.filter((image) => image.repository === repository);
    return (exact.length > 0 ? exact : tagged).map((image) => image.digest);
  };
}
