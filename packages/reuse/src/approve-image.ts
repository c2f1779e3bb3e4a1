import { HashrollError } from '@hashroll/errors';
import type { HashedInputs } from '@hashroll/hash';
import { parseReference } from '@hashroll/registry';
import {
  type FindOptions,
  hasFingerprint,
  lookUp,
  type Match,
  missingPlatforms,
  toMatch,
} from './find-image';
import { approvalTag } from './own-tags';
import { promoteImage } from './promote-image';
import { refusal } from './refusal';
import { attestApproval, type Signing, withdrawnMeanwhile } from './signing/attest';
import { hasTombstone } from './signing/store';
import { storeInputs } from './stored-inputs';
import { TagConflict } from './write-tags';

export interface ApproveOptions extends FindOptions {
  /** The inputs behind the fingerprint, if they are at hand: they are stored, and explain a refusal. */
  readonly hashed?: HashedInputs | undefined;
  /** The environment that the image passed. The policy in `gate`, and `promoteTo`, are that environment's. */
  readonly environment: string;
  /** The digest that was tested. Without it, the image that a build would reuse now. */
  readonly digest?: string | undefined;
  /** Keep the input manifest in the registry for `explainInputs`. On unless false. */
  readonly storeInputs?: boolean | undefined;
  /** Attaches a signed attestation to the image. */
  readonly signing?: Signing | undefined;
  readonly dryRun?: boolean | undefined;
}

export type ApproveResult =
  | {
      readonly outcome: 'approved';
      readonly digest: string;
      readonly reference: string;
      readonly tag: string;
    }
  | { readonly outcome: 'refused'; readonly error: HashrollError };

/** Records that the image of these inputs passed an environment. */
export async function approveImage(options: ApproveOptions): Promise<ApproveResult> {
  const { registry, hashed, fingerprint, environment, signing, signal } = options;
  const tag = approvalTag(fingerprint, environment);
  const destination = options.promoteTo ?? options.repository;
  if (options.digest !== undefined) parseReference(`${destination}@${options.digest}`);
  // Approving never builds, so even an open environment needs an image that exists.
  const policy = options.gate?.kind === 'approved' ? options.gate : ({ kind: 'existing' } as const);
  const job = { ...options, gate: policy };

  const match = await chooseImage(job);
  if (match instanceof HashrollError) return { outcome: 'refused', error: match };

  const { digest } = match.image;
  if (!options.dryRun) {
    await promoteImage({ ...job, match, to: destination });
    // The attestation comes first, so that a failure leaves no approval without one.
    const place = { ...job, repository: destination, digest };
    const round = signing && (await attestApproval(place, match.image, signing));
    const written = await registry.tag(destination, match.image, tag, { signal });
    if (written.outcome === 'taken') {
      if (written.immutable) throw new TagConflict(`${destination}:${tag}`, written.digest, digest);
      throw new HashrollError(
        'TAG_MOVED',
        `someone else approved ${written.digest} in ${environment} at the same time`,
        {
          hint: `Run again to approve ${digest} instead.`,
        },
      );
    }
    if (round !== undefined && (await hasTombstone(place, round))) throw withdrawnMeanwhile(environment);
    if (hashed && options.storeInputs !== false)
      await storeInputs({ ...job, repository: destination }, hashed, environment);
  }
  return { outcome: 'approved', digest, reference: `${destination}@${digest}`, tag };
}

async function chooseImage(job: ApproveOptions): Promise<Match | HashrollError> {
  const {
    registry,
    digest,
    gate: policy,
    fingerprint,
    signal,
    platforms = job.hashed?.recipe.platforms ?? [],
  } = job;
  if (digest === undefined || policy?.kind === 'approved') {
    const match = (await lookUp(job)) ?? (await refusal(job));
    if (match instanceof HashrollError) return match;
    if (digest === undefined || digest === match.image.digest) return match;
    return new HashrollError(
      'REFUSED_NOT_APPROVED',
      `${digest} is not the digest that passed the earlier environment`,
      {
        hint: `${job.environment} takes only ${match.image.digest} for these inputs.`,
      },
    );
  }

  for (const repository of new Set([job.promoteTo ?? job.repository, job.repository])) {
    const image = await registry.getImage(repository, digest, { signal });
    if (!image) continue;
    if (!hasFingerprint(image, job)) {
      return new HashrollError('REFUSED_OTHER_INPUTS', `${digest} was not built from ${fingerprint}`, {
        hint: 'Approve from a checkout with the sources and build args of the image that was tested.',
      });
    }
    // Each platform of an index has the label too, and its digest is the one that some runtimes show.
    const missing = platforms.length > 1 ? missingPlatforms(image, platforms) : [];
    if (missing.length === 0) return toMatch(image, repository, 'label');
    return new HashrollError('REFUSED_OTHER_INPUTS', `${digest} lacks ${missing.join(', ')}`, {
      hint: 'Pass the digest that hashroll build --json reports, which stands for all platforms.',
    });
  }
  return new HashrollError('REFUSED_NO_IMAGE', `${job.repository} has no image ${digest}`, {
    hint: 'Pass the digest that hashroll build --json reports.',
  });
}
