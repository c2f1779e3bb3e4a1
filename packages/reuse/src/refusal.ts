import { HashrollError, isHashrollError, nearMisses } from '@hashroll/errors';
import type { HashedInputs } from '@hashroll/hash';
import { explainMiss } from './explain-inputs';
import { type FindOptions, findByTag, hasFingerprint } from './find-image';
import { approvalTag, inputsTag, markerTag } from './own-tags';
import { optionally } from './reuse-options';
import { readApproval } from './revoke-approval';
import { checkTrust } from './signing/check-trust';
import { inputStores } from './stored-inputs';

type Job = FindOptions & { readonly hashed?: HashedInputs | undefined };

/** Explains why the policy accepts no image, and what to do about it. */
export async function refusal(job: Job): Promise<HashrollError> {
  const { repository, fingerprint, gate: policy, hashed } = job;
  const approvedIn = policy?.kind === 'approved' ? policy.environment : undefined;
  const withdrawn = approvedIn === undefined ? undefined : await withdrawal(job, approvedIn);
  if (withdrawn) return withdrawn;
  const [explanation, earlier, movedTo] = await Promise.all([
    hashed && explainMiss({ ...job, hashed }),
    findEarlierBuild(job),
    approvedIn && movedApproval(job, approvedIn),
  ]);

  const lines: string[] = [];
  const wasApproved = explanation?.approvedIn !== undefined && explanation.against === fingerprint;
  if (movedTo) {
    lines.push(
      `The approval's tag names an image of other inputs (${short(movedTo)}). Find out who moved it.`,
    );
  } else if (wasApproved || (earlier?.inputs && !earlier.marker)) {
    lines.push(
      `These inputs were ${wasApproved ? 'approved' : 'built'} before, so a retention rule has probably removed the image or its tag.`,
      `Make the retention rules of ${repository} keep tags that start with hr-.`,
    );
  } else if (approvedIn && earlier?.marker) {
    lines.push(
      `An image of these inputs exists (${short(earlier.marker)}), but it has not passed ${approvedIn}.`,
    );
  }
  if (explanation?.summary) {
    lines.push(`Since the last ${explanation.approvedIn ? 'approval' : 'image'}: ${explanation.summary}`);
  }

  if (approvedIn === undefined) {
    lines.push('Build this commit first, in an environment that may build: hashroll build');
    return new HashrollError('REFUSED_NO_IMAGE', `${repository} has no image for ${fingerprint}`, {
      hint: lines.join('\n'),
    });
  }
  lines.push(await wayOut(job, approvedIn, earlier));
  return new HashrollError(
    'REFUSED_NOT_APPROVED',
    `no image for ${fingerprint} was approved in ${approvedIn}`,
    {
      hint: lines.join('\n'),
    },
  );
}

/** Suggests an approval by hand only for an image that may exist, and that no gate has failed. */
async function wayOut(
  job: Job,
  environment: string,
  earlier: { readonly marker: string | undefined } | undefined,
): Promise<string> {
  const { service, environments = [] } = job;
  // An environment need not be declared, so this can't be an error in the config.
  const [meant] = environments.includes(environment) ? [] : nearMisses(environment, environments);
  if (meant) return `The config declares no environment "${environment}". Did you mean "${meant}"?`;
  if (earlier && !earlier.marker) return `Build this commit and deploy it to ${environment} first.`;

  const digest = earlier?.marker;
  const warning = { code: 'HISTORY_UNREADABLE', message: 'whether the image failed its gates is unknown' };
  const release =
    digest && (await optionally(job, warning, async () => job.findRejection?.(environment, digest)));
  if (release)
    return `It failed its gates in release ${release}. Fix the cause, and deploy to ${environment} again.`;
  // Without the service's name, the command would approve all the others too, even those that were revoked.
  const approve = service
    ? `hashroll approve ${service} --env ${environment}`
    : `hashroll approve --env ${environment}`;
  return `Deploy this commit to ${environment} first, or record that it passed: ${approve}`;
}

function short(digest: string): string {
  return digest.replace(/(?<=:.{12}).*/, '');
}

/** The digest that the approval's tag names, if that image has another fingerprint. */
async function movedApproval(job: Job, environment: string): Promise<string | undefined> {
  const { registry, repository, fingerprint, signal } = job;
  const image = await registry.getImage(repository, approvalTag(fingerprint, environment), { signal });
  return image && !hasFingerprint(image, job) ? image.digest : undefined;
}

async function withdrawal(job: Job, environment: string): Promise<HashrollError | undefined> {
  const { state } = await readApproval({ ...job, environment, digest: undefined });
  if (state !== 'withdrawn') return undefined;
  const signed = await signedWithdrawal(job, environment);
  if (signed) return signed;
  return new HashrollError(
    'REFUSED_NOT_APPROVED',
    `the approval of ${job.fingerprint} in ${environment} was withdrawn`,
    {
      hint: `See who did that, and why: hashroll history --env ${environment}`,
    },
  );
}

/** Finds who withdrew the approval. Its tag no longer names the image, but the marker tag usually does. */
async function signedWithdrawal(job: Job, environment: string): Promise<HashrollError | undefined> {
  const trust = job.gate?.kind === 'approved' && job.gate.trust;
  if (!trust) return undefined;
  const warning = { code: 'ATTESTATION_UNREADABLE', message: 'who withdrew the approval is unknown' };
  const verdict = await optionally(job, warning, async () => {
    const match = await findByTag(job, markerTag(job.fingerprint), 'marker');
    return match && checkTrust({ ...job, ...trust, environment, digest: match.image.digest });
  });
  return isHashrollError(verdict, 'REFUSED_NOT_APPROVED') ? verdict : undefined;
}

/** Looks for signs of an earlier build. Stored inputs remain after a retention rule has removed the image. */
function findEarlierBuild(job: Job): Promise<{ marker: string | undefined; inputs: boolean } | undefined> {
  const { registry, fingerprint, signal } = job;
  const warning = { code: 'INPUTS_UNREADABLE', message: 'whether these inputs were built is unknown' };
  return optionally(job, warning, async () => {
    const marker = await registry.resolve(job.repository, markerTag(fingerprint), { signal });
    for (const { repository } of inputStores(job)) {
      if (await registry.resolve(repository, inputsTag(fingerprint), { signal }))
        return { marker, inputs: true };
    }
    return { marker, inputs: false };
  });
}
