import { isHashrollError } from '@hashroll/errors';
import type { FindOptions, Match } from './find-image';
import { approvalTag, markerTag } from './own-tags';
import type { SignedApproval } from './signing/check-trust';
import { writeAttestation } from './signing/store';
import { writeTags } from './write-tags';

/** Copies a match to another repository, with the records that let it be found there. */
export async function promoteImage(
  options: Omit<FindOptions, 'fingerprint'> & { fingerprint: string | undefined; match: Match; to: string },
): Promise<void> {
  const { registry, match, to, fingerprint, gate: policy, signal, onEvent } = options;
  const { image, repository: from, signed } = match;
  if (from === to) return;

  const isThere = await registry.resolve(to, image.digest, { signal }).catch((error: unknown) => {
    // Some registries refuse to read a repository that the first push has yet to create.
    if (isHashrollError(error) && /UNAUTHORIZED|FORBIDDEN/.test(error.code)) return undefined;
    throw error;
  });
  // The copy runs either way, as a signature or an SBOM may have been attached since.
  if (!isThere) onEvent?.({ type: 'promoting', from, to });
  await registry.copy({ from, to, digest: image.digest, exceptAttachment: signed?.bundle }, { signal });
  if (fingerprint === undefined) return;
  const there = { ...options, fingerprint, repository: to };
  if (signed) await copyAttestation(there, match, signed);
  // Tags come last, so that an interrupted copy leaves nothing that a lookup could find.
  await registry.tag(to, image, markerTag(fingerprint), { signal, overwrite: match.foundBy === 'marker' });
  if (policy?.kind === 'approved')
    await writeTags(there, image, [approvalTag(fingerprint, policy.environment)]);
}

/**
 * Copies the attestation from the bytes that were verified, with its tag. If it is there already, that takes
 * one request.
 */
async function copyAttestation(
  destination: FindOptions,
  { image, repository: from }: Match,
  { statement: { digest, environment }, bundle }: SignedApproval,
): Promise<void> {
  const { registry, repository: to, signal, onEvent } = destination;
  try {
    await writeAttestation({ ...destination, digest, environment }, image, 'approval', bundle);
  } catch (error) {
    // The source is asked first, so an older one here keeps nothing from being deployed.
    if (!isHashrollError(error, 'TAG_IMMUTABLE')) throw error;
    onEvent?.({ type: 'warning', code: 'ATTESTATION_NOT_COPIED', message: error.message });
    // Other tools find it among the referrers, which needs no tag.
    await registry.copy({ from, to, digest }, { signal });
  }
}
