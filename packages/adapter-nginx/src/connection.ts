import type { Call, Connection, Intent } from '@hashroll/deploy';
import type { Resolver } from './access/resolver';
import { type Clients, openClients } from './clients';
import { Fleet } from './fleet/fleet';
import { observeFleet, observeStatus } from './fleet/observe';
import { preflight } from './preflight';
import { applyStep, watchRollout } from './rollout/apply-step';
import { diagnose } from './rollout/diagnose';
import { FleetRollout } from './rollout/fleet-rollout';
import { halt } from './rollout/halt';
import type { Settings } from './settings';
import { recordOf, versionOf } from './state/journal';
import { Lock, peekLock } from './state/lock';

export async function connect(
  settings: Settings,
  resolver: Resolver,
  intent: Intent,
  call: Call,
): Promise<Connection> {
  // A release's services may share one signal, and Node warns of more than ten listeners on it.
  const signal = AbortSignal.any([call.signal]);
  const clients = await openClients(settings, resolver);
  const lock = new Lock(clients.files, settings.holder, 'run' in intent ? intent.run : '');
  const close = async () => {
    signal.removeEventListener('abort', close);
    await lock.release();
    await clients.hosts.close();
  };
  try {
    // Where nothing is being changed, an abort may simply end the shells.
    if ('run' in intent) await lock.acquire();
    else signal.addEventListener('abort', close);
    signal.throwIfAborted();
    // Stop at the lock: during someone else's rollout, any other finding would be misleading.
    const locked = intent.purpose === 'preflight' && (await peekLock(clients.files));
    if (locked) throw locked;
    return { ...(await readFleet(clients, lock, intent)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function readFleet(clients: Clients, lock: Lock, intent: Intent): Promise<Omit<Connection, 'close'>> {
  const journal = await clients.files.readJournal();
  const stored = journal && recordOf(journal);
  const fleet = await Fleet.read(clients, journal);
  /** It is there from the first write of the record. */
  let started: FleetRollout | undefined;
  /** A broken connection loses the lock, so each call of a rollout begins by making sure of it. */
  const rollout = async () => {
    if (!started) throw new Error('the rollout has not been recorded yet');
    await started.keepLock();
    return started;
  };

  return {
    async observe(call) {
      if (started) return watchRollout(await rollout(), call);
      await fleet.refresh({ images: true, signal: call.signal });
      fleet.adoptNewMembers(journal);
      if (intent.purpose === 'status') return observeStatus(fleet, stored);
      return observeFleet(fleet, stored, 'image' in intent ? intent.image : undefined);
    },
    preflight: (proposal) =>
      preflight(
        fleet,
        proposal,
        'request' in intent ? intent.request.strategy : undefined,
        journal?.batchSeconds,
      ),
    async createVersion({ image, assessment }) {
      fleet.expectKnown();
      if (assessment.record && assessment.takesOver) fleet.inheritRollbackImages(assessment.record);
      else fleet.recordRollbackImages();
      return versionOf(image);
    },
    async writeRecord(record) {
      started ??= new FleetRollout(
        fleet,
        lock,
        record,
        journal?.batchSeconds,
        'strategy' in intent ? intent.strategy : undefined,
      );
      await (await rollout()).save(record);
    },
    apply: async (step, _, call) => applyStep(await rollout(), step, call),
    diagnose: ({ signal }) => diagnose(fleet, started?.image, signal),
    halt: async (call) => halt(await rollout(), call),
  };
}
