import { existsSync, realpathSync } from 'node:fs';
import { relative } from 'node:path';
import { childPipeline, type PipelineService } from '@hashroll/adapter-gitlab';
import { DEFAULT_KANIKO_IMAGE } from '@hashroll/adapter-kaniko';
import { HashrollError } from '@hashroll/errors';
import type { BuildServicesOptions } from '../images/build-services';
import { withImages } from '../images/image-access';
import { planBuilds } from '../images/plan-builds';
import type { FailedService } from '../services/each-service';
import { openProject, type Project } from '../services/open-project';
import { ONLY_FOR_CHOSEN } from '../services/overrides';
import type { Variables } from '../services/project-options';
import { scriptOptions } from '../wiring/builders';
import { folderOf, withoutOwnFiles } from './job-files';
import { missingParents } from './missing-parents';
import { secretVariables } from './secret-variables';
import { type SurveyedService, survey, warnOfRefusals } from './survey';

export interface GitlabPipelineOptions extends BuildServicesOptions {
  /** These same options as flags of the CLI, for the jobs of the child pipeline. */
  readonly flags: readonly string[];
  /** Tag the images that exist now, so that their services get no job. */
  readonly resolveHits?: boolean | undefined;
  /** Instead of `gitlab.image`. Without either, the image of the job that runs this. */
  readonly cliImage?: string | undefined;
  /** Instead of `gitlab.tags`. */
  readonly runnerTags?: readonly string[] | undefined;
  /** The file that the pipeline is being written to, which must not count as an input. */
  readonly outputFile?: string | undefined;
}

export interface GitlabPipeline {
  /** Left out if any service failed. */
  readonly yaml: string | undefined;
  readonly services: readonly (SurveyedService | FailedService | Unchecked)[];
}

type Unchecked = { readonly name: string; readonly fingerprint: string; readonly outcome: 'unchecked' };

/** GitLab's limit on the `needs:pipeline:job` entries of one job. */
const MAX_PARENT_JOBS = 5;

/** Hashes every service once, and writes the child pipeline that looks up and builds them. */
export async function gitlabPipeline(options: GitlabPipelineOptions): Promise<GitlabPipeline> {
  const project = withoutOwnFiles(
    await openProject(options),
    ...(options.outputFile ? [options.outputFile] : []),
  );
  const { flags, ...settings } = pipelineSettings(project, options);
  const services = await withImages(project, options, async (images) => {
    const chosen = await planBuilds(project, images, options);
    const planned = [...(await missingParents(chosen)), ...chosen];
    if (options.resolveHits && !planned.some((job) => 'error' in job)) {
      const surveyed = await survey(project, planned);
      warnOfRefusals(project, surveyed);
      return surveyed;
    }
    return planned.map((job) =>
      'error' in job
        ? job
        : { name: job.name, fingerprint: job.hashed.fingerprint, outcome: 'unchecked' as const },
    );
  });

  if (options.dryRun) {
    const message = 'this pipeline still builds and tags if you run it';
    project.onEvent?.({ source: 'release', event: { type: 'warning', code: 'PIPELINE_NOT_DRY', message } });
  }

  const entries: PipelineService[] = [];
  for (const result of services) {
    if (!('outcome' in result)) return { yaml: undefined, services };
    const { name, fingerprint, outcome } = result;
    const service = [...project.services, ...project.ancestors].find((one) => one.name === name);
    const script = scriptOptions(service?.config.builder);
    // Of services with equal inputs, the first builds and the others wait for it. It may find an image of theirs.
    const [first = name, ...later] = services.flatMap((other) =>
      other.fingerprint === fingerprint ? other.name : [],
    );
    const twins = first !== name ? [first] : options.force ? [] : later;
    const own = flagsFor(name, flags, project);
    entries.push({
      name,
      fingerprint,
      folder: folderOf(name),
      args: [...(project.settings ? [name] : []), ...own, ...twins.map((twin) => `--copy-from=${twin}`)],
      kanikoImage: script && (script.image ?? DEFAULT_KANIKO_IMAGE),
      done: outcome === 'reused',
      after: [...Object.values(service?.parents ?? {}), ...(first === name ? [] : [first])],
    });
  }
  const [first] = entries.filter(({ done }) => !done);
  // A template may name the image, and on a shell runner none is needed, so this can't be an error.
  if (first && !settings.image && !settings.extends?.length) {
    const message =
      'no image is named for the jobs that run hashroll, so they work only on a runner that has it installed; set gitlab.image or --cli-image';
    project.onEvent?.({
      source: 'service',
      service: first.name,
      event: { type: 'warning', code: 'NO_CLI_IMAGE', message },
    });
  }
  return { yaml: childPipeline({ ...settings, services: entries }), services };
}

