import { HashrollError, messageOf, withTimeout } from '@hashroll/errors';
import pMap from 'p-map';
import { sameImage } from '../image';
import { isOutstanding, isTouched, type Release } from './history/entry';
import type { History } from './history/history';
import { findLatest, type Latest } from './history/latest';
import { describe } from './other-releases';
import { type PlannedService, type PlanScope, type ReleasePlan, wasJudged } from './plan-release';
import type { Approval, Pass, ReleaseService, Sibling } from './release-options';
import type { ServiceError, ServiceResult } from './release-result';
import { gatesOf } from './to-entry';

type Result = ServiceResult | ServiceError;

const STATUS_MS = 120_000;

/**
 * Approves each image that has passed on every target of the environment that runs it. If one is not
 * approved, its result says why. An interrupt doesn't stop this, since the checks have already passed.
 */
export function approveRelease(
  results: readonly Result[],
  plan: ReleasePlan,
  { options, others }: PlanScope,
  later: readonly Release[],
): Promise<Result[]> {
  const planned = new Map(plan.services.map((one) => [one.name, one]));
  const failures = results.filter((result) => result.error);
  const failed = failures.find((result) => !isBecauseOfAnother(result)) ?? failures[0];

  /** Why one target of the release doesn't count as having passed. */
  function whyNotPassed(result: Result): string | undefined {
    const { name } = result;
    const { service, mayHavePendingStep } = planned.get(name) as PlannedService;
    if (result.error || !('outcome' in result)) return hasNotPassed(name);
    if (result.idle) return `${name} is scaled to zero`;
    if (result.steps?.some(isOutstanding)) return `a step of ${name} has yet to run`;
    if (mayHavePendingStep)
      return `without the history, it is unknown whether the steps of ${name} have passed`;
    const replacer = later.find((other) =>
      other.services.some(
        (one) => one.name === name && isTouched(other, one) && !sameImage(one.reference, service.image),
      ),
    );
    return replacer && `${describe(replacer)} has changed ${name} since`;
  }

  async function whyNotApproved(
    { name }: ServiceResult,
    { image, approval }: ReleaseService,
  ): Promise<string | undefined> {
    if (options.skipGates !== undefined) return 'its gates were skipped';
    if (options.atomic && failed) return `${failed.name} has not passed, and the release is atomic`;
    const withSameImage = results.filter((one) => sameImage(planned.get(one.name)?.service.image, image));
    const reason =
      withSameImage.map(whyNotPassed).find(Boolean) ??
      (await whySiblingsNotPassed(approval, image, others.history));
    if (reason) return reason;
    const isRolledAnew = withSameImage.some((one) => 'outcome' in one && one.outcome === 'deployed');
    if (!isRolledAnew && (await approval?.isWithdrawn?.()))
      return `its approval was withdrawn, and ${name} was not rolled out anew`;
    return undefined;
  }

  function passOf(image: string): Pass {
    const judged = results.flatMap((result) => {
      const one = planned.get(result.name);
      return one && 'outcome' in result && wasJudged(one, result) && sameImage(one.service.image, image)
        ? { service: one.service, result }
        : [];
    });
    const gates = judged.flatMap(({ service, result }) =>
      gatesOf(service, result).map((gate) => ({ service: service.name, ...gate })),
    );
    return { gates, unchanged: judged.length === 0 || undefined };
  }

  async function approve(result: Result): Promise<Result> {
    const service = planned.get(result.name)?.service;
    if (!('outcome' in result)) return result;
    if (result.error || !service?.approval) return { ...result, approved: false };
    try {
      const notApproved = await whyNotApproved(result, service);
      if (notApproved) return { ...result, approved: false, notApproved };
      await service.approval.grant(passOf(service.image));
      return { ...result, approved: true };
    } catch (cause) {
      const message = `${service.image} is deployed, but its approval was not recorded: ${messageOf(cause)}`;
      const error = new HashrollError('APPROVAL_FAILED', message, {
        hint: 'Run the same deploy again.',
        cause,
      });
      return { ...result, approved: false, error };
    }
  }
  return pMap(results, approve, { concurrency: 8 });
}

function isBecauseOfAnother({ error }: Result): boolean {
  return error?.code === 'RELEASE_FAILED' || error?.code === 'REFUSED_AFTER_FAILURE';
}

function hasNotPassed(name: string): string {
  return `${name} runs the same image, and has not passed with it`;
}

/** A job that deploys one service may lack the variables or the rights to look at another. */
async function whySiblingsNotPassed(
  approval: Approval | undefined,
  image: string,
  history: History,
): Promise<string | undefined> {
  try {
    for (const sibling of (await approval?.siblings?.()) ?? [])
      if (!(await hasPassed(sibling, image, history))) return hasNotPassed(sibling.name);
    return undefined;
  } catch (error) {
    return `another target runs the same image, and can't be checked: ${messageOf(error)}`;
  }
}

async function hasPassed(
  { name, target, isJudged }: Sibling,
  image: string,
  history: History,
): Promise<boolean> {
  const { instances, healthy, record } = await withTimeout(undefined, STATUS_MS, (signal) =>
    target.status({ signal, onEvent: () => {} }),
  );
  const serving = instances.filter(({ state }) => state === 'serving');
  if (!healthy || serving.length === 0 || !serving.every((one) => sameImage(one.image, image))) return false;

  // The platform's record doesn't show a pass without a rollout, or a pending postDeploy step. The history
  // does.
  const isAboutImage = ({ release, service }: Latest) =>
    release.kind === 'deploy' && sameImage(service.reference, image);
  const { service } = (await findLatest(history, [name], isAboutImage)).get(name) ?? {};
  if (service?.passed) return true;
  if (service?.outcome === 'failed' || service?.steps?.some(isOutstanding)) return false;
  return !isJudged || (record?.state === 'done' && !record.untried && sameImage(record.image, image));
}
