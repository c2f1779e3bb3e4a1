import { HashrollError, isHashrollError, toHashrollError } from '@hashroll/errors';
import type { Call } from '../call';
import { type DeployOutcome, failedAs } from '../deploy-result';
import type { HandoverRecord } from '../record/handover-record';
import { toFailure } from '../recover';
import type { Reporter } from '../release/release-context';
import { DEFAULT_TIMEOUT_MS, within } from '../stage';
import { Barrier } from './barrier';
import { inherit, type Member } from './inherit';
import type { OwnerFindings } from './owner';
import { recordedChange, type TakenBack, takeBack } from './take-back';
import { type ChangeHead, changeOf, ownerState, type Via, type ViaReport } from './via';

export interface HandoverOptions {
  readonly via: Via;
  readonly head: ChangeHead;
  readonly members: readonly Member[];
  /** Whether the owner had all of the images before the release began. */
  readonly stateAtStart?: OwnerFindings['state'] | undefined;
  readonly signal: AbortSignal | undefined;
  readonly reporter: Reporter;
}

/** One service's part in a handover. Each promise waits for the other services, and rejects if one of them fails. */
export interface ServiceHandover {
  readonly owner: { readonly name: string; readonly syncsLater: boolean };
  /** Aborts on an interrupt, and when any service fails. */
  readonly signal: AbortSignal;
  /** How long the workload may take to get what the owner was told. */
  readonly syncMs: number;
  /** Its trial has passed. Gives what to record before the owner is told. */
  checkpoint(): Promise<HandoverRecord>;
  /** That is on record. Returns once the owner has been told. */
  apply(): Promise<void>;
  /** Its workload runs the image and has passed. */
  passed(signal: AbortSignal): Promise<void>;
  /** Its last look found nothing. Once this returns, no service can fail any more. */
  confirmed(): Promise<void>;
  fail(outcome?: DeployOutcome): void;
  /** Returns once the owner has taken the change back. If it left this service alone, it gives the reason. */
  undo(): Promise<string | undefined>;
  /** Whether the owner still has this service's new image. */
  ownerState(): Promise<OwnerFindings['state']>;
  /** Whether the owner is known to have nothing of this release, and nothing unjudged from before it. */
  isUntouched(): boolean;
  /** Whether the release has stopped because the owner failed, rather than a service. */
  hasOwnerFailed(): boolean;
  report(): ViaReport;
}

/** Argo CD polls git every 3 minutes by default. */
const SYNC_MS = 10 * 60_000;
/** For an owner that has written to the cluster by the time that it returns. */
const AT_ONCE_MS = 10_000;

/** Makes one change of the owner's out of the rollouts of a release, and one undo out of their failures. */
export class Handover {
  /** Called with the first service that fails. */
  onFailure: (service: string) => void = () => {};
  readonly #options: HandoverOptions;
  readonly #failure = new AbortController();
  readonly #signal: AbortSignal;
  readonly #checkpoint: Barrier<HandoverRecord>;
  readonly #apply: Barrier<void>;
  readonly #passed: Barrier<void>;
  readonly #confirmed: Barrier<void>;
  readonly #undo: Barrier<TakenBack>;
  readonly #onWaiting = new Map<string, () => void>();
  readonly #resumed: HandoverRecord | undefined;
  readonly #ahead: Set<string>;
  /** Whether the release found no earlier change that was left unjudged. */
  readonly #startsClean: boolean;
  #isUntouched: boolean;
  #hasOwnerFailed = false;
  /** What an undo would take back now, newest first. */
  #changes: readonly HandoverRecord[];
  /** Set from the checkpoint on. */
  #record: HandoverRecord | undefined;
  #report: ViaReport;

  constructor(options: HandoverOptions) {
    const { via, head, members, stateAtStart: state = 'unknown', signal } = options;
    const names = members.map(({ service }) => service);
    this.#options = options;
    this.#signal = AbortSignal.any(signal ? [signal, this.#failure.signal] : [this.#failure.signal]);
    const { name: owner, syncsLater } = via.owner;
    this.#report = { owner };
    const { undoable, resumed, ahead } = inherit(members, head.kind, { syncsLater, state });
    this.#changes = undoable;
    this.#resumed = resumed;
    this.#ahead = new Set(ahead);
    this.#startsClean = ahead.size === 0 && members.every(({ open }) => !open);
    this.#isUntouched = this.#startsClean;
    this.#checkpoint = new Barrier(names, () => this.#forAll((call) => this.#takeCheckpoint(call)));
    this.#apply = new Barrier(names, () => this.#forAll((call) => this.#tell(call)));
    this.#passed = new Barrier(names, async () => {});
    this.#confirmed = new Barrier(names, async () => {});
    this.#undo = new Barrier(names, (present) => this.#takeBack(present));
  }

  get report(): ViaReport {
    return this.#report;
  }

