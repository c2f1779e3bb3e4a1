import { type DeployOutcome, EXIT_CODES, type StepRecord } from '@hashroll/deploy';
import type { DeployedService, FailedService } from '@hashroll/project';
import { type Palette, renderStrategy, renderTerminal } from '@hashroll/rollout';
import { describeVia } from './describe-via';
import { outcomeWords, wasStoppedByAnother } from './outcome-words';
import { printable } from './printable';
import { readable } from './readable';
import { exitCodeOf, type Report } from './report';

type Result = DeployedService | FailedService;

/** Exit codes, most severe first: those that need a person, then those that changed something, then the rest. */
const BY_SEVERITY = [5, 4, 6, 1, 2, 3];

const MAX_CHANGES = 20;

const WOULD: Partial<Record<DeployOutcome, string>> = {
  deployed: 'would deploy',
  proposed: 'would propose',
  'rolled-back': 'would roll back',
};

export function rolloutReport(services: readonly Result[], colours?: Palette): Report {
  const codes = services.map(exitCodeOfResult);
  const exitCode = BY_SEVERITY.find((code) => codes.includes(code)) ?? 0;
  const [release] = services.flatMap((service) => ('release' in service && service.release) || []);
  const [via] = services.flatMap((service) => ('via' in service && service.via) || []);
  const text = services.flatMap((service) => {
    if (!('outcome' in service)) return [];
    const drawn = service.dryRun && service.outcome !== 'unchanged' ? drawPlans(service, colours) : [];
    return [...describe(service).map(readable), ...drawn];
  });
  const culprits = services.filter((service) => service.error && !wasStoppedByAnother(service));
  return {
    document: { release, services },
    text: [
      ...orderOf(services),
      ...text,
      ...describeVia(via).map(readable),
      ...totalOf(services, release),
    ].join('\n'),
    problems: (culprits.length > 0 ? culprits : services).flatMap(({ name, error }) =>
      error ? { service: name, error } : [],
    ),
    error: services[codes.indexOf(exitCode)]?.error,
    exitCode,
  };
}

/** The release's id, and how many of several services ended in each way. */
function totalOf(services: readonly Result[], release: string | undefined): string[] {
  const isDryRun = services.some((service) => 'dryRun' in service && service.dryRun);
  if (services.length < 2 || isDryRun) return release ? [`release ${release}`] : [];
  const words = services.map(outcomeWords);
  const counts = [...new Set(words)].map((word) => `${words.filter((one) => one === word).length} ${word}`);
  return [release ? `release ${release} (${counts.join(', ')})` : `In all: ${counts.join(', ')}`];
}

/** For a dry run of several services. An owner rolls them at once, so there only the work around that has an order. */
function orderOf(services: readonly Result[]): string[] {
  const busy = services.flatMap((one) =>
    'outcome' in one && one.dryRun && !one.error && one.wave ? one : [],
  );
  const line = (title: string, some: readonly DeployedService[], order = inWaves(some)) =>
    some.length > 1 ? [printable(`${title}: ${order}`)] : [];
  if (!busy.some(({ via }) => via)) return line('order', busy);

  const rolling = busy.filter(({ outcome }) => outcome !== 'unchanged');
  const withMore = busy.filter(
    ({ steps = [], smoke, strategy }) =>
      smoke || strategy || steps.some(({ outcome }) => outcome === 'pending'),
  );
  return [
    ...line('order', rolling, `${rolling.map(({ name }) => name).join(' + ')}, in one change`),
    ...line('order of steps, smoke tests and canaries', withMore),
  ];
}

function inWaves(services: readonly DeployedService[]): string {
  const waves: string[][] = [];
  for (const { name, wave = 0 } of services) waves[wave] = [...(waves[wave] ?? []), name];
  return waves.flatMap((names) => names.join(' + ')).join(', then ');
}

function drawPlans({ strategy, plan }: DeployedService, colours: Palette | undefined): string[] {
  const steps = strategy?.steps.map((step) => ({
    ...step,
    odds: step.odds?.map((odds) => ({ ...odds, gate: readable(odds.gate) })),
  }));
  const drawn = [
    strategy && steps && renderStrategy({ ...strategy, steps }, { colours }),
    plan &&
      renderTerminal(
        [{ ...plan, name: strategy ? 'replacing the instances, apart from the steps above' : 'plan' }],
        { colours },
      ),
  ].filter(Boolean);
  return drawn.length === 0
    ? []
    : drawn
        .join('\n\n')
        .split('\n')
        .map((line) => line && `  ${line}`);
}

function exitCodeOfResult(service: Result): number {
  if (!service.error) return 0;
  // A deploy whose approval was not recorded has a good outcome and an error.
  return ('outcome' in service && EXIT_CODES[service.outcome]) || exitCodeOf(service.error);
}

