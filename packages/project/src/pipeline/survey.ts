import type { EnsureResult } from '@hashroll/reuse';
import { reuseImage } from '@hashroll/reuse';
import type { BuiltService } from '../images/build-services';
import { withMirrors } from '../images/full-tags';
import type { BuildJob } from '../images/plan-builds';
import { takeTwinImage } from '../images/twins';
import { eachJob, type FailedService } from '../services/each-service';
import type { Project } from '../services/open-project';

export type SurveyedService =
  BuiltService | { readonly name: string; readonly fingerprint: string; readonly outcome: 'needs-build' };

type Unnamed<Service> = Service extends unknown ? Omit<Service, 'name'> : never;

/** Tags each image that exists, copies it to the services with equal inputs, and says which are left to build. */
export async function survey(
  project: Project,
  jobs: readonly (BuildJob | FailedService)[],
): Promise<(SurveyedService | FailedService)[]> {
  const lookUp = async ({ build, mirrors }: BuildJob) =>
    surveyed(await withMirrors(build, mirrors, () => reuseImage(build)), build.dryRun);
  const services = await eachJob(project, jobs, lookUp);

  const images = new Map(
    services.flatMap((service) =>
      'reference' in service && service.reference ? [[service.fingerprint, service.reference] as const] : [],
    ),
  );
  const missed = new Set(
    services.flatMap((service) =>
      'outcome' in service && service.outcome === 'needs-build' ? service.name : [],
    ),
  );
  const twins = jobs.filter(
    (job) => 'build' in job && missed.has(job.name) && images.has(job.hashed.fingerprint),
  );
  const copied = await eachJob(project, twins, async (job) =>
    lookUp(await takeTwinImage(job, images.get(job.hashed.fingerprint) as string)),
  );
  return services.map((service) => copied.find(({ name }) => name === service.name) ?? service);
}

/** A policy's refusal fails only the service's own build job, so the job that finds it out just warns. */
export function warnOfRefusals(
  { onEvent }: Project,
  services: readonly (SurveyedService | FailedService)[],
): void {
  for (const service of services) {
    if (!('outcome' in service) || service.outcome !== 'refused') continue;
    const message = `its build job will fail: ${service.error.message}`;
    onEvent?.({
      source: 'service',
      service: service.name,
      event: { type: 'warning', code: 'JOB_WILL_FAIL', message },
    });
  }
}

export function surveyed(result: EnsureResult, dryRun: boolean | undefined): Unnamed<SurveyedService> {
  if (result.outcome === 'would-build') return { fingerprint: result.fingerprint, outcome: 'needs-build' };
  return result.outcome === 'refused' ? result : { ...result, dryRun: dryRun || undefined };
}
