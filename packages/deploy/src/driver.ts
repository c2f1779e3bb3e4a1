import type { StrategyPlan } from '@hashroll/rollout';
import type { InstanceAccess } from './access';
import type { Call, Notice } from './call';
import type { Observation } from './observation';
import type { Assessment } from './record/assess';
import type { DeployRecord, Version } from './record/record';
import type { Evidence, Preflight, StepResult, StrategyRequest } from './target';
import type { TaskRunner } from './task';

/**
 * What a platform supplies. It reports facts and carries out steps, while the rules for records,
 * takeovers and the way back are the same everywhere. `driverTarget` makes a `Target` of it.
 */
export interface Driver<V extends Version = Version, O extends Observation<V> = Observation<V>> {
  /** For people, such as "Deployment staging/api". */
  readonly name: string;
  readonly capabilities: Capabilities;
  /** How often to observe during a hold. */
  readonly pollIntervalMs: number;
  /** Changes nothing. Each status, preflight and rollout has a connection of its own. */
  connect(intent: Intent, call: Call): Promise<Connection<V, O>>;
  readonly tasks?: TaskRunner | undefined;
  readonly access?: InstanceAccess | undefined;
}

export interface Capabilities {
  /** False if it only follows a rollout that another tool makes. It then gets no record to write. */
  readonly changes: boolean;
  /**
   * Set if an owner such as Helm writes the workload. The driver then keeps the record and the trial's instances
   * apart from it, and `advance` and `restore` only follow what the owner has set. `give-way` just removes this
   * run's trial. `current` is empty until the workload exists, and a version's id is its digest if the workload
   * names one.
   */
  readonly isOwned?: boolean | undefined;
  /** Whether it has the step `withdraw`. */
  readonly withdraws: boolean;
  /**
   * How a second deploy is kept out while the first lives. With `lock`, a connection that is made for a
   * rollout holds one, or fails with `REFUSED_LOCKED`. Otherwise the record is renewed three times in each
   * `leaseMs`, also while a step runs, and a run that has been silent for that long counts as dead.
   */
  readonly exclusion: 'lock' | { readonly leaseMs: number };
}

export type Intent =
  | { readonly purpose: 'status' }
  | { readonly purpose: 'preflight'; readonly image: string; readonly request: StrategyRequest }
  /** `run` is the id that its records will have, and `strategy` what the preflight gave. */
  | {
      readonly purpose: 'deploy';
      readonly image: string;
      readonly run: string;
      readonly strategy: StrategyPlan | undefined;
    }
  | { readonly purpose: 'rollback'; readonly run: string };

/**
 * Before anything has changed, an error whose code starts with `REFUSED_` is a refusal. Afterwards, one
 * with the code `SUPERSEDED` says that someone else has taken over, and any other is a failure.
 */
export interface Connection<V extends Version = Version, O extends Observation<V> = Observation<V>> {
  /** Called first in a preflight and a rollback. Returns what blocks it, such as a missing permission or a lock. */
  obstacle?(call: Call): Promise<Notice | undefined>;
  /** Changes nothing. It is never called while a step runs, though evidence may be collected then. */
  observe(call: Call): Promise<O>;
  /** The platform's own part of the preflight. Changes nothing. */
  preflight(proposal: Proposal<V, O>, call: Call): Promise<Findings>;
  /** The version that runs the image. It may be registered here, but nothing that serves changes yet. */
  createVersion(proposal: Proposal<V, O>, call: Call): Promise<V>;
  /** Reads only the record, to check before each write that no other run has taken over. Not needed with a lock. */
  readRecord?(call: Call): Promise<Pick<DeployRecord, 'run'> | undefined>;
  /** First called after `observe`, and never twice at once. A write that fails is tried again. */
  writeRecord(record: DeployRecord<V>, call: Call): Promise<void>;
  /** Returns when the step is complete. On an abort it stops soon, at a point from which any step is safe. */
  apply(step: DriverStep, journal: Journal<V>, call: Call): Promise<StepResult>;
  /** If the driver `isOwned`: checks that a preview or a shift is still healthy, and removes all of it. */
  endTrial?(call: Call): Promise<void>;
  /**
   * Logs and events that explain a failure. If that is slow, the rollback starts meanwhile. If the rollback fails,
   * this is called after `halt` too, and what it gives under a new subject is added.
   */
  diagnose(call: Call): Promise<readonly Evidence[]>;
  /** Called when rollback is off or has failed. Keeps healthy instances serving, and describes what is left. */
  halt(call: Call): Promise<string>;
  /** How long a rollback may take, if the platform's settings imply it. */
  readonly timeoutMs?: number | undefined;
  /** Releases any lock. Always called, and last. */
  close(): Promise<void>;
}

export interface Proposal<V extends Version, O extends Observation<V>> {
  readonly image: string;
  readonly observation: O;
  readonly assessment: Assessment<V>;
}

export type Findings = Pick<
  Preflight,
  'plan' | 'strategy' | 'notices' | 'allowDowntime' | 'timeoutMs' | 'resource'
>;

/** A driver gets `preview` and `shift` only if its preflight gave a `strategy`. */
export type DriverStep =
  /** Has an instance of `next` get ready with no traffic, and reports it in a `fleet` event as on `standby`. */
  | { readonly kind: 'preview' }
  /**
   * Gives `next` this share of the traffic, and starts the instances that it needs. The old version keeps
   * running.
   */
  | { readonly kind: 'shift'; readonly share: number }
  /**
   * Rolls `next` on until the first new instances serve, and holds there if it can; or until all do, and
   * nothing is left of a preview or a shift.
   */
  | { readonly kind: 'advance'; readonly until: 'first-batch' | 'all' }
  /** Reads back that all of it runs `next` and is healthy. */
  | { readonly kind: 'verify' }
  /** Quickly keeps new requests from `next`, as far as other instances can take them. It stops nothing. */
  | { readonly kind: 'withdraw' }
  /**
   * Returns to `previous` and waits until that is healthy, with nothing left of a preview or a shift. Someone
   * else's later change is left alone.
   */
  | { readonly kind: 'restore' }
  /** Someone else has taken over. Removes what would block their rollout, such as our pause. */
  | { readonly kind: 'give-way' };

/** The record of the rollout that a step belongs to. */
export interface Journal<V extends Version> {
  readonly record: DeployRecord<V>;
  /** For a version that turns out otherwise than planned, such as a way back that must be registered anew. */
  amend(versions: { readonly next?: V; readonly previous?: V }, call: Call): Promise<void>;
}
