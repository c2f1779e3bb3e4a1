import type { KeyObject } from 'node:crypto';
import { HashrollError } from '@hashroll/errors';
import { type VerifyResult, verifyImage } from '@hashroll/reuse';
import { withoutBuildOnlyParents } from '../images/build-only-parents';
import { type Images, withImages } from '../images/image-access';
import { eachJob, type FailedService, hashJobs } from '../services/each-service';
import { openProject, type Project } from '../services/open-project';
import type { ProjectOptions } from '../services/project-options';
import { openSigner, trustedKeys, trustingEnvironments } from './keys';
import { warnOfWeakFingerprints } from './weak-fingerprints';

export interface VerifyServicesOptions extends ProjectOptions {
  /** If this environment has `trust`, the approval that it requires is checked. Otherwise, the one that it gave. */
  readonly environment: string;
}

export type VerifiedService = VerifyResult & { readonly name: string; readonly fingerprint: string };

/** Says who approved the image of each service's sources, and checks the signature. It builds and changes nothing. */
export async function verifyServices(
  options: VerifyServicesOptions,
): Promise<(VerifiedService | FailedService)[]> {
  const { environment } = options;
  const project = await openProject(options);
  const ownKeys = project.settings?.trust(environment) ? undefined : keysFor(project, environment);
  if (ownKeys) warnOfWeakFingerprints(project);

  return withImages(project, { environment }, async (opened) => {
    function accessTo(name: string) {
      const access = opened.accessTo(name);
      if (!ownKeys) return access;
      const policy = { kind: 'approved', environment, trust: { keys: ownKeys, service: name } } as const;
      return { ...access, repository: access.promoteTo, gate: policy };
    }
    const images: Images = { ...opened, accessTo };
    const jobs = await withoutBuildOnlyParents(project, await hashJobs(project), images, environment);
    return eachJob(project, jobs, ({ name, hashed }) => {
      const { gate: policy, ...access } = accessTo(name);
      if (policy.kind !== 'approved' || !policy.trust)
        throw new Error(`${name} has no keys to be verified with`);
      const approval = { environment: policy.environment, trust: policy.trust };
      return verifyImage({ ...access, ...approval, hashed, fingerprint: hashed.fingerprint });
    });
  });
}

/** The keys that others trust an environment's approvals by. Only without any is its own key needed. */
function keysFor(project: Project, environment: string): KeyObject[] {
  const trusted = trustingEnvironments(project, environment).flatMap(
    (name) => trustedKeys(project, name) ?? [],
  );
  const keys = trusted.length > 0 ? trusted : [openSigner(project, environment)?.publicKey ?? []].flat();
  if (keys.length > 0) return keys;
  throw new HashrollError('INVALID_ENVIRONMENT', `${environment} has no key to verify an approval with`, {
    hint: 'Name an environment that has trust or sign in hashroll.yaml. For unsigned approvals, name one that has from: hashroll check --env NAME',
  });
}
