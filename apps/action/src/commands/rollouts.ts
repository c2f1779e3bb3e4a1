import { historyReport } from '@hashroll/present/history-report';
import { overviewReport, statusReport } from '@hashroll/present/status-report';
import {
  deployServices,
  historyOfServices,
  rollbackServices,
  statusOfEnvironments,
  statusOfServices,
} from '@hashroll/project';
import { forecast } from '../forecast';
import { count, flag, invalidInput, required, text } from '../inputs';
import { codeBlock, folded } from '../markdown';
import { projectOptions } from '../project-options';
import { rolloutResults } from '../rollout-results';
import { serviceResults } from '../service-results';
import type { Command } from '../step';

export const deploy: Command = async (step) => {
  const options = projectOptions(step);
  const skipGates = text('skip-gates');
  const waitSeconds = count('wait-seconds');
  // A checkbox of workflow_dispatch gives one of these, and "false" must not skip anything.
  if (/^true$/i.test(skipGates ?? '')) throw invalidInput('skip-gates', 'takes the reason, not "true"');
  const services = await deployServices({
    ...options,
    // As in the CLI, this is the image to deploy, since the config file names the repository.
    image: text('image'),
    overrides: { ...options.overrides, image: undefined },
    environment: required('environment'),
    watchOnly: flag('watch'),
    waitForImageMs: waitSeconds === undefined ? undefined : waitSeconds * 1000,
    autoRollback: flag('auto-rollback'),
    skipGates: /^false$/i.test(skipGates ?? '') ? undefined : skipGates,
  });
  const result = rolloutResults(services, options.changes);
  if (!options.dryRun) return result;
  const [, ...details] = result.summary;
  const overview = forecast(services, { misses: options.changes, environment: options.environment });
  return { ...result, summary: [overview, ...folded('Details', details)] };
};

export const rollback: Command = async (step) =>
  rolloutResults(
    await rollbackServices({
      ...projectOptions(step),
      environment: required('environment'),
      to: text('to'),
      revoke: flag('revoke'),
    }),
  );

export const history: Command = async (step) => {
  const environment = required('environment');
  const found = await historyOfServices({ ...projectOptions(step), environment, limit: count('limit', 1) });
  const report = historyReport(found, environment);
  return { report, outputs: { release: found.releases[0]?.id }, summary: [codeBlock(report.text)] };
};

export const status: Command = async (step) => {
  const options = projectOptions(step);
  const { environment } = options;
  const all = environment === undefined ? await statusOfEnvironments(options) : [];
  const services =
    environment === undefined
      ? all.flatMap((one) => one.services)
      : await statusOfServices({ ...options, environment });
  const report = environment === undefined ? overviewReport(all) : statusReport(services);
  const healthy = services.every((service) => 'healthy' in service && service.healthy);
  return {
    report,
    outputs: { ...serviceResults(report, services).outputs, healthy },
    summary: [codeBlock(report.text)],
  };
};
