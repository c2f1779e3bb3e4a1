import type { Plan, Strategy, StrategyPlan } from '@hashroll/rollout';
import type { InstanceAccess } from './access';
import type { Call, Instance, Notice } from './call';
import type { HandoverRecord } from './record/handover-record';
import type { TaskRunner } from './task';

/**
 * One service on one platform. Images are always `repository@digest`. A target keeps no state of its
 * own between calls: the client may die at any step, so what matters is recorded on the platform.
 */
export interface Target {
  /** For people, such as "Deployment staging/api". */
  readonly name: string;
  /** What runs now. Changes nothing. */
  status(call: Call): Promise<TargetStatus>;
  /** What rolling to `image` would take, and what stands in the way. Changes nothing. */
  preflight(image: string, call: Call, request?: StrategyRequest): Promise<Preflight>;
  /**
   * Takes any lock and records the way back, or takes over an unfinished rollout and keeps its way
   * back. Nothing that serves traffic changes yet. An error whose code starts with `REFUSED_` is a refusal.
   * `strategy` is what the preflight gave.
   */
  begin(image: string, call: Call, marks?: RolloutMarks, strategy?: StrategyPlan): Promise<Rollout>;
  /**
   * Takes over the rollout that `status` reports, in order to roll it back. `to` is the way back that
   * `status` gave. If that has changed since, it should refuse.
   */
  reopen(call: Call, to?: string, marks?: RolloutMarks): Promise<Rollout>;
  /** Set if an owner such as Helm writes it. Only a release with `via` can then change it. */
  readonly isOwned?: boolean | undefined;
  /** Set if another tool has started the rollout, which is only watched and judged. */
  readonly isWatched?: boolean | undefined;
  /** Set if the steps of a release can run here, in the new image. */
  readonly tasks?: TaskRunner | undefined;
  readonly access?: InstanceAccess | undefined;
}

/** How a deploy is to reach the new version. Only a target that is made from a driver can do more than roll. */
export interface StrategyRequest {
  /** Unset if the user has named none. */
  readonly strategy: Strategy | undefined;
  /** Whether a new instance must first be started with no traffic. */
  readonly smoke: boolean;
  /** How the rollout will be judged, for a platform that moves the traffic by its own clock. */
  readonly judging?:
    | { readonly hasGates: boolean; readonly bakeMs: number; readonly canaryMs: number | undefined }
    | undefined;
}

/** What a rollout's record should keep, and `status` give back. */
export interface RolloutMarks {
  /** The id of the release that it is part of. */
  readonly release?: string | undefined;
  /** No gate has judged the image here. So `preflight` must call it `running`, and never `verified`. */
  readonly untried?: true | undefined;
}

/** A rollout that has begun. A failure is thrown, with its cause; the caller then rolls back. */
export interface Rollout {
  /** What ran before, if anything did. */
  readonly previous: string | undefined;
  /** As in `Preflight`, for a rollout that was reopened. */
  readonly timeoutMs?: number | undefined;
  /**
   * Rolls on until the first new instances serve, or until all do. After `first-batch` the platform
   * holds if it can. On an abort it stops soon, at a point from which `rollBack` or `halt` is safe.
   */
  advance(until: 'first-batch' | 'all', call: Call): Promise<Step>;
  /** Reads back that all of it still runs the image and is healthy, then records the rollout as done. */
  finish(call: Call): Promise<Step>;
  /**
   * Logs and events that explain a failure. The rollback destroys them, so it waits up to 2 s for this call. If
   * the rollback fails, this is called after `halt` too, and what it gives under a new subject is added.
   */
  diagnose(call: Call): Promise<readonly Evidence[]>;
  /**
   * Returns to what was recorded, waits until that is healthy, and records it. It gives `reached` then,
   * and throws if it can't or there is nothing to return to. Someone else's later change is left alone.
   */
  rollBack(call: Call): Promise<Step>;
  /**
   * Called when rollback is off or has failed. Leaves nothing paused or needlessly out of service, and
   * describes what is left.
   */
  halt(call: Call): Promise<string>;
  /** Releases any lock. Always called, and last. */
  close(): Promise<void>;
}

