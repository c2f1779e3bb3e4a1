import { HashrollError } from '@hashroll/errors';
import type { Image } from '@hashroll/registry';
import { approvalTag, COMMIT_LABEL, DEFAULT_LABEL, isCandidateTag, markerTag } from './own-tags';
import type { ReuseOptions } from './reuse-options';
import { isRevocation } from './revoke-approval';
import { checkTrust, type SignedApproval, type Trust } from './signing/check-trust';

/** An environment's rule on which images it accepts. `Policy` is the clearer name. */
export type Gate =
  /** Any image of the inputs; one is built if there is none. */
  | { readonly kind: 'open' }
  /** Any image of the inputs that exists already. */
  | { readonly kind: 'existing' }
  /** Only the digest approved in another environment. */
  | { readonly kind: 'approved'; readonly environment: string; readonly trust?: Trust | undefined };

export type Policy = Gate;

export interface FindOptions extends ReuseOptions {
  readonly fingerprint: string;
  /** Its name, for the commands that a refusal suggests. */
  readonly service?: string | undefined;
  /** The declared environments, so that a refusal can point out a misspelt one. */
  readonly environments?: readonly string[] | undefined;
  /** For a refusal: the id of the release in which an environment's gates failed an image. */
  readonly findRejection?: ((environment: string, digest: string) => Promise<string | undefined>) | undefined;
  /** An image found by its label alone must cover these. */
  readonly platforms?: readonly string[] | undefined;
  /** The environment's policy. */
  readonly gate?: Policy | undefined;
  /** The repository that the environment pulls from, if it is another. */
  readonly promoteTo?: string | undefined;
  /** How many tags to read before refusing, where the registry can't search labels. */
  readonly scanLimit?: number | undefined;
}

export interface Match {
  readonly image: Image;
  readonly repository: string;
  readonly foundBy: 'marker' | 'label' | 'approval';
  /** The commit that the image was built from. */
  readonly builtFrom: string | undefined;
  /** Set under a policy with `trust`. */
  readonly signed?: SignedApproval | undefined;
}

const SCAN_LIMIT = 500;

/** The image that the policy accepts for a fingerprint. Changes nothing; a failed lookup throws. */
export async function findImage(options: FindOptions): Promise<Match | undefined> {
  const found = await lookUp(options);
  if (!(found instanceof HashrollError)) return found;
  options.onEvent?.({ type: 'warning', code: 'APPROVAL_UNTRUSTED', message: found.message });
  return undefined;
}

/** The same, with the reason why `trust` turns an approval down. Every command that admits an image asks here. */
export async function lookUp(options: FindOptions): Promise<Match | HashrollError | undefined> {
  const { gate: policy } = options;
  const match = await findByTags(options);
  if (!match || policy?.kind !== 'approved' || !policy.trust) return match;
  const signed = await checkTrust({
    ...options,
    ...policy.trust,
    copies: [options.promoteTo ?? options.repository],
    digest: match.image.digest,
    environment: policy.environment,
  });
  return signed instanceof HashrollError ? signed : { ...match, signed };
}

async function findByTags(options: FindOptions): Promise<Match | undefined> {
  const { gate: policy, fingerprint } = options;
  // Ask the source first, as it has the latest approval. The destination still has the image if the source
  // was pruned.
  for (const repository of new Set([options.repository, options.promoteTo ?? options.repository])) {
    const here = { ...options, repository };
    const match =
      policy?.kind === 'approved'
        ? await findApproved(here, approvalTag(fingerprint, policy.environment))
        : ((await findByTag(here, markerTag(fingerprint), 'marker')) ?? (await findByLabel(here)));
    if (match) return match === 'withdrawn' ? undefined : match;
  }
  return undefined;
}

async function findApproved(options: FindOptions, tag: string): Promise<Match | 'withdrawn' | undefined> {
  const image = await options.registry.getImage(options.repository, tag, { signal: options.signal });
  return image && (isRevocation(image) ? 'withdrawn' : confirm(options, image, tag, 'approval'));
}

export async function findByTag(
  options: FindOptions,
  tag: string,
  foundBy: Match['foundBy'],
): Promise<Match | undefined> {
  const image = await options.registry.getImage(options.repository, tag, { signal: options.signal });
  return image && confirm(options, image, tag, foundBy);
}

function confirm(
  options: FindOptions,
  image: Image,
  tag: string,
  foundBy: Match['foundBy'],
): Match | undefined {
  const { repository, onEvent } = options;
  if (hasFingerprint(image, options)) return toMatch(image, repository, foundBy);
  onEvent?.({
    type: 'warning',
    code: 'LABEL_MISMATCH',
    message: `${repository}:${tag} is passed over, as its ${options.label ?? DEFAULT_LABEL} label differs`,
  });
  return undefined;
}

async function findByLabel(options: FindOptions): Promise<Match | undefined> {
  const { registry, repository, fingerprint, signal, onEvent } = options;
  // Scanning tags is usually slower than a build, so do it only if the alternative is a refusal.
  const scanLimit = options.gate?.kind === 'existing' ? (options.scanLimit ?? SCAN_LIMIT) : 0;
  const query = { key: options.label ?? DEFAULT_LABEL, value: fingerprint, scanLimit };
  const { matches, complete } = await registry.findByLabel(repository, query, { signal });
  // The oldest wins, because labels are inherited through FROM.
  const match = matches.find(({ image, tags }) => {
    const unchecked = tags.length > 0 && tags.every(isCandidateTag);
    return !unchecked && missingPlatforms(image, options.platforms ?? []).length === 0;
  });
  if (!match && !complete && scanLimit > 0) {
    onEvent?.({
      type: 'warning',
      code: 'SCAN_INCOMPLETE',
      message: `the search for an unmarked image in ${repository} stopped after ${scanLimit} tags`,
    });
  }
  return match && toMatch(match.image, repository, 'label');
}

export function hasFingerprint(image: Image, { label, fingerprint }: FindOptions): boolean {
  return image.labels[label ?? DEFAULT_LABEL] === fingerprint;
}

export function missingPlatforms(image: Image, wanted: readonly string[]): string[] {
  // Builders differ on whether they record a default variant, such as arm64's v8.
  const same = (a: string, b: string) => a === b || a.startsWith(`${b}/`) || b.startsWith(`${a}/`);
  return wanted.filter((name) => !image.platforms.some(({ platform }) => same(platform, name)));
}

export function toMatch(image: Image, repository: string, foundBy: Match['foundBy']): Match {
  return { image, repository, foundBy, builtFrom: image.labels[COMMIT_LABEL] || undefined };
}