function headlineOf(service: DeployedService): string {
  const { outcome, reference, error, dryRun } = service;
  if (error && EXIT_CODES[outcome])
    return wasStoppedByAnother(service) ? error.message : outcomeWords(service);
  const verb = (dryRun && WOULD[outcome]) || outcomeWords(service);
  if (reference) return `${verb} ${outcome === 'rolled-back' ? 'to ' : ''}${reference}`;
  // A rollback has no image for a service that runs none, or several.
  const wouldBuild = outcome === 'deployed' || outcome === 'proposed';
  return wouldBuild ? `${verb} an image that it would first build` : verb;
}

function describe(service: DeployedService): string[] {
  const {
    name,
    outcome,
    previous,
    state,
    requests,
    mixedSeconds,
    seconds,
    approved,
    evidence = [],
  } = service;
  // A plan counts whole batches and set holds. Two instances that are replaced in place overlap only between
  // batches, while the gates judge, so a plan of 0 is no estimate of that.
  const planned = mixedSeconds?.planned ? ` (planned: ${mixedSeconds.planned.toFixed(1)} s)` : '';
  const overlap =
    mixedSeconds && (previous || mixedSeconds.measured > 0)
      ? `; both versions served for ${mixedSeconds.measured.toFixed(1)} s${planned}`
      : '';
  const details = [
    state,
    outcome === 'deployed' && previous && previous !== service.reference && `previous: ${previous}`,
    requests &&
      `requests: ${requests.sent} sent, ${requests.lost} lost${requests.idleCloses ? `, ${requests.idleCloses} idle connections closed` : ''}`,
    mixedSeconds && outcome !== 'unchanged' && `took ${seconds?.toFixed(1)} s${overlap}`,
    ...(service.dryRun ? changesOf(service) : []),
    ...(service.steps ?? []).map((step) => describeStep(step, service.dryRun)),
    ...(service.smoke ?? []).map((test) => `smoke test ${test}: would run`),
    ...notUndone(service),
    ...(service.inconclusive ?? []).map((gate) => `let through with too little data: the gate ${gate}`),
    approved && 'approval recorded',
    // An earlier release may well have approved an image that has stayed.
    service.notApproved &&
      `not approved${outcome === 'unchanged' ? ' by this release' : ''}: ${service.notApproved}`,
    service.stillApprovedIn &&
      `${previous} is still approved in ${service.stillApprovedIn.join(' and ')}; the same rollback with --revoke withdraws that`,
    service.revokedIn &&
      `${service.dryRun ? 'would withdraw' : 'withdrew'} the approval of ${previous} in ${service.revokedIn.join(' and ')}`,
    ...describeEvidence(evidence.filter(({ reported }) => !reported)),
  ];
  return [`${name}: ${headlineOf(service)}`, ...details.flatMap((line) => (line ? `  ${line}` : []))];
}

export function describeEvidence(evidence: NonNullable<DeployedService['evidence']>): string[] {
  return evidence.flatMap(({ subject, lines }) => [
    `${subject}:`,
    ...foldRepeats(lines).map((line) => `  | ${line}`),
  ]);
}

/** A version that fails every request logs the same line for each. */
function foldRepeats(lines: readonly string[]): string[] {
  const runs: { line: string; times: number }[] = [];
  for (const line of lines) {
    const last = runs.at(-1);
    if (line && last?.line === line) last.times++;
    else runs.push({ line, times: 1 });
  }
  return runs.map(({ line, times }) => (times > 1 ? `${line} (${times} times)` : line));
}

function changesOf({ changes, outcome, previous }: DeployedService): string[] {
  if (!changes)
    return outcome === 'deployed' && previous ? ['what differs from the running image is unknown'] : [];
  const more = changes.length - MAX_CHANGES;
  return [...changes.slice(0, MAX_CHANGES), ...(more > 0 ? [`and ${more} more, which --json lists`] : [])];
}

function describeStep({ name, stage, outcome, reason }: StepRecord, dryRun: boolean | undefined): string {
  const words = { pending: dryRun ? 'would run' : 'not run', started: 'its end was not seen' };
  const isExplained = reason && (dryRun || outcome === 'skipped');
  return `${stage} ${name}: ${outcome === 'pending' || outcome === 'started' ? words[outcome] : outcome}${isExplained ? ` (${reason})` : ''}`;
}

/** One line for each step, however often it has run. */
function notUndone({ stepsNotUndone = [] }: DeployedService): string[] {
  return [...new Map(stepsNotUndone.map((step) => [step.name, step])).values()].map(
    ({ name, outcome, release }) => {
      const times = stepsNotUndone.filter((step) => step.name === name).length;
      const how = outcome === 'started' ? 'was started' : outcome;
      return `not undone: the step ${name}, which ${times > 1 ? `ran ${times} times, and last ` : ''}${how} in release ${release}`;
    },
  );
}