export type Step =
  | { readonly state: 'reached' }
  /** The platform rolled back by itself, and the previous version is healthy again. */
  | { readonly state: 'rolled-back'; readonly cause: string; readonly evidence?: readonly Evidence[] }
  /** Someone else's rollout took over. */
  | { readonly state: 'superseded'; readonly cause: string };

/** The clearer name of `Step`. */
export type StepResult = Step;

export interface TargetStatus {
  readonly instances: readonly Instance[];
  /** Images that the platform is set to run and that no instance has, as while it is scaled to zero. */
  readonly wanted?: readonly string[] | undefined;
  /** Images that its other containers run, or are set to run. */
  readonly sidecars?: readonly string[] | undefined;
  /** The images that the platform's own undo would return to, such as `kubectl rollout undo`. */
  readonly previousRevision?: readonly string[] | undefined;
  /** Whether all that should serve does, and no rollout is under way. */
  readonly healthy: boolean;
  /** The latest rollout, unless there was none or someone else has deployed since. */
  readonly record: RolloutRecord | undefined;
  /** What else a person should know, such as who holds the lock. */
  readonly notes: readonly string[];
}

export interface RolloutRecord extends RolloutMarks {
  readonly image: string;
  readonly previous: string | undefined;
  readonly state: 'unfinished' | 'done' | 'rolled-back';
  /** After a rollout that failed and was undone: what `previous` had replaced. `reopen` returns to that. */
  readonly earlier?: string | undefined;
  /** While it is unfinished: what the workload's owner has been told. */
  readonly handover?: HandoverRecord | undefined;
}

export interface Preflight {
  /** What runs now, or ran before an unfinished rollout. */
  readonly previous: string | undefined;
  /**
   * `verified`: all of it runs the image, healthy, and the record says that its rollout was finished.
   * `running`: the same, but with no record, so that gates have yet to pass. `differs`: there is work to
   * do, which includes finishing an unfinished rollout of this image.
   */
  readonly state: 'verified' | 'running' | 'differs';
  /** The rollout maths on the live settings. A verdict other than `ok` is a refusal. */
  readonly plan: Plan | undefined;
  /**
   * The request as this fleet will carry it out. If it is unset, a deploy with smoke tests or another strategy
   * than rolling is refused. A plan of another kind than was asked for needs a warning that says why.
   */
  readonly strategy?: StrategyPlan | undefined;
  /** Accepts the verdict `downtime`. */
  readonly allowDowntime?: boolean | undefined;
  /** Whether it is scaled to zero, so that nothing would try the image. */
  readonly idle?: boolean | undefined;
  /** Findings other than the plan's. An `error` is a refusal. */
  readonly notices: readonly Notice[];
  /** How long a stage may take unless the user says otherwise, if the platform's settings imply it. */
  readonly timeoutMs?: number | undefined;
  /**
   * Names what a rollout locks or rewrites whole, such as a workload or an upstream file. Services of a release
   * that share one take turns: each is finished before the next begins.
   */
  readonly resource?: string | undefined;
  /** Set if the target `isOwned`. */
  readonly owned?:
    | {
        readonly isAbsent: boolean;
        /** Whether the workload is set to run the image already. */
        readonly isSet: boolean;
        /** Whether it is set to another version than `previous`, as when a rollout is stuck. */
        readonly isMidRollout: boolean;
        /** What a killed run has told the owner. */
        readonly open: HandoverRecord | undefined;
      }
    | undefined;
}

export interface Evidence {
  /** Such as "pod api-5d8f, last log lines". */
  readonly subject: string;
  readonly lines: readonly string[];
  /** Set if events have given these lines as they came, so that a log need not repeat them. */
  readonly reported?: true | undefined;
}
