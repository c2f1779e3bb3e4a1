import { messageScript } from '@hashroll/adapter-gitlab';
import type { HashrollError } from '@hashroll/errors';
import { requestBuild, reuseImage } from '@hashroll/reuse';
import type { FailedService } from '../services/each-service';
import { openProject } from '../services/open-project';
import { assertNoKeyShips } from '../signing/key-in-context';
import { scriptOptions } from '../wiring/builders';
import { buildScript } from './build-script';
import { clearJobFiles, withoutOwnFiles, writeJobFile, writeReport } from './job-files';
import { type PipelineJobOptions, runPipelineJob } from './pipeline-job';
import { type SurveyedService, warnOfRefusals } from './survey';

/**
 * Tags each image that exists, and leaves a script and a dotenv report in `.hashroll/jobs/<service>`. The
 * script ends at once on a hit, exits 3 if the policy forbids a build, and otherwise runs Kaniko.
 */
export async function prepareBuilds(
  options: PipelineJobOptions,
): Promise<(SurveyedService | FailedService)[]> {
  const project = withoutOwnFiles(await openProject(options));
  const { cwd, dryRun } = options;
  // After a failure, no script of an earlier run may be left to pass for this one's.
  for (const { name } of dryRun ? [] : project.services) await clearJobFiles(cwd, name);

  const services = await runPipelineJob(project, options, {
    endsOnHit: true,
    async run(job, connection) {
      const script = scriptOptions(job.config.builder);
      if (dryRun || !script) return reuseImage(job.build);
      const result = await requestBuild(job.build);
      if (result.outcome !== 'requested') return result;
      await assertNoKeyShips(project, job);
      await writeJobFile(
        cwd,
        job.name,
        'script',
        await buildScript(project, result.request, {
          service: job.name,
          inputs: job.inputs,
          script,
          connection,
        }),
      );
      await writeJobFile(cwd, job.name, 'candidate', result.candidate);
      return { fingerprint: result.fingerprint, outcome: 'would-build', tags: job.build.tags };
    },
  });

  warnOfRefusals(project, services);
  for (const service of dryRun ? [] : services) {
    if (!('outcome' in service)) continue;
    await writeReport(cwd, service);
    if (service.outcome === 'needs-build') continue;
    const { name } = service;
    const script =
      service.outcome === 'refused'
        ? refusalScript(name, service.error)
        : messageScript(
            `${name}: nothing to build, as ${shortened(`${service.reference}`)} has these inputs`,
            0,
          );
    await writeJobFile(cwd, name, 'script', script);
  }
  return services;
}

/** Prints a refusal as the CLI does: digests are short in the message, and whole in the hint, to be copied. */
export function refusalScript(service: string, { message, hint = '' }: HashrollError): string {
  return messageScript(`${service}: ${shortened(message)}\n${hint}`, 3);
}

function shortened(text: string): string {
  return text.replace(/(sha\d+:[0-9a-f]{12})[0-9a-f]+/g, '$1');
}
