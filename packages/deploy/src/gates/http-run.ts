import { EventEmitter, once } from 'node:events';
import type { Sides } from '../sides';
import type { GateContext, GateRun, Hold, Traffic, Verdict } from './gate';
import { takeBaseline } from './http-baseline';
import { HttpDecision, type HttpLimits } from './http-decision';
import { DirectProbes } from './http-direct';
import { ReorderBuffer } from './http-reorder-buffer';
import { Probe, type ProbeOptions } from './probe';

/** Sends the requests of one rollout, and has `HttpDecision` judge them. */
export function httpRun(options: ProbeOptions & HttpLimits, context: GateContext): GateRun {
  const { previous, sides, refreshSides } = context;
  const decision = new HttpDecision(options);
  const changes = new EventEmitter<{ change: [] }>();
  const onChange = () => void changes.emit('change');
  const requestsPerSecond = Math.ceil(options.rate);
  const probe = new Probe(options);
  /** Unset until the first hold. Earlier requests went to the old version, and are counted but not judged. */
  let outcomes: ReorderBuffer | undefined;
  let direct: DirectProbes | undefined;
  const closing: Promise<void>[] = [];
  /** The number of the first request that is reported, and how many have failed from there on. */
  let reported = { from: 0, lost: 0 };
  probe.on('sample', ({ number, failure }) => {
    if (failure && number >= reported.from) reported.lost++;
    outcomes?.add(number, failure);
    onChange();
  });

  async function baseline(signal: AbortSignal, { wasFailing = false } = {}): Promise<string | undefined> {
    const seen = await takeBaseline(probe, options, signal);
    if (!seen) return undefined;
    // Look only now: another tool's rollout may have put the new version in service during the baseline.
    await refreshSides?.(signal);
    const newServes = shareOfFleet(sides) !== undefined;
    decision.noteOldFails({ newServes });
    if (newServes)
      return `the service is failing already: ${seen}. The new version serves, so failures count against it unless its own instances answer well`;
    if (previous === undefined) {
      // Before a first install there is no service, so nothing is failing and no request can be lost.
      decision.noteFirstInstall();
      reported = { from: Number.POSITIVE_INFINITY, lost: 0 };
      return undefined;
    }
    if (wasFailing) return undefined;
    const how = sides?.access ? 'at its own instances, and again once' : 'only once';
    return `the service is failing already: ${seen}. The new version is judged alone, ${how} it has all the traffic`;
  }

  function changed({ phase, share = shareOfFleet(sides) }: Hold = { phase: 'baking' }): void {
    const { sent } = probe.traffic;
    // Skip a second of requests. The balancer may still send some to the failing old version, and those must
    // not roll back its fix.
    if (!decision.usesBalancer) outcomes = new ReorderBuffer(decision.balancer, sent + requestsPerSecond);
    outcomes ??= new ReorderBuffer(decision.balancer, sent);
    reported.from = Math.min(reported.from, outcomes.answeredBelow);
    outcomes.beginHold(sent);
    held();
    decision.beginHold({ phase, share: phase === 'canary' ? share : 1 });
    if (decision.isDirect) direct = new DirectProbes(sides, decision, options, onChange);
  }

  function held(): void {
    decision.endHold();
    if (direct) closing.push(direct.close());
    direct = undefined;
  }

  /** Returns a function that counts the requests sent from now on that have been answered, up to the first gap. */
  function countFromNow(): () => number {
    const balancerFrom = Math.max(probe.traffic.sent, outcomes?.answeredBelow ?? 0);
    const directFrom = direct?.sent ?? 0;
    return () =>
      Math.min(
        outcomes && decision.usesBalancer ? outcomes.answeredBelow - balancerFrom : Number.POSITIVE_INFINITY,
        direct && decision.isDirect ? direct.outcomes.answeredBelow - directFrom : Number.POSITIVE_INFINITY,
      );
  }

  /** A failure returns at once. Any other verdict waits for the requests in flight, in case one of them hangs. */
  async function judge(signal: AbortSignal): Promise<Verdict> {
    if (!outcomes) changed();
    const answered = countFromNow();
    const mostToAwait = Math.max(options.requests, requestsPerSecond);
    let decided = decision.decide();
    while (decided !== 'fail') {
      await once(changes, 'change', { signal });
      decided = decision.decide();
      if (answered() >= (decided === 'pass' ? 1 : mostToAwait)) break;
    }
    return decision.verdict();
  }

  async function stop(): Promise<void> {
    held();
    await Promise.all([probe.stop(), ...closing]);
  }

  function traffic(): Traffic {
    const { sent, idleCloses } = probe.traffic;
    return { sent: Math.max(0, sent - reported.from), lost: reported.lost, idleCloses };
  }

  return { baseline, changed, held, judge, stop, traffic };
}

/** In a rolling update, each instance is taken to get as much traffic as any other. */
function shareOfFleet(sides: Sides | undefined): number | undefined {
  const serving = (side: 'new' | 'old') =>
    sides?.instances(side).filter(({ state }) => state === 'serving').length ?? 0;
  return serving('new') > 0 ? serving('new') / (serving('new') + serving('old')) : undefined;
}
