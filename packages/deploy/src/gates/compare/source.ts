import type { SideCounts } from '@hashroll/rollout';
import type { Notice } from '../../call';
import type { Sides } from '../../sides';

export type Side = 'new' | 'old';
export const SIDES: readonly Side[] = ['new', 'old'];

/** Where a comparison gets its counts of requests and errors. */
export interface Source {
  /** The gate's name. */
  readonly name: string;
  /** Set if its counts are rounds of scrapes, and not single requests. */
  readonly isScraped?: true;
  readonly preflight: (sides: Sides, signal: AbortSignal) => Promise<Notice[]>;
  open(sides: Sides, onCounts: OnCounts): OpenSource;
}

/**
 * `late` is set if the requests may be from an earlier step. `instance` is set for a single request: who
 * served it.
 */
export type OnCounts = (counts: SideCounts, late: boolean, instance?: string) => void;

export interface OpenSource {
  /** Resolves once it is counting, or has found that it can't. */
  readonly opened: Promise<void>;
  nextStep(): void;
  /** Returns a function that says whether all requests now in flight have been counted. */
  underWay?(): () => boolean;
  /** Why the counts can't be trusted at present. There is no pass meanwhile. */
  problem(): string | undefined;
  /** How the new version's requests have failed, such as "HTTP 502", if the source can tell. */
  causes?(): readonly string[];
  /** What may explain a lack of requests to the new version. */
  hint(): string | undefined;
  close(): Promise<void>;
}

export function oneRequest(side: Side, hasFailed: boolean): SideCounts {
  const none = { requests: 0, errors: 0 };
  return { new: none, old: none, [side]: { requests: 1, errors: hasFailed ? 1 : 0 } };
}
