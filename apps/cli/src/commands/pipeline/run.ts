import { realpath } from 'node:fs/promises';
import { describeSurveyed, surveyReport } from '@hashroll/present/image-reports';
import type { Report } from '@hashroll/present/report';
import { servicesReport } from '@hashroll/present/services-report';
import { finishBuilds, githubMatrix, gitlabPipeline, pipelineImages, prepareBuilds } from '@hashroll/project';
import type { Command } from 'commander';
import type { Session } from '../../command';
import { type BuildFlags, buildOptions } from '../build/run';
import { jobFlags } from './job-flags';

interface Flags extends BuildFlags {
  readonly resolveHits?: boolean;
  readonly cliImage?: string;
  readonly runnerTag?: string[];
  readonly fingerprint?: string;
  readonly copyFrom?: string[];
  readonly parentTarget?: string[];
  readonly from: string;
}

type Run = (services: string[], flags: Flags, session: Session, command: Command) => Promise<Report>;

export const gitlab: Run = async (names, flags, session, command) => {
  const { yaml, services } = await gitlabPipeline({
    ...buildOptions(names, flags, session),
    flags: jobFlags(command),
    resolveHits: flags.resolveHits,
    cliImage: flags.cliImage,
    runnerTags: flags.runnerTag,
    // The shell has already made the file of `> child.yml`, perhaps in a build context.
    outputFile: await realpath('/dev/stdout').catch(() => undefined),
  });
  const report = servicesReport(services, (service) =>
    service.outcome === 'unchecked' ? `${service.name}: ${service.fingerprint}` : describeSurveyed(service),
  );
  return withOutput(leaveRefusals(report, services), { yaml }, yaml, session);
};

export const github: Run = async (names, flags, session) => {
  const { matrix, waves, services } = await githubMatrix(buildOptions(names, flags, session));
  return withOutput(surveyReport(services), { matrix, waves }, JSON.stringify(matrix), session);
};

export const prepare: Run = async (names, flags, session) => {
  const services = await prepareBuilds(jobOptions(names, flags, session));
  return leaveRefusals(surveyReport(services), services);
};

export const finish: Run = async (names, flags, session) =>
  surveyReport(await finishBuilds(jobOptions(names, flags, session)));

export const images: Run = async (names, flags, session) => {
  const { dotenv, services } = await pipelineImages({
    ...buildOptions(names, flags, session),
    pipeline: flags.from,
  });
  const report = servicesReport(services, ({ name, reference }) => `${name}: ${reference}`);
  return withOutput(report, {}, dotenv, session);
};

function jobOptions(names: string[], flags: Flags, session: Session) {
  const options = buildOptions(names, flags, session);
  const overrides = { ...options.overrides, parentTargets: flags.parentTarget };
  return { ...options, overrides, fingerprint: flags.fingerprint, copyFrom: flags.copyFrom };
}

/** A policy's refusal fails only the service's own build job, so that the other services go on. */
function leaveRefusals(report: Report, services: readonly { name: string; outcome?: string }[]): Report {
  const refused = services.filter(({ outcome }) => outcome === 'refused').map(({ name }) => name);
  return {
    ...report,
    problems: report.problems?.filter(({ service = '' }) => !refused.includes(service)) ?? [],
  };
}

/** Stdout is for a machine here, so the summary goes to stderr, and a failure prints nothing to act on. */
function withOutput(
  report: Report,
  fields: object,
  output: string | undefined,
  { progress }: Session,
): Report {
  for (const line of report.text.split('\n')) if (line) progress.line(line);
  const text = report.problems?.length ? '' : (output ?? '');
  return { ...report, document: { ...report.document, ...fields }, text, isFile: true };
}
