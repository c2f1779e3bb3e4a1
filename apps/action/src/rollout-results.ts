import { describeVia } from '@hashroll/present/describe-via';
import { readable } from '@hashroll/present/readable';
import { describeEvidence, rolloutReport } from '@hashroll/present/rollout-report';
import type { DeployedService, FailedService } from '@hashroll/project';
import { renderMarkdown } from '@hashroll/rollout';
import { codeBlock } from './markdown';
import { serviceResults } from './service-results';
import type { StepResult } from './step';

/** The outputs and the summary of a deploy or a rollback. */
export function rolloutResults(
  services: readonly (DeployedService | FailedService)[],
  changes?: ReadonlyMap<string, readonly string[]>,
): StepResult {
  const report = rolloutReport(services);
  const { outputs, summary } = serviceResults(report, services, changes);
  const details = services.flatMap((service) => {
    if (!('outcome' in service)) return [];
    const { name, plan, outcome } = service;
    const { text } = rolloutReport([
      { ...service, plan: undefined, release: undefined, via: undefined, evidence: [] },
    ]);
    // Unlike the log, the summary has not shown a step's output yet.
    const evidence = describeEvidence(service.evidence ?? []).map((line) => readable(`  ${line}`));
    const account = codeBlock([text, ...evidence].join('\n'));
    return plan && outcome !== 'unchanged'
      ? [account, renderMarkdown([{ ...plan, name: `Plan for ${name}` }])]
      : [account];
  });
  const [release] = services.flatMap((service) => ('release' in service && service.release) || []);
  const [via] = services.flatMap((service) => ('via' in service && service.via) || []);
  const handover = describeVia(via).map(readable).join('\n');
  return {
    report,
    outputs: { ...outputs, release },
    summary: [...summary, ...details, ...(handover ? [codeBlock(handover)] : [])],
  };
}
