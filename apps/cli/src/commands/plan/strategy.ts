import type { Report } from '@hashroll/present/report';
import {
  planStrategy,
  renderStrategy,
  type Strategy,
  type StrategyFleet,
  trafficOdds,
} from '@hashroll/rollout';
import type { Session } from '../../command';
import { colours } from '../../terminal';

interface Flags {
  readonly replicas: number;
  readonly sharesBy?: StrategyFleet['sharesBy'];
  readonly requestsPerSecond?: number;
  readonly maxErrorRate?: number;
  readonly falseAlarmRate?: number;
  readonly ignoreWarning?: readonly string[];
}

export function runCanary(flags: Flags & { steps: number[]; holdSeconds: number }, session: Session): Report {
  return report(
    { kind: 'canary', steps: flags.steps, holdMs: Math.round(flags.holdSeconds * 1000) },
    flags,
    session,
  );
}

export function runBlueGreen(flags: Flags & { keepSeconds: number }, session: Session): Report {
  return report({ kind: 'blue-green', keepMs: Math.round(flags.keepSeconds * 1000) }, flags, session);
}

function report(asked: Strategy, flags: Flags, { env, progress }: Session): Report {
  const {
    replicas,
    sharesBy = 'weights',
    requestsPerSecond: perSecond,
    maxErrorRate,
    falseAlarmRate,
  } = flags;
  const code = 'SECOND_INSTANCE';
  if (
    asked.kind === 'canary' &&
    replicas === 1 &&
    sharesBy === 'weights' &&
    !flags.ignoreWarning?.includes(code)
  )
    progress.warn('this takes a second instance, which Kubernetes adds and nginx has to be given', code);
  const plan = planStrategy(asked, { replicas, sharesBy });
  const steps = plan.steps.map((step) => ({
    ...step,
    odds: [{ gate: 'compare', ...trafficOdds(step.share, { maxErrorRate, falseAlarmRate }), perSecond }],
  }));
  const strategy = { ...plan, steps };
  return {
    document: { plans: [], strategy },
    text: renderStrategy(strategy, { colours: colours(process.stdout, env) }),
  };
}
