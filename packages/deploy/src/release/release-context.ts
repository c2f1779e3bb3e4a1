import type { TargetEvent } from '../call';
import type { DeployEvent } from '../deploy-event';
import type { DeployResult } from '../deploy-result';
import type { Via } from '../via/via';
import type { Origin } from './history/entry';
import type { HistoryLocation } from './history/history-store';

export type ServiceEvent =
  | DeployEvent
  | { readonly type: 'start'; readonly image: string | undefined; readonly target: string }
  /** A line that a step has printed. */
  | { readonly type: 'output'; readonly step: string; readonly line: string }
  /** The service waits for the others. An atomic release may still undo its `result`. */
  | { readonly type: 'waiting'; readonly result?: ResultSoFar }
  /** The owner of its workload is being told of the release. */
  | { readonly type: 'handing-over'; readonly owner: string }
  | { readonly type: 'end'; readonly result?: ResultSoFar };

type ResultSoFar = Partial<Pick<DeployResult, 'outcome' | 'error'>>;

export type ReleaseEvent =
  | { readonly service: string; readonly event: ServiceEvent }
  /** About the release as a whole. */
  | { readonly service?: undefined; readonly event: Exclude<TargetEvent, { type: 'fleet' }> };

/** Where to post a release's outcome. The URL is a secret. */
export interface Notification {
  readonly kind: 'slack' | 'webhook';
  readonly url: string;
  /** For `HTTPS_PROXY` and the like. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
}

/** What a deploy and a rollback of several services both take. */
export interface ReleaseContext {
  readonly environment: string;
  /** Without it, nothing is recorded, and a release knows only what the platforms do. */
  readonly history?: HistoryLocation | undefined;
  readonly origin?: Origin | undefined;
  /** Set if another tool writes the workloads. A release is then one change of that tool's, and always atomic. */
  readonly via?: Via | undefined;
  /** How many services may roll at once. The default is 1. */
  readonly parallel?: number | undefined;
  readonly notify?: readonly Notification[] | undefined;
  readonly dryRun?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onEvent?: ((event: ReleaseEvent) => void) | undefined;
}

export interface Reporter {
  say(text: string): void;
  warn(code: string, message: string, hint?: string): void;
  about(service: string): (event: ServiceEvent) => void;
}

/** A listener that throws is passed over here, since it must not leave other services half done. */
export function reporterOf({ onEvent }: Pick<ReleaseContext, 'onEvent'>): Reporter {
  function emit(event: ReleaseEvent): void {
    try {
      onEvent?.(event);
    } catch {
      // The result says all that the events would have.
    }
  }
  return {
    say: (text) => emit({ event: { type: 'message', text } }),
    warn: (code, message, hint) => emit({ event: { type: 'warning', code, message, hint } }),
    about: (service) => (event) => emit({ service, event }),
  };
}
