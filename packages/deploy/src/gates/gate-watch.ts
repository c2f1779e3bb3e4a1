import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError, messageOf } from '@hashroll/errors';
import type { Notice } from '../call';
import type { DeployEvent } from '../deploy-event';
import type { DeployOptions } from '../deploy-options';
import { runConcurrently } from '../run-concurrently';
import type { Gate, GateContext, GateRun, Hold, Traffic, Verdict } from './gate';
import { saysFailingNow } from './gate-notices';

interface ActiveGate {
  readonly gate: Gate;
  readonly run: GateRun;
  readonly onEvent: (event: DeployEvent) => void;
}

/** A wait for verdicts at the end of one hold. */
interface Wait {
  /** When `waitForData` began to run, and that moment in words. */
  readonly since: number;
  readonly after: string;
  readonly letThrough: Set<ActiveGate>;
}

type DataLimits = Pick<DeployOptions, 'waitForDataMs' | 'onTooLittleData'>;

const WAIT_FOR_DATA_MS = 600_000;
/** A wait for data is reported only after this long. */
const REPORT_WAIT_AFTER_MS = 2000;
const TOO_LITTLE_DATA = 'Give the step a larger share, raise waitForData, or set onTooLittleData: pass.';

/** The gates of one rollout. */
export class GateWatch {
  readonly #gates: readonly Gate[];
  readonly #context: GateContext;
  readonly #onEvent: (event: DeployEvent) => void;
  readonly #limits: DataLimits;
  readonly #running: ActiveGate[] = [];
  readonly #inconclusive = new Set<string>();

  constructor(
    gates: readonly Gate[],
    context: GateContext,
    limits: DataLimits,
    onEvent: (event: DeployEvent) => void,
  ) {
    this.#gates = gates;
    this.#context = context;
    this.#limits = limits;
    this.#onEvent = onEvent;
  }

