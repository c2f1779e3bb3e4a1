import type { TargetEvent } from './call';
import type { Preflight } from './target';

export type Phase = 'smoke' | 'shifting' | 'syncing' | 'rolling' | 'canary' | 'baking' | 'verifying';

export type DeployEvent =
  | TargetEvent
  | { readonly type: 'preflight'; readonly preflight: Preflight }
  /** `share` is what the new version gets of the traffic in a canary or blue-green step. */
  | { readonly type: 'phase'; readonly phase: Phase; readonly share?: number | undefined }
  | { readonly type: 'smoke-passed'; readonly test: string; readonly instance: string }
  /** What a gate has seen so far, after each judgement that did not fail. */
  | { readonly type: 'gate-judged'; readonly gate: string; readonly detail: string }
  | { readonly type: 'gate-passed'; readonly gate: string; readonly detail: string }
  /** `code` is that of the failure, if there was one. */
  | {
      readonly type: 'rolling-back';
      readonly to: string | undefined;
      readonly cause: string;
      readonly code?: string;
      /** Set if its workload was not changed, so that it only stops, and waits for any undo of the others. */
      readonly unchanged?: true;
    };
