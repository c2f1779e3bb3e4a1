import type { ProjectEvent } from '@hashroll/project';
import { formatShare } from '@hashroll/rollout';
import { type Ending, outcomeWords, wasStoppedByAnother } from './outcome-words';
import type { Progress } from './progress';
import { countFleet, drawRelease, type Row } from './release-table';

type Tagged = Extract<ProjectEvent, { source: 'deploy' }>;

const PHASES = {
  smoke: 'running the smoke tests',
  shifting: 'moving traffic',
  syncing: 'waiting for the cluster to sync',
  rolling: 'rolling out',
  canary: 'judging the first batch',
  baking: 'watching the new version',
  verifying: 'verifying',
};

function describePhase(phase: keyof typeof PHASES, share: number | undefined): string {
  if (share === undefined) return PHASES[phase];
  if (phase === 'shifting') return `moving ${formatShare(share)} of the traffic`;
  return share === 1
    ? 'watching, while the old version stands by'
    : `judging the canary at ${formatShare(share)}`;
}

/**
 * Shows a rollout as lines in a log, or as a table on a terminal. With `drawsPlan`, the plan's findings are
 * left out, since the drawn plan has them.
 */
export function rolloutView(progress: Progress, drawsPlan = false): (tagged: Tagged) => void {
  const rows = new Map<string, Row>();
  const inRollout = new Set<string>();
  const firstWarned = new Map<string, string>();

  /** Services on one platform tend to get the same warnings from their preflights. */
  function warnBriefly(service: string, message: string, code: string, hint: string | undefined): void {
    const whole = `${message} ${hint}`;
    const first = firstWarned.get(whole) ?? service;
    firstWarned.set(whole, first);
    if (first === service) progress.warn(`${service}: ${message}`, code, hint);
    else progress.warn(`${service}: as for ${first}`, code);
  }

  return ({ service, event }) => {
    const row: Row = rows.get(service) ?? {
      name: service,
      state: 'waiting',
      step: 'waiting',
      instances: [],
      gates: new Map(),
    };
    rows.set(service, row);
    const enter = (step: string, line = step) => {
      Object.assign(row, { state: 'busy', step, traffic: undefined });
      row.gates.clear();
      progress.step(service, line);
    };
    switch (event.type) {
      case 'start':
        row.image = event.image;
        enter(`checking ${event.target}`);
        progress.panel((frame) => drawRelease([...rows.values()], frame));
        break;
      case 'preflight': {
        const { notices, plan, state } = event.preflight;
        const findings = drawsPlan && state === 'differs' ? [] : (plan?.findings ?? []);
        const cured = findings.map((one) => ({ ...one, hint: one.cure && `To cure it, ${one.cure.text}.` }));
        for (const { severity, code, message, hint } of [...notices, ...cured]) {
          if (severity === 'warning') warnBriefly(service, message, code, hint);
          if (severity === 'info') progress.line(`${service}: ${message}`);
        }
        break;
      }
      case 'output':
        progress.output(`${service} ${event.step}`, event.line);
        break;
      case 'phase':
        inRollout.add(service);
        enter(describePhase(event.phase, event.share));
        if (event.share) row.traffic = `${event.phase === 'shifting' ? '→ ' : ''}${formatShare(event.share)}`;
        break;
      case 'handing-over':
        inRollout.add(service);
        enter(`waiting for ${event.owner}`);
        break;
      case 'smoke-passed':
        progress.line(`${service}: the smoke test ${event.test} passed on ${event.instance}`);
        break;
      case 'rolling-back': {
        inRollout.add(service);
        // A rollback that was asked for has no new image but the one that it returns to.
        row.image ??= event.to;
        // The result gives the cause. The code is for a job that is killed before then.
        const why = event.code ? ` after ${event.code}` : '';
        const verb = event.unchanged ? 'stopping' : 'rolling back';
        const line = `${verb}${event.to && !event.unchanged ? ` to ${event.to}` : ''}${why}`;
        // A terminal keeps it too, or the lines of the rollback would read as more of the rollout.
        progress.line(`${service}: ${line}`);
        enter(`${verb}${why}`, line);
        break;
      }
      case 'fleet':
        row.instances = event.instances;
        if (row.state === 'busy') progress.status(service, `instances: ${countFleet(row) || 'none'}`);
        break;
      case 'gate-judged':
        row.gates.set(event.gate, event.detail);
        break;
      case 'gate-passed':
        progress.line(`${service}: the gate ${event.gate} passed: ${event.detail}`);
        break;
      case 'message':
        progress.line(`${service}: ${event.text}`);
        // Outside its rollout, a service has only messages to say what it does, such as "running migrate".
        if (!inRollout.has(service)) enter(event.text);
        break;
      case 'warning':
        progress.warn(`${service}: ${event.message}`, event.code, event.hint);
        break;
      case 'waiting':
      case 'end':
        progress.step(service, undefined);
        row.gates.clear();
        row.traffic = undefined;
        if (event.result) {
          inRollout.delete(service);
          Object.assign(row, endOf(event.result));
        } else if (row.state === 'busy') {
          const step = inRollout.has(service) ? 'waiting for the others' : 'waiting';
          Object.assign(row, { state: 'waiting', step });
        }
        break;
    }
  };
}

function endOf(ending: Ending): Pick<Row, 'state' | 'step'> {
  const state = wasStoppedByAnother(ending) ? 'waiting' : ending.error ? 'bad' : 'good';
  return { state, step: outcomeWords(ending) };
}
