import { messageOf } from '@hashroll/errors';
import type { Instance } from '../../call';
import { canAnswer, type Sides } from '../../sides';
import { InstanceClient, type PathRequest } from './instance-client';
import type { Side } from './source';

/** Limited, because each instance may need a tunnel of its own. */
const MAX_INSTANCES = 10;
const REOPEN_MS = 1000;

interface Slot {
  readonly instance: Instance;
  client?: InstanceClient;
  /** Set once it has failed: the time from which to try again. */
  reopenAt?: number;
}

export function isSameInstance(a: Instance, b: Instance): boolean {
  return a.name === b.name && a.image === b.image && a.address === b.address;
}

/** Keeps a client for the ready instances of one version, as they come and go. */
export class SideClients {
  readonly #side: Side;
  readonly #sides: Sides;
  readonly #request: PathRequest;
  readonly #signal: AbortSignal;
  readonly #work = new Set<Promise<unknown>>();
  #slots: Slot[] = [];
  #turn = 0;
  #problem: string | undefined;

  constructor(side: Side, sides: Sides, request: PathRequest, signal: AbortSignal) {
    this.#side = side;
    this.#sides = sides;
    this.#request = request;
    this.#signal = signal;
  }

  /** Why none of the instances can be reached, if that is so. */
  get problem(): string | undefined {
    return this.#slots.length > 0 && !this.#slots.some(({ client }) => client) ? this.#problem : undefined;
  }

  /** The client whose turn it is, if any is open and can take a request. */
  next(): InstanceClient | undefined {
    this.#follow();
    const clients = this.#slots.flatMap(({ client }) => (client && !client.isBusy ? client : []));
    return clients[this.#turn++ % clients.length];
  }

  /** It may be the tunnel that has broken, and not the instance. */
  reopenSoon(client: InstanceClient): void {
    const slot = this.#slots.find((one) => one.client === client);
    if (slot) slot.reopenAt ??= performance.now() + REOPEN_MS;
  }

  async close(): Promise<void> {
    this.#keep(() => false);
    await Promise.all(this.#work);
  }

  #follow(): void {
    const ready = this.#sides.instances(this.#side).filter(canAnswer);
    const now = performance.now();
    this.#keep(
      ({ instance, reopenAt = Number.POSITIVE_INFINITY }) =>
        now < reopenAt && ready.some((one) => isSameInstance(one, instance)),
    );
    for (const instance of ready) {
      if (this.#slots.length >= MAX_INSTANCES) return;
      if (this.#slots.some((slot) => isSameInstance(slot.instance, instance))) continue;
      const slot = { instance };
      this.#slots.push(slot);
      this.#track(this.#open(slot));
    }
  }

  #keep(isKept: (slot: Slot) => boolean): void {
    for (const slot of this.#slots) if (slot.client && !isKept(slot)) this.#track(slot.client.close());
    this.#slots = this.#slots.filter(isKept);
  }

  async #open(slot: Slot): Promise<void> {
    try {
      const { access } = this.#sides;
      if (!access) throw new Error('this platform has no way to single instances');
      slot.client = await InstanceClient.open(access, slot.instance, this.#request, this.#signal);
      this.#problem = undefined;
      if (!this.#slots.includes(slot)) await slot.client.close();
    } catch (error) {
      this.#problem = `there is no way to ${slot.instance.name}: ${messageOf(error)}`;
      slot.reopenAt = performance.now() + REOPEN_MS;
    }
  }

  #track(work: Promise<unknown>): void {
    const tracked = work.finally(() => this.#work.delete(tracked));
    this.#work.add(tracked);
  }
}