  /** The gates that were let through with too little data. */
  get inconclusive(): string[] {
    return [...this.#inconclusive];
  }

  get compares(): boolean {
    return this.#gates.some(({ compares }) => compares);
  }

  /** `notices` are those of the preflight, whose warnings are not repeated. */
  async start(outer: AbortSignal | undefined, notices: readonly Notice[] = []): Promise<void> {
    for (const gate of this.#gates)
      this.#running.push({ gate, run: gate.start(this.#context), onEvent: this.#onEvent });
    await runConcurrently(
      outer,
      this.#running.map(({ gate, run }) => async (signal) => {
        const problem = await run.baseline?.(signal, { wasFailing: saysFailingNow(notices, gate.name) });
        if (problem)
          this.#onEvent({
            type: 'warning',
            code: 'GATE_FAILING',
            message: `the gate ${gate.name}: ${problem}`,
          });
      }),
    );
  }

  /** Judges for `ms`, and then until each gate gives a final verdict that covers the whole hold. */
  async hold(
    { ms, phase, share }: Hold & { readonly ms: number },
    outer: AbortSignal | undefined,
  ): Promise<undefined> {
    for (const { run } of this.#running) run.changed?.({ phase, share });
    try {
      await this.during(outer, (signal) => sleep(ms, undefined, { signal }));
      await this.#awaitVerdicts(outer);
    } finally {
      for (const { run } of this.#running) run.held?.();
    }
  }

  /** A gate that has passed may turn inconclusive while another extends the hold. It then has to pass again. */
  async #awaitVerdicts(outer: AbortSignal | undefined): Promise<void> {
    const letThrough = new Set<ActiveGate>();
    const all = new Map(this.#running.map((running) => [running, undefined]));
    const first = { since: performance.now(), after: "the hold's planned end", letThrough };
    let retracted = await this.#awaitEach(all, first, outer);
    // Restart the time limit, since a slow gate may have used it up. Restart it only once, or two gates that
    // turn inconclusive in turn could extend the hold for ever.
    const second = { since: performance.now(), after: 'every gate had given a verdict', letThrough };
    while (retracted.size > 0) retracted = await this.#awaitEach(retracted, second, outer);
  }

  /** Waits for a verdict from each gate in `awaited`. Returns the gates that have turned inconclusive meanwhile. */
  async #awaitEach(
    awaited: ReadonlyMap<ActiveGate, Verdict | undefined>,
    wait: Wait,
    outer: AbortSignal | undefined,
  ): Promise<Map<ActiveGate, Verdict>> {
    const undecided = new Set(awaited.keys());
    const decided = new AbortController();
    const retracted = new Map<ActiveGate, Verdict>();
    const loops = this.#running.map((running) => async (signal: AbortSignal) => {
      if (undecided.has(running)) {
        await this.#awaitVerdict(running, awaited.get(running), wait, signal);
        undecided.delete(running);
        if (undecided.size === 0) decided.abort();
      }
      // Keep judging while another gate extends the hold, since the version is still serving.
      const latest = await judgeUntil(decided.signal, running, signal);
      if (latest && !latest.passed && !wait.letThrough.has(running)) retracted.set(running, latest);
    });
    await runConcurrently(outer, loops);
    return retracted;
  }

  /** Judges again and again while `work` runs. A gate that fails aborts it, and that failure is thrown. */
  async during<T>(
    outer: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<T>,
    which: 'all' | 'comparing' = 'all',
  ): Promise<T> {
    const over = new AbortController();
    let result: T | undefined;
    const loops = this.#running
      .filter(({ gate }) => which === 'all' || gate.compares)
      .map((running) => async (signal: AbortSignal) => void (await judgeUntil(over.signal, running, signal)));
    const main = async (signal: AbortSignal) => {
      result = await work(signal);
      over.abort();
    };
    await runConcurrently(outer, [main, ...loops]);
    return result as T;
  }

  async #awaitVerdict(
    running: ActiveGate,
    latest: Verdict | undefined,
    wait: Wait,
    signal: AbortSignal,
  ): Promise<void> {
    const { name, intervalMs, verdictMs = 0 } = running.gate;
    const { waitForDataMs = Math.max(WAIT_FOR_DATA_MS, verdictMs), onTooLittleData = 'fail' } = this.#limits;
    let hasReported = false;
    for (let verdict = latest ?? (await judge(running, signal)); ; verdict = await judge(running, signal)) {
      const { passed, detail, warning } = verdict;
      if (warning)
        this.#onEvent({ type: 'warning', code: 'GATE_FAILING', message: `the gate ${name}: ${warning}` });
      if (passed) return this.#onEvent({ type: 'gate-passed', gate: name, detail });
      const waitedMs = performance.now() - wait.since;
      if (waitedMs >= waitForDataMs) {
        const message = `the gate ${name} had too little data, ${waitForDataMs / 1000} s after ${wait.after}: ${detail}`;
        if (onTooLittleData === 'fail')
          throw new HashrollError('GATE_INCONCLUSIVE', message, { hint: TOO_LITTLE_DATA });
        this.#inconclusive.add(name);
        wait.letThrough.add(running);
        return this.#onEvent({
          type: 'warning',
          code: 'GATE_INCONCLUSIVE',
          message: `${message}. It is let through, as onTooLittleData says`,
        });
      }
      if (!hasReported && waitedMs >= REPORT_WAIT_AFTER_MS) {
        hasReported = true;
        this.#onEvent({ type: 'message', text: `the gate ${name} waits for more data: ${detail}` });
      }
      await sleep(Math.min(intervalMs, waitForDataMs - waitedMs), undefined, { signal });
    }
  }

  async stop(): Promise<void> {
    await Promise.allSettled(this.#running.map(({ run }) => run.stop?.()));
  }

  traffic(): Traffic | undefined {
    const counts = this.#running.flatMap(({ run }) => run.traffic?.() ?? []);
    const sum = (key: keyof Traffic) => counts.reduce((total, count) => total + count[key], 0);
    return counts.length > 0
      ? { sent: sum('sent'), lost: sum('lost'), idleCloses: sum('idleCloses') }
      : undefined;
  }
}

/**
 * Judges repeatedly until `over` aborts, and returns the latest verdict. A judgement in progress may finish,
 * since it may be about to report a failure.
 */
async function judgeUntil(
  over: AbortSignal,
  running: ActiveGate,
  signal: AbortSignal,
): Promise<Verdict | undefined> {
  const either = AbortSignal.any([signal, over]);
  let latest: Verdict | undefined;
  while (await sleep(running.gate.intervalMs, true, { signal: either }).catch(() => false))
    latest = await judge(running, signal);
  return latest;
}

/** Throws if the gate fails, so the verdict that it returns is a pass or inconclusive. */
async function judge({ gate, run, onEvent }: ActiveGate, signal: AbortSignal): Promise<Verdict> {
  const verdict = await run
    .judge(signal)
    .catch((error: unknown): Verdict => ({ passed: false, detail: messageOf(error) }));
  signal.throwIfAborted();
  if (!verdict.passed && !verdict.inconclusive)
    throw new HashrollError('GATE_FAILED', `the gate ${gate.name} failed: ${verdict.detail}`);
  onEvent({ type: 'gate-judged', gate: gate.name, detail: verdict.detail });
  return verdict;
}