  forService(name: string): ServiceHandover {
    const { via, head, members, reporter } = this.#options;
    const member = members.find(({ service }) => service === name) as Member;
    const { timeoutMs = SYNC_MS } = member;
    // Each gets a signal of its own, since Node prints a warning at the eleventh listener on one.
    const signal = AbortSignal.any([this.#signal]);
    const emit = reporter.about(name);
    return {
      owner: via.owner,
      signal,
      syncMs: via.owner.syncsLater ? timeoutMs : Math.min(timeoutMs, AT_ONCE_MS),
      checkpoint: () => {
        emit({ type: 'waiting' });
        this.#onWaiting.get(name)?.();
        return this.#checkpoint.join(name, signal);
      },
      apply: () => this.#apply.join(name, signal),
      passed: (until) => {
        emit({ type: 'waiting' });
        return this.#passed.join(name, until);
      },
      confirmed: () => this.#confirmed.join(name, signal),
      fail: (outcome) => this.fail(name, outcome),
      undo: async () => {
        this.#onWaiting.get(name)?.();
        return (await this.#undo.join(name)).superseded.get(name);
      },
      ownerState: () => this.#call(signal, (call) => ownerState(via, head, member, call)),
      isUntouched: () => this.#isUntouched,
      hasOwnerFailed: () => this.#hasOwnerFailed,
      report: () => this.#report,
    };
  }

  /** Resolves once the service waits for the others, so that the next one can have its turn. */
  whenWaiting(name: string): Promise<void> {
    return new Promise((resolve) => this.#onWaiting.set(name, resolve));
  }

  /** Stops the rollouts of all services. */
  fail(name: string, outcome?: DeployOutcome): void {
    if (this.#failure.signal.aborted) return;
    this.#failure.abort(new HashrollError('RELEASE_FAILED', `stopped, because ${name} ${failedAs(outcome)}`));
    this.onFailure(name);
  }

  /** The service has ended, so an undo no longer waits for it. */
  leave(name: string): void {
    this.#undo.excuse(name);
  }

  async #takeCheckpoint(call: Call): Promise<HandoverRecord> {
    const { via, head, members } = this.#options;
    if (!this.#resumed) await this.#undoKilled(call);
    // For a change that is resumed, this only clears up after the kill.
    const followsKill = members.some(({ open }) => open !== undefined);
    const checkpoint = await via.owner.checkpoint({ ...changeOf(via, head, members), followsKill }, call);
    const images = members.map(({ service, reference, previous, isMidRollout }) => ({
      service,
      reference,
      previous,
      isAhead: this.#ahead.has(service) || isMidRollout || undefined,
    }));
    this.#record = this.#resumed ?? { release: head.release, kind: head.kind, checkpoint, images };
    return this.#record;
  }

  /** Otherwise the checkpoint would be a state that nothing has judged. */
  async #undoKilled(call: Call): Promise<void> {
    const { via, head, reporter } = this.#options;
    for (const killed of this.#changes) {
      const result = await via.owner.undo(recordedChange(via, head, killed), killed.checkpoint, call);
      if (result.state === 'superseded') for (const { service } of killed.images) this.#ahead.add(service);
      else if (!result.foundNothing) reporter.say(`undid release ${killed.release} first: ${result.summary}`);
    }
    this.#changes = [];
  }

  async #tell(call: Call): Promise<void> {
    const { via, head, members, reporter } = this.#options;
    const record = this.#record as HandoverRecord;
    reporter.say(`handing ${members.map(({ service }) => service).join(', ')} to ${via.owner.name}`);
    for (const { service } of members)
      reporter.about(service)({ type: 'handing-over', owner: via.owner.name });
    this.#changes = [record];
    this.#isUntouched = false;
    try {
      const { summary } = await via.owner.apply(recordedChange(via, head, record), call);
      this.#report = { ...this.#report, applied: summary };
      reporter.say(`${via.owner.name}: ${summary}`);
    } catch (error) {
      const wroteNothing = isHashrollError(error) && /^(REFUSED|INVALID)_/.test(error.code);
      this.#isUntouched = this.#startsClean && wroteNothing;
      if (!wroteNothing) this.#report = { ...this.#report, failed: toFailure(error, call.signal).code };
      throw error;
    }
  }

  /** An interrupt doesn't stop it. */
  async #takeBack(present: readonly string[]): Promise<TakenBack> {
    const { via, head, members, reporter } = this.#options;
    await this.#checkpoint.settled();
    await this.#apply.settled();
    const waiting = members.filter(({ service }) => present.includes(service));
    const taken = await this.#call(undefined, (call) =>
      takeBack({ via, head, changes: this.#changes, waiting, ahead: this.#ahead }, call),
    );
    // A write that an interrupt has cut short may still arrive.
    const mayHaveWritten = this.#changes.length > 0 && !this.#hasOwnerFailed;
    this.#isUntouched = this.#startsClean && !mayHaveWritten && taken.foundNothing;
    if (taken.summary) {
      this.#report = { ...this.#report, undone: taken.summary };
      reporter.say(`${via.owner.name}: undo: ${taken.summary}`);
    }
    return taken;
  }

  /** A failure of the owner's is no one service's, so each reports it as its own cause. */
  #forAll<T>(work: (call: Call) => Promise<T>): Promise<T> {
    return this.#call(this.#options.signal, work).catch((error: unknown) => {
      this.#hasOwnerFailed = !this.#options.signal?.aborted;
      this.#failure.abort(toHashrollError(error));
      throw error;
    });
  }

  #call<T>(signal: AbortSignal | undefined, work: (call: Call) => Promise<T>): Promise<T> {
    return callOwner({ ...this.#options, signal }, work);
  }
}

/** What an owner reports is about the release as a whole. */
export function callOwner<T>(
  { via, signal, reporter }: Pick<HandoverOptions, 'via' | 'signal' | 'reporter'>,
  work: (call: Call) => Promise<T>,
): Promise<T> {
  return within(
    {
      signal,
      timeoutMs: Math.max(via.owner.timeoutMs ?? 0, DEFAULT_TIMEOUT_MS),
      onEvent(event) {
        if (event.type === 'message') reporter.say(event.text);
        if (event.type === 'warning') reporter.warn(event.code, event.message, event.hint);
      },
    },
    via.owner.name,
    work,
  );
}
