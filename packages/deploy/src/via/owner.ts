import type { Call, Notice } from '../call';

/**
 * The tool that writes an environment's workloads: Helm, git or the user's own commands. It knows nothing of pods,
 * and needs no state between calls, since the client may die at any step.
 */
export interface Owner {
  /** For people, such as "Helm release staging/shop". */
  readonly name: string;
  /** Whether the cluster follows only some time after `apply` and `undo`, as when it pulls from git. */
  readonly syncsLater: boolean;
  /** How long a call may take, if its settings allow more than 30 minutes. */
  readonly timeoutMs?: number | undefined;
  /** Set if `apply` only proposes the change, as on a branch for review. Nothing is then followed or approved. */
  readonly proposesOnly?: boolean | undefined;
  /** Set if an image with no `values` is pinned wherever its repository is named, as by a kustomization. */
  readonly pinsByRepository?: boolean | undefined;
  /** For one that only proposes: the digests that it names, merged or not. No history has them. */
  proposed?(call: Call): Promise<readonly string[]>;
  /**
   * May begin the slow part of a deploy's `preflight`, while the workloads have theirs. So `previous` is not known
   * yet. It changes nothing, and its errors are ignored.
   */
  beginPreflight?(change: OwnerChange, call: Call): Promise<unknown>;
  /** Changes nothing. An `error` notice, such as for a values path that doesn't exist, is a refusal. */
  preflight(change: OwnerChange, call: Call): Promise<OwnerFindings>;
  /**
   * Clears up after a run that was killed, such as a Helm release left pending, and names the state to return to.
   * The checkpoint is short, holds no secret, and is recorded before `apply`.
   */
  checkpoint(change: OwnerChange, call: Call): Promise<string>;
  /**
   * One upgrade or one commit, with no wait for pods. It is safe to call twice. An error whose code starts with
   * `REFUSED_` or `INVALID_` says that it has written nothing. After any other, `undo` is called.
   */
  apply(change: OwnerChange, call: Call): Promise<OwnerReceipt>;
  /** Takes back `apply`, whether that was completed, cut short or never begun. It is safe to call twice. */
  undo(change: OwnerChange, checkpoint: string, call: Call): Promise<OwnerUndo>;
}

export interface OwnerChange {
  /** The id of the release. A takeover undoes a killed release under that release's id. */
  readonly release: string;
  readonly environment: string;
  /** A `rollback` returns to older images, and should need no sources. */
  readonly kind: 'deploy' | 'rollback';
  /** The commit of the sources, for a message. */
  readonly commit?: string | undefined;
  readonly images: readonly OwnedImage[];
  /** The paths under `set` of the environment's other services. Their values must stay as they are. */
  readonly keeps: readonly string[];
  /** For `checkpoint`: set if an earlier release of these services was killed while the owner had it. */
  readonly followsKill?: boolean | undefined;
}

export interface OwnedImage {
  readonly service: string;
  /** `repository@digest` */
  readonly reference: string;
  /** What ran before, if anything did. */
  readonly previous: string | undefined;
  /** Every repository under which the service's image may stand, as in a kustomization's `images`. */
  readonly repositories: readonly string[];
  /** From a path such as `api.image`, in the syntax of Helm's `--set`, to the text that it is to have. */
  readonly values: Readonly<Record<string, string>>;
}

export interface OwnerFindings {
  readonly notices: readonly Notice[];
  /** Whether the owner has all of these images already. It is `unknown` for one that can't be asked. */
  readonly state: 'same' | 'differs' | 'unknown';
  /** What `apply` would do, in lines for a dry run. */
  readonly actions: readonly string[];
}

export interface OwnerReceipt {
  /** For people, such as "revision 7" or "commit 1a2b3c4 on main". */
  readonly summary: string;
}

export type OwnerUndo =
  /** `foundNothing` is set if `apply` is known to have written nothing. */
  | { readonly state: 'undone'; readonly summary: string; readonly foundNothing?: true | undefined }
  /** Someone else has changed these images since, so they were left alone. */
  | { readonly state: 'superseded'; readonly cause: string };
