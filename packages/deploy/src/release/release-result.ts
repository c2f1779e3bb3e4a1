import { HashrollError } from '@hashroll/errors';
import { type DeployOutcome, type DeployResult, endedBy } from '../deploy-result';
import type { ViaReport } from '../via/via';
import type { Release, StepRecord } from './history/entry';

export interface ReleaseResult {
  /** Unset if nothing was begun: in a dry run, after a refusal, or when there was nothing to do. */
  readonly release: Release | undefined;
  /** In the order in which they were given. */
  readonly services: readonly (ServiceResult | ServiceError)[];
}

export interface ServiceResult extends DeployResult {
  readonly name: string;
  /** Whether the image is now on record as having passed the environment. */
  readonly approved?: boolean;
  /** Why an image that runs was not approved. */
  readonly notApproved?: string | undefined;
  /**
   * Counts from 1. Services of one wave roll at the same time, if all take equally long. An owner rolls all at
   * once, so there it orders only the steps, smoke tests and canaries.
   */
  readonly wave?: number | undefined;
  /** What differs from the image that ran before, if that is known. */
  readonly changes?: readonly string[] | undefined;
  readonly steps?: readonly StepRecord[] | undefined;
  /** What the workloads' owner has done. It is the same for each service. */
  readonly via?: ViaReport | undefined;
  /** After a rollback: the steps that have run since the image that it returned to. None is undone. */
  readonly stepsNotUndone?: readonly (StepRecord & { readonly release: string })[] | undefined;
}

/** Something went wrong before the service was changed. */
export interface ServiceError {
  readonly name: string;
  readonly error: HashrollError;
}

export function notStarted(expected: Omit<DeployResult, 'outcome'>, culprit: string): DeployResult {
  const error = new HashrollError('REFUSED_AFTER_FAILURE', `not started, because of ${culprit}`);
  return { ...expected, ...endedBy('refused', error) };
}

export function withVia<T extends ServiceResult | ServiceError>(result: T, via: ViaReport | undefined): T {
  return via && 'outcome' in result ? { ...result, via } : result;
}

/** Most severe first: outcomes that need a person, then those that changed something, then the rest. */
const BY_SEVERITY: readonly DeployOutcome[] = ['failed', 'rolled-back', 'superseded', 'refused', 'deployed'];

export function outcomeOf(result: ServiceResult | ServiceError): DeployOutcome {
  return 'outcome' in result ? result.outcome : 'refused';
}

export function worstOutcome(results: readonly (ServiceResult | ServiceError)[]): DeployOutcome {
  return BY_SEVERITY.find((outcome) => results.some((one) => outcomeOf(one) === outcome)) ?? 'unchanged';
}
