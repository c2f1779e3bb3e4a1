import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError, messageOf } from '@hashroll/errors';
import type { Call } from '../call';
import { DriverRollout } from '../driven/driver-rollout';
import { sameImage, sameRepository } from '../image';
import type { Observation } from '../observation';
import type { HandoverRecord } from '../record/handover-record';
import { undone, type Version } from '../record/record';
import { type Stage, within } from '../stage';
import { type Committed, REACHED } from '../stepped-rollout';
import type { Rollout, StepResult, Target } from '../target';
import type { ServiceHandover } from './handover';

/** How long a sync is given to apply a change that it had fetched before the undo. */
const IN_FLIGHT_MS = 30_000;

/** One run on a workload that its owner writes. It tries the image out, and from then on only follows. */
export class OwnedRollout<
  V extends Version = Version,
  O extends Observation<V> = Observation<V>,
> extends DriverRollout<V, O> {
  /** How the workload differs from what it was at the start, once it has the image. */
  change: 'none' | 'image' | 'more' = 'none';
  /** What the undo was seen to take back. With `more`, that includes other settings than the image. */
  undone: 'nothing' | 'image' | 'more' = 'nothing';
  readonly #isReopened = this.recorder.record.state === 'rolling-back';
  #joined: ServiceHandover | undefined;
  /** The workload as it was when the owner's change arrived. */
  #arrived: O | undefined;
  #hasSeenImage = this.atStart.current[0]?.id === this.recorder.record.next.id;
  /** Set if only the image's repository changes, which its id doesn't show. */
  #oldName: string | undefined;
  #confirmed: O | undefined;

  joinHandover(handover: ServiceHandover): void {
    this.#joined = handover;
  }

  /** Whether there is no more to undo than a trial. The workload's health then says nothing about this run. */
  get isUntouched(): boolean {
    return !this.#isReopened && this.#handover.isUntouched();
  }

  /** Whether the image is also its own way back. */
  get keepsImage(): boolean {
    return sameImage(this.recorder.record.next.image, this.previous);
  }

  endTrial(call: Call): Promise<StepResult> {
    return this.unlessSuperseded(call, async () => {
      await this.connection.endTrial?.(call);
      return REACHED;
    });
  }

  /** The last look before the owner is told, and the record by which a later run can undo that. */
  recordHandover(handover: HandoverRecord, call: Call): Promise<StepResult> {
    return this.unlessSuperseded(call, async () => {
      this.#oldName = await this.#findOldName();
      await this.look(call);
      const { record } = this.recorder;
      await this.recorder.write({ ...record, phase: 'syncing', handover }, call);
      return REACHED;
    });
  }

  /** Returns once the workload is set to run the image. */
  awaitImage(call: Call): Promise<StepResult> {
    return this.unlessSuperseded(call, async () => {
      await this.#undoIfRolledBack(call);
      const { next, previous } = this.recorder.record;
      const { owner, ownerState } = this.#handover;
      const known = new Set([previous, ...this.atStart.current].map((version) => version?.id));
      this.#arrived = await this.#awaitSync(call, next.image, async (version) => {
        if (!version) return false;
        if (version.id === next.id) return !this.#oldName || version.image !== this.#oldName;
        // An earlier commit may have synced just now, or the chart may have made something else of our values.
        if (owner.syncsLater && !known.has(version.id) && (await ownerState()) === 'differs')
          throw deployedSince(version);
        known.add(version.id);
        return false;
      });
      const { current, setup } = this.#arrived;
      if (current[0]?.id !== this.atStart.current[0]?.id) this.change = 'image';
      if (setup !== this.atStart.setup) this.change = 'more';
      return REACHED;
    });
  }

  /** The last look. It is taken before any service is recorded as done, since one undo takes back all. */
  confirm(call: Call): Promise<StepResult> {
    return this.unlessSuperseded(call, async () => {
      this.#confirmed = await this.lastLook(call);
      return REACHED;
    });
  }

  override commit(call: Call): Promise<Committed> {
    return this.unlessSuperseded(call, async () =>
      this.recordDone(this.#confirmed ?? (await this.lastLook(call)), call),
    );
  }

  /** Has the owner take the change back, and waits until the workload shows that. */
  askOwner(stage: Stage): Promise<StepResult> {
    // The owner and the sync have time limits of their own, whose errors say more.
    return within({ ...stage, timeoutMs: Number.POSITIVE_INFINITY }, 'the undo', (call) =>
      this.unlessSuperseded(call, async () => {
        await this.recordRollingBack(call);
        const obstacle = await this.#handover.undo();
        if (obstacle) throw new HashrollError('SUPERSEDED', obstacle);
        if (!this.isUntouched) await this.#awaitPrevious(call);
        return REACHED;
      }),
    );
  }

  override rollBack(call: Call): Promise<StepResult> {
    return this.unlessSuperseded(call, async () => {
      const kind = this.isUntouched ? 'give-way' : 'restore';
      const result = await this.connection.apply({ kind }, this.recorder, call);
      if (result.state === 'reached') await this.recorder.tryWrite(undone(this.recorder.record), call);
      return result;
    });
  }

  override async halt(call: Call): Promise<string> {
    const { owner, applied, undone } = this.#handover.report();
    const told = [applied, undone].filter(Boolean).join(', then ');
    return [told && `${owner}: ${told}`, await super.halt(call)].filter(Boolean).join('; ');
  }

  protected override async look(call: Call): Promise<O | undefined> {
    const observation = await super.look(call);
    const [version] = observation?.current ?? [];
    const { next, previous } = this.recorder.record;
    if (!this.#arrived || !version || version.id === next.id) return observation;
    if (version.id !== previous?.id) throw deployedSince(version);
    // The owner may still have the new image, and would bring it back unjudged.
    throw new HashrollError('ROLLOUT_FAILED', `someone else has put ${version.image} back`);
  }

  get #handover(): ServiceHandover {
    if (this.#joined) return this.#joined;
    throw new HashrollError('ROLLOUT_FAILED', 'the rollout is part of no release, so it has no owner to ask');
  }

  async #findOldName(): Promise<string | undefined> {
    const { owner, ownerState } = this.#handover;
    const { next } = this.recorder.record;
    const [found] = this.atStart.current;
    if (!owner.syncsLater || found?.id !== next.id || sameRepository(found.image ?? '', next.image ?? ''))
      return undefined;
    // A chart may always give the image another repository, such as a mirror's. The owner then has nothing to change.
    return (await ownerState()) === 'differs' ? found.image : undefined;
  }

  /** A rollback that took over while the owner was being told may have found nothing to undo yet. */
  async #undoIfRolledBack(call: Call): Promise<void> {
    const { record } = await this.connection.observe(call);
    const isUndone = record?.state === 'rolling-back' || record?.state === 'rolled-back';
    if (!isUndone || !this.recorder.isLaterRun(record.run)) return;
    this.#handover.fail('superseded');
    await this.#handover.undo().catch((error: unknown) => {
      const message = `this release's change may still stand: ${messageOf(error)}`;
      call.onEvent({ type: 'warning', code: 'ROLLBACK_FAILED', message });
    });
    throw new HashrollError('SUPERSEDED', 'a rollback has taken over');
  }

  async #awaitPrevious(call: Call): Promise<void> {
    const { next, previous } = this.recorder.record;
    const { owner, syncMs, isUntouched } = this.#handover;
    // The undo leaves such a workload as it is, so nothing there shows whether the sync has got past the change.
    const mayYetArrive = () => owner.syncsLater && !this.#hasSeenImage && !isUntouched();
    const watchMs = Math.min(IN_FLIGHT_MS, syncMs);
    const watchUntil = performance.now() + watchMs;
    if (mayYetArrive())
      call.onEvent({
        type: 'message',
        text: `watching for ${watchMs / 1000} s for a sync that is under way`,
      });

    let known: (string | undefined)[] | undefined;
    const { current, setup } = await this.#awaitSync(call, previous?.image, async (version) => {
      known ??= [version, next, ...this.atStart.current].map((one) => one?.id);
      if (this.#isPrevious(version)) return !mayYetArrive() || performance.now() >= watchUntil;
      if (!version || known.includes(version.id)) return false;
      throw deployedSince(version);
    });
    if (mayYetArrive()) {
      const message =
        'the change was undone before it reached the workload. A slow sync may still apply it, until that gets the undo';
      call.onEvent({ type: 'warning', code: 'UNDO_NOT_SEEN', message });
    }
    if (this.#hasSeenImage) this.undone = 'image';
    if (setup !== (this.#arrived ?? this.atStart).setup) this.undone = 'more';

    // The owner may now name by its digest what it had named by a tag.
    const [version] = current;
    if (previous && version && version.id !== previous.id)
      await this.recorder.amend({ previous: { ...previous, id: version.id } }, call);
  }

  #isPrevious(version: V | undefined): boolean {
    const { next, previous } = this.recorder.record;
    if (!previous) return version?.id !== next.id;
    if (this.#oldName) return version?.image === this.#oldName;
    return version?.id === previous.id || sameImage(version?.id, previous.image);
  }

  async #awaitSync(
    call: Call,
    image: string | undefined,
    isThere: (version: V | undefined) => Promise<boolean>,
  ): Promise<O> {
    const deadline = performance.now() + this.#handover.syncMs;
    for (;;) {
      // Only a look that begins after the deadline can show that it was missed.
      const isLast = performance.now() >= deadline;
      const observation = await this.connection.observe(call);
      call.onEvent({ type: 'fleet', instances: observation.instances });
      if (this.recorder.isLaterRun(observation.record?.run))
        throw new HashrollError('SUPERSEDED', 'another run of hashroll has taken over');
      const [version] = observation.current;
      this.#hasSeenImage ||= version?.id === this.recorder.record.next.id;
      if (await isThere(version)) return observation;
      if (isLast) throw this.#notSynced(image, observation);
      await sleep(this.pollIntervalMs / 2, undefined, { signal: call.signal });
    }
  }

  #notSynced(image: string | undefined, { current }: O): HashrollError {
    const { owner, syncMs, report } = this.#handover;
    const { applied, undone } = report();
    const change = undone ?? applied;
    const told = `${owner.name} ${image ? `has ${image}` : 'has dropped the image'}${change ? ` (${change})` : ''}`;
    const images = [...new Set(current.map((version) => version.image))];
    const found = images.length > 0 ? `has ${images.join(' and ')}` : 'does not exist';
    const path = "Check that the target's set names the value from which this workload takes its image.";
    return new HashrollError('NOT_SYNCED', `${told}, but after ${syncMs / 1000} s the workload ${found}`, {
      hint: owner.syncsLater
        ? `See whether the sync has stopped, or raise timeout if it is slow. ${path}`
        : path,
    });
  }
}

/** Not `instanceof`, since an adapter may have loaded another copy of this package. */
export function isOwned(rollout: Pick<Rollout, 'close'>): rollout is OwnedRollout {
  return 'joinHandover' in rollout;
}

export function onlyItsOwner({ name }: Target): HashrollError {
  return new HashrollError('REFUSED_PREFLIGHT', `only its owner can change ${name}`, {
    hint: 'Give the release a via.',
  });
}

function deployedSince({ id, image = id }: Version): HashrollError {
  return new HashrollError('SUPERSEDED', `someone else has deployed ${image}`);
}
