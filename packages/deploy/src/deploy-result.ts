import type { HashrollError } from '@hashroll/errors';
import type { Plan, StrategyPlan } from '@hashroll/rollout';
import type { Notice } from './call';
import type { Traffic } from './gates/gate';
import type { Evidence } from './target';

export type DeployOutcome =
  'deployed' | 'unchanged' | 'refused' | 'rolled-back' | 'failed' | 'superseded' | 'proposed';

export const EXIT_CODES: Readonly<Record<DeployOutcome, number>> = {
  deployed: 0,
  unchanged: 0,
  proposed: 0,
  refused: 3,
  'rolled-back': 4,
  failed: 5,
  superseded: 6,
};

export interface DeployResult {
  readonly outcome: DeployOutcome;
  /** The image that was to be deployed, or that a rollback returns to. */
  readonly reference: string | undefined;
  /** What ran before. */
  readonly previous: string | undefined;
  /** Why it did not succeed. `error` has the same as a code, a message and a hint. */
  readonly cause?: string;
  readonly error?: HashrollError;
  /** What was left running after a failure. */
  readonly state?: string;
  readonly evidence?: readonly Evidence[];
  readonly plan?: Plan | undefined;
  /** The steps of a canary or a blue-green rollout. */
  readonly strategy?: StrategyPlan | undefined;
  /** The gates that had too little data in some hold, and were let through by `onTooLittleData`. */
  readonly inconclusive?: readonly string[] | undefined;
  readonly notices?: readonly Notice[];
  /** What the HTTP gates sent, from the first change to the end of any rollback. */
  readonly requests?: Traffic | undefined;
  /** How long both versions served. */
  readonly mixedSeconds?: { readonly planned: number | undefined; readonly measured: number };
  readonly seconds?: number;
  /** The service is scaled to zero, so nothing has tried the image. */
  readonly idle?: true;
  /** A gate or a smoke test has failed the image. */
  readonly rejected?: true;
  readonly dryRun?: true;
}

export type Ending = Pick<
  DeployResult,
  'outcome' | 'cause' | 'error' | 'state' | 'evidence' | 'idle' | 'rejected'
>;

export function endedBy(outcome: DeployOutcome, error: HashrollError): Ending {
  return { outcome, cause: error.message, error };
}

/** For the message of the other services, which stop because of this one. */
export function failedAs(outcome: DeployOutcome | undefined): string {
  return outcome === 'superseded' ? 'was superseded' : 'failed';
}
