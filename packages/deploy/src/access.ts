import type { Call, Instance } from './call';

/** Direct access to a service's instances, for smoke tests and for gates that tell the versions apart. */
export interface InstanceAccess {
  /**
   * Connects this machine to one instance, bypassing the load balancer: by its own address, or through a
   * tunnel. Throws with the reason if it can't, such as a missing permission. It may be called while a step
   * runs.
   */
  reach(instance: Instance, call: Call): Promise<Tunnel>;
  /**
   * Tails a file on the load balancer's machine, across rotations. Resolves once it is following, and throws
   * if the file can't be read.
   */
  followLog?(path: string, listener: LogListener, call: Call): Promise<FollowedLog>;
}

export interface Tunnel {
  /** `host:port`, for plain TCP. */
  readonly address: string;
  /**
   * Whether the platform is behind with setting up its connections. A gate then sends it nothing: more requests
   * would only queue there, and their time-outs would count against an instance that never got them.
   */
  isBusy?(): boolean;
  close(): Promise<void>;
}

export interface LogListener {
  onLine(line: string): void;
  /** No more lines will come, as after a lost ssh connection. */
  onError(error: Error): void;
}

export interface FollowedLog {
  close(): Promise<void>;
}
