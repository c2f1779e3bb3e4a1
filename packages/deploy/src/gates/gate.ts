import type { StepOdds, StrategyPlan } from '@hashroll/rollout';
import type { Notice } from '../call';
import type { Sides } from '../sides';

/** A check on the version being rolled out. */
export interface Gate {
  /** For people, so without secrets. */
  readonly name: string;
  /** The pause between judgements. */
  readonly intervalMs: number;
  /**
   * How long the gate may need for a verdict, if it sends its own requests. It raises the default of
   * `waitForData`.
   */
  readonly verdictMs?: number | undefined;
  /** Set if it judges the new version against the old. Its context then has the instances from the start. */
  readonly compares?: true | undefined;
  /**
   * Tries the gate's settings before any change, also in a dry run. An `error` notice refuses the deploy.
   * Give it the code GATE_UNREACHABLE if an outage could explain it, which only warns while the service is not
   * fully healthy, and GATE_INVALID if no deploy can cure it.
   */
  preflight?(signal: AbortSignal, context?: GateContext): Promise<readonly Notice[]>;
  /** For the dry run: the requests needed for a verdict at this share, and how many a bad version would fail. */
  odds?(share: number, context: GateContext): Omit<StepOdds, 'gate'>;
  /** Called before the first change, so that a gate can watch all of the rollout. */
  start(context: GateContext): GateRun;
}

export interface GateContext {
  readonly image: string;
  readonly previous: string | undefined;
  readonly sides?: Sides | undefined;
  /** Brings `sides` up to date. Set if the new version may serve before this run has changed anything. */
  readonly refreshSides?: ((signal: AbortSignal) => Promise<void>) | undefined;
  readonly strategy?: StrategyPlan | undefined;
  /** How many gates of the release compare. Each divides its false-alarm rate by this, so that the release keeps it. */
  readonly comparisons?: number | undefined;
  /** For the preflight: the deploy's settings of these names, which limit the time that a verdict may take. */
  readonly waitForDataMs?: number | undefined;
  readonly bakeMs?: number | undefined;
}

export interface GateRun {
  /**
   * Awaited before the first change, to see how the old version does. What it gives is shown as a warning. With
   * `wasFailing`, the preflight has warned that the gate would fail.
   */
  baseline?(signal: AbortSignal, preflight?: { readonly wasFailing: boolean }): Promise<string | undefined>;
  /**
   * Judges what serves now. First called once the first batch serves, or while it starts if the gate `compares`.
   * Throwing fails the gate.
   */
  judge(signal: AbortSignal): Promise<Verdict>;
  /** Called when a step of the rollout has been reached, so that data from before it can be set aside. */
  changed?(hold?: Hold): void;
  /** Called when that step's hold is over, before instances start to change again. */
  held?(): void;
  stop?(): Promise<void>;
  /** The requests that it has sent so far. */
  traffic?(): Traffic;
}

export interface Hold {
  /** In `baking` the new version has all the traffic, and in `canary` a part. */
  readonly phase: 'canary' | 'baking';
  /** Set under a canary or a blue-green strategy. */
  readonly share?: number | undefined;
}

export interface Verdict {
  readonly passed: boolean;
  /** With `passed: false`, says that nothing is wrong so far, but there is not enough data for a pass. */
  readonly inconclusive?: true | undefined;
  /** What a person should know although it has passed. */
  readonly warning?: string | undefined;
  /** What was seen, such as "12 of 50 requests failed". */
  readonly detail: string;
}

export interface Traffic {
  readonly sent: number;
  readonly lost: number;
  /** Kept-alive connections that the server closed while idle. Clients retry those, so they are not lost. */
  readonly idleCloses: number;
}
