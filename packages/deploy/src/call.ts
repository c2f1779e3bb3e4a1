/** What each call to a platform gets: a way to be stopped, and a way to report. */
export interface Call {
  readonly signal: AbortSignal;
  readonly onEvent: (event: TargetEvent) => void;
}

export type TargetEvent =
  /** Every instance, whenever one changes. The time in which both versions serve is measured from these. */
  | { readonly type: 'fleet'; readonly instances: readonly Instance[] }
  | { readonly type: 'message'; readonly text: string }
  | {
      readonly type: 'warning';
      readonly code: string;
      readonly message: string;
      readonly hint?: string | undefined;
    };

export interface Instance {
  readonly name: string;
  readonly image: string | undefined;
  /** `host:port` as the balancer knows it, and as its access log has it. */
  readonly address?: string | undefined;
  /**
   * An `unknown` one could not be inspected, so it may well be serving. One on `standby` is ready and gets no
   * traffic, as during smoke tests or after a blue-green switch.
   */
  readonly state: 'serving' | 'standby' | 'starting' | 'draining' | 'stopped' | 'failing' | 'unknown';
}

export interface Notice {
  readonly severity: 'error' | 'warning' | 'info';
  readonly code: string;
  readonly message: string;
  readonly hint?: string | undefined;
  /**
   * Set on an error that only means another tool has not started its rollout yet. `waitForImageMs` waits for
   * that.
   */
  readonly awaitsImage?: true | undefined;
}
