import { type Gate, parseImage, type ReleaseService, type ReleaseStep, type Sibling } from '@hashroll/deploy';
import { approveImage, compareImages, readApproval, roundToRenew } from '@hashroll/reuse';
import type { StepConfig } from '../config/release-schema';
import { toStrategy } from '../config/strategy-schema';
import type { ImageAccess } from '../images/image-access';
import type { Obtained } from '../images/obtain-images';
import type { SigningKey } from '../signing/prepare-signing';
import { createSmokeTests } from '../wiring/create-smoke-tests';
import type { TargetContext } from '../wiring/platform';
import type { OpenTarget } from './open-targets';

/** Stands in for the digest that a dry run would have built. */
const UNBUILT = `sha256:${'0'.repeat(64)}`;

export interface ServiceParts {
  readonly opened: OpenTarget;
  readonly gates: readonly Gate[];
  readonly obtained: Obtained;
  readonly access: ImageAccess;
  readonly dependsOn: readonly string[] | undefined;
  siblings(): Promise<readonly Sibling[]>;
  /** Set if the environment signs its approvals. */
  readonly signingKey: SigningKey | undefined;
  /** The services that the approval is for. */
  covered(): Promise<readonly string[]>;
  readonly checkImage: ReleaseService['checkImage'];
}

export function imageOf({ reference, repository }: Obtained): string {
  return reference ?? `${repository}@${UNBUILT}`;
}

/** Joins a service's target and its image into what a release takes. */
export function toReleaseService({
  opened,
  gates,
  obtained,
  access,
  dependsOn,
  siblings,
  signingKey,
  covered,
  checkImage,
}: ServiceParts): ReleaseService {
  const { name, target, config, context } = opened;
  const { environment } = context;
  const { approval, hashed, commit } = obtained;
  const image = imageOf(obtained);
  // Only the service's own repositories are asked. What runs may be from anywhere.
  const repositories = [access.repository, access.promoteTo, ...context.repositories];
  const isOwn = (one: string) => repositories.includes(parseImage(one).repository);
  // Kept from `isWithdrawn` for `grant`, so that a revocation between the two is not signed over.
  let round: number | undefined;
  return {
    name,
    target,
    image,
    commit,
    dependsOn,
    strategy: config.strategy && toStrategy(config.strategy),
    smoke: createSmokeTests(config.smoke ?? [], context),
    gates,
    checkImage,
    waitForDataMs: config.waitForData,
    onTooLittleData: config.onTooLittleData,
    bakeMs: config.bake,
    canaryMs: config.canaryBake,
    timeoutMs: config.timeout,
    autoRollback: config.autoRollback,
    preDeploy: toSteps(config.preDeploy, context),
    postDeploy: toSteps(config.postDeploy, context),
    compare: async (running) =>
      isOwn(running) && isOwn(image) ? compareImages(access, running, hashed ?? image) : undefined,
    // With no signal, since what has passed is approved even if the rest of the release was cancelled.
    approval: approval && {
      siblings,
      async isWithdrawn() {
        const { fingerprint, digest = '' } = approval;
        const query = {
          ...access,
          signal: undefined,
          repository: access.promoteTo,
          environment,
          fingerprint,
        };
        if ((await readApproval(query)).state === 'withdrawn') return true;
        if (!signingKey) return false;
        // Otherwise moving the tag back would get a revoked image signed again.
        round = await roundToRenew({ ...query, digest, keys: signingKey.publicKeys });
        return round === undefined;
      },
      async grant(pass) {
        const signing = signingKey && {
          ...signingKey.signing({ ...pass, services: await covered(), commit, manual: false }),
          round,
        };
        const approved = await approveImage({
          ...approval,
          environment,
          signing,
          signal: undefined,
          onEvent: access.onEvent,
        });
        if (approved.outcome === 'refused') throw approved.error;
      },
    },
  };
}

/** A watch-only deploy runs no steps: those belong to the tool that makes the rollout. */
function toSteps(
  configs: readonly StepConfig[] = [],
  { root, env, watchOnly }: TargetContext,
): ReleaseStep[] {
  return (watchOnly ? [] : configs).map(({ name, when, timeout, run, command = [] }) => ({
    name,
    when,
    timeoutMs: timeout,
    ...(run ? { run } : { command, cwd: root, env }),
  }));
}
