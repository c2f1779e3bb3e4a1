import { HashrollError, isHashrollError } from '@hashroll/errors';
import type { Call, Notice } from '../call';
import type { Connection, Driver, Intent } from '../driver';
import { sameImage } from '../image';
import type { Observation } from '../observation';
import { assess, rolloutToUndo } from '../record/assess';
import { observeUnleased } from '../record/lease';
import { type DeployRecord, isRepair, openHandover, type Version } from '../record/record';
import { Recorder } from '../record/recorder';
import { newRunId, releaseOfRun } from '../release-id';
import type { Preflight, Rollout, Target } from '../target';
import { OwnedRollout } from '../via/owned-rollout';
import { DriverRollout } from './driver-rollout';
import { statusOf } from './status';

/** Makes a `Target` of a driver, by adding the rules for records, leases and rollbacks that all platforms share. */
export function driverTarget<V extends Version, O extends Observation<V>>(driver: Driver<V, O>): Target {
  const { name, capabilities } = driver;

  async function read<T>(intent: Intent, call: Call, use: (connection: Connection<V, O>) => Promise<T>) {
    const connection = await driver.connect(intent, call);
    try {
      return await use(connection);
    } finally {
      await connection.close();
    }
  }

  async function preflight(connection: Connection<V, O>, image: string, call: Call): Promise<Preflight> {
    const obstacle = await connection.obstacle?.(call);
    if (obstacle) return refused(obstacle);
    const observation = await observeUnleased(connection, capabilities, call);
    const assessment = assess(observation.record, observation, image);
    const findings = await connection.preflight({ image, observation, assessment }, call);

    const previous = assessment.previous?.image;
    const notices = [...(observation.idle ? [observation.idle] : []), ...findings.notices];
    if (assessment.takesOver && capabilities.changes) {
      const kept = previous ? `, whose way back to ${previous} is kept` : '';
      notices.push({
        severity: 'warning',
        code: 'TAKING_OVER',
        message: `taking over an unfinished rollout${kept}`,
      });
    }
    // What another tool rolls out has no record of ours, so it is followed and judged every time.
    const state = capabilities.changes ? assessment.state : 'differs';
    const owned = capabilities.isOwned && {
      isAbsent: observation.current.length === 0,
      isSet: assessment.isSet,
      isMidRollout: observation.current.some(({ id }) => id !== assessment.previous?.id),
      open: assessment.record && openHandover(assessment.record, image),
    };
    return {
      ...findings,
      notices,
      previous,
      state,
      ...(observation.idle && { idle: true }),
      ...(owned && { owned }),
    };
  }

  /** Connects, and writes the record that `plan` gives. Nothing that serves traffic changes. */
  async function start(
    intent: Intent & { run: string },
    call: Call,
    plan: (connection: Connection<V, O>) => Promise<{ record: DeployRecord<V>; observation: O }>,
  ): Promise<Rollout> {
    const connection = await driver.connect(intent, call);
    try {
      const { record, observation } = await plan(connection);
      call.signal.throwIfAborted();
      const first = { run: intent.run, ...record };
      const recorder = new Recorder(connection, capabilities, first, observation.record?.run);
      await (intent.purpose === 'rollback' ? recorder.tryWrite(first, call) : recorder.write(first, call));
      return new (capabilities.isOwned ? OwnedRollout : DriverRollout)<V, O>(
        driver,
        connection,
        recorder,
        observation,
      );
    } catch (error) {
      await connection.close();
      if (!isHashrollError(error, 'SUPERSEDED')) throw error;
      throw new HashrollError('REFUSED_LOCKED', `${name}: ${error.message}`, { cause: error });
    }
  }

  return {
    name,
    ...(capabilities.isOwned && { isOwned: true }),
    ...(!capabilities.changes && { isWatched: true }),
    tasks: driver.tasks,
    access: driver.access,
    status: (call) =>
      read({ purpose: 'status' }, call, async (connection) => statusOf(await connection.observe(call))),

    preflight: (image, call, request = { strategy: undefined, smoke: false }) =>
      read({ purpose: 'preflight', image, request }, call, (connection) =>
        preflight(connection, image, call),
      ).catch(refusedBy),

    begin: (image, call, { release, untried } = {}, strategy = undefined) =>
      start({ purpose: 'deploy', image, run: newRunId(release), strategy }, call, async (connection) => {
        const observation = await observeUnleased(connection, capabilities, call);
        const assessment = assess(observation.record, observation, image);
        const next = await connection.createVersion({ image, observation, assessment }, call);
        const { previous, earlier } = assessment;
        const record = { state: 'unfinished', phase: 'rolling', next, previous, earlier, untried } as const;
        if (!capabilities.isOwned) return { observation, record };
        const last = assessment.record;
        // If the image doesn't change, the record keeps the id of the release that rolled it out. That is the
        // release which a rollback should undo.
        const kept = isRepair(record) &&
          last?.next.id === next.id && { run: newRunId(releaseOfRun(last.run)) };
        return { observation, record: { ...record, handover: last && openHandover(last, image), ...kept } };
      }),

    // It doesn't wait for a lease: whoever asks for a rollback wants to end the deploy that holds it.
    reopen: (call, to, marks) =>
      start({ purpose: 'rollback', run: newRunId(marks?.release) }, call, async (connection) => {
        const obstacle = capabilities.changes ? await connection.obstacle?.(call) : ONLY_WATCHED;
        if (obstacle)
          throw new HashrollError('REFUSED_PREFLIGHT', `${name}: ${obstacle.message}`, {
            hint: obstacle.hint,
          });
        const observation = await connection.observe(call);
        const { next, previous, earlier, handover } = rolloutToUndo(observation.record, observation) ?? {};
        if (!next || !previous)
          throw new HashrollError('REFUSED_NO_WAY_BACK', `${name} has no rollout of hashroll's to undo`);
        // A deploy may have rolled itself back since the caller read the status. Going on would go back one
        // version too far.
        if (to !== undefined && !sameImage(to, previous.image)) {
          const message = `${name} has just changed, and a rollback would now go to ${previous.image}, not ${to}`;
          throw new HashrollError('REFUSED_PREFLIGHT', message, {
            hint: 'See what runs: hashroll status --env ENV',
          });
        }
        const kept = capabilities.isOwned && { earlier, handover };
        return { observation, record: { state: 'rolling-back', next, previous, ...kept } };
      }),
  };
}

const ONLY_WATCHED: Notice = { severity: 'error', code: 'WATCH_ONLY', message: 'it is only being watched' };

function refused(notice: Notice): Preflight {
  return { previous: undefined, state: 'differs', plan: undefined, notices: [notice] };
}

function refusedBy(error: unknown): Preflight {
  if (!isHashrollError(error) || !error.code.startsWith('REFUSED_')) throw error;
  const code = error.code.replace(/^REFUSED_(?!LOCKED$)/, '');
  return refused({ severity: 'error', code, message: error.message, hint: error.hint });
}