/** A job chooses only its own service, and must still hash it and its parents as they were hashed here. */
function flagsFor(name: string, flags: readonly string[], project: Project): string[] {
  const { services, ancestors, overrides } = project;
  const isChosen = (other: string) => services.some((one) => one.name === other);
  const own = flags.filter(
    (flag) => isChosen(name) || !ONLY_FOR_CHOSEN.some((key) => flag.startsWith(`--${key}=`)),
  );
  if (overrides?.target === undefined) return own;
  const lineage = new Set([name]);
  for (const child of lineage) {
    const { parents = {} } = [...services, ...ancestors].find((one) => one.name === child) ?? {};
    for (const parent of Object.values(parents)) lineage.add(parent);
  }
  const targeted = [...lineage].slice(1).filter(isChosen);
  return [...own, ...targeted.map((parent) => `--parent-target=${parent}=${overrides.target}`)];
}

function pipelineSettings({ settings, env, cwd }: Project, options: GitlabPipelineOptions) {
  const { artifactsFrom, ...config } = settings?.gitlab() ?? {};
  if (artifactsFrom && artifactsFrom.length > MAX_PARENT_JOBS) {
    throw new HashrollError(
      'INVALID_CONFIG',
      `gitlab.artifactsFrom names ${artifactsFrom.length} jobs, and GitLab lets a child pipeline need ${MAX_PARENT_JOBS}`,
      {
        hint: 'Add one job that needs them all and keeps their files as its own artifacts, and name that.',
      },
    );
  }
  if (artifactsFrom?.length && !env.CI_PIPELINE_ID) {
    throw new HashrollError('INVALID_USAGE', 'gitlab.artifactsFrom needs CI_PIPELINE_ID, which GitLab sets');
  }
  const chosen = {
    ...config,
    image: options.cliImage ?? config.image ?? (env.CI_JOB_IMAGE || undefined),
    tags: options.runnerTags ?? config.tags,
    parentJobs: artifactsFrom?.map((job) => ({ pipeline: env.CI_PIPELINE_ID ?? '', job })),
    directory: placeInCheckout(cwd, env.CI_PROJECT_DIR),
    flags: options.flags.map((flag) => withoutValue(flag, env)),
  };
  const text = JSON.stringify([config, chosen.flags]);
  const [leak] =
    secretVariables(env).find(([, value]) => text.includes(JSON.stringify(value).slice(1, -1))) ?? [];
  if (leak === undefined) return chosen;
  throw new HashrollError('INVALID_USAGE', `the value of ${leak} would be written into the pipeline`, {
    hint: `Name the variable instead: --build-arg ${leak}, or \${${leak}} in the service's buildArgs.`,
  });
}

/** gitlab-ci-local may name a checkout that doesn't exist, and a runner one behind a link. */
function placeInCheckout(cwd: string, checkout: string | undefined): string {
  const path = checkout && existsSync(checkout) ? relative(realpathSync(checkout), realpathSync(cwd)) : '';
  return path.split('/')[0] === '..' ? '' : path;
}

/** `--build-arg TOKEN=$TOKEN` means the same as `--build-arg TOKEN`, which can be written down. */
function withoutValue(flag: string, env: Variables): string {
  const same = secretVariables(env).find(([name, value]) => flag === `--build-arg=${name}=${value}`);
  return same ? `--build-arg=${same[0]}` : flag;
}
