import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { canAnswer, type Sides } from '../../sides';
import { NO_ANSWER } from '../probe';
import type { InstanceClient, PathRequest } from './instance-client';
import { isSameInstance, SideClients } from './side-clients';
import { type OnCounts, type OpenSource, oneRequest, type Side } from './source';

/** The platform may stop an instance some time before we see that it has. */
const NOTICE_STOP_MS = 3000;
const LOOK_MS = 50;

/** Sends requests to both versions, and counts them in the order sent, so that a slow failure is not overtaken. */
export class PathProbe implements OpenSource {
  readonly opened: Promise<void> = Promise.resolve();
  readonly #sides: Sides;
  readonly #onCounts: OnCounts;
  readonly #closing = new AbortController();
  readonly #clients: Readonly<Record<Side, SideClients>>;
  /** For each instance, the number of the latest request that it has answered well. */
  readonly #latestSuccess = new WeakMap<InstanceClient, number>();
  readonly #causes = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #counting = Promise.resolve();
  #sent = 0;
  #counted = 0;
  #firstOfStep = 0;
  #oldHasRoute = false;

  constructor(request: PathRequest, rate: number, sides: Sides, onCounts: OnCounts) {
    const { signal } = this.#closing;
    // Every request listens to it.
    setMaxListeners(0, signal);
    this.#sides = sides;
    this.#onCounts = onCounts;
    this.#clients = {
      new: new SideClients('new', sides, request, signal),
      old: new SideClients('old', sides, request, signal),
    };
    this.#schedule(rate);
  }

  nextStep(): void {
    this.#firstOfStep = this.#sent;
  }

  underWay(): () => boolean {
    const sent = this.#sent;
    return () => this.#counted >= sent;
  }

  problem(): string | undefined {
    return this.#clients.new.problem;
  }

  causes(): string[] {
    return [...this.#causes];
  }

  hint(): string | undefined {
    return this.#sides.instances('new').some(canAnswer) ? undefined : 'no instance of it is ready';
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    this.#closing.abort();
    await Promise.all([this.#clients.new.close(), this.#clients.old.close(), this.#counting]);
  }

  /** At random moments and in a random order, so that no rhythm of the service favours one side. */
  #schedule(rate: number): void {
    this.#timer = setTimeout(
      () => {
        for (const side of Math.random() < 0.5 ? (['new', 'old'] as const) : (['old', 'new'] as const))
          this.#send(side);
        this.#schedule(rate);
      },
      (Math.random() * 2000) / rate,
    );
  }

  #send(side: Side): void {
    const client = this.#clients[side].next();
    if (!client) return;
    const number = this.#sent++;
    const outcome = this.#outcome(side, client, number).catch(() => undefined);
    this.#counting = this.#counting.then(async () => {
      const counted = await outcome;
      if (counted) {
        const { failure } = counted;
        if (failure !== undefined && side === 'new') this.#causes.add(failure);
        const counts = oneRequest(side, failure !== undefined);
        this.#onCounts(counts, number < this.#firstOfStep, client.instance.name);
      }
      this.#counted++;
    });
  }

  /** Gives the cause of any failure, or undefined if the request must not be counted. */
  async #outcome(
    side: Side,
    client: InstanceClient,
    number: number,
  ): Promise<{ failure?: string } | undefined> {
    const { signal } = this.#closing;
    const failure = await client.send(signal);
    signal.throwIfAborted();
    if (!failure) {
      this.#oldHasRoute ||= side === 'old';
      this.#latestSuccess.set(client, Math.max(number, this.#latestSuccess.get(client) ?? 0));
      return {};
    }
    const { status, cause } = failure;
    // Until the old version has answered this path well, ignore its statuses below 500. The route may be new,
    // and its 404s would count as a failing old version. After that, a status such as 429 counts on both
    // sides.
    if (side === 'old' && !this.#oldHasRoute && status !== undefined && status < 500) return undefined;
    if (status !== undefined && status !== 503) return { failure: cause };

    const isBroken = status === undefined && cause !== NO_ANSWER;
    if (isBroken) this.#clients[side].reopenSoon(client);
    // Our requests bypass the load balancer, so they also hit instances that are shutting down. Wait to see
    // if this one is.
    const deadline = performance.now() + NOTICE_STOP_MS;
    const firstSentAfter = this.#sent;
    for (;;) {
      const now = this.#sides.instances(side).find((one) => isSameInstance(one, client.instance));
      if (!now || !(canAnswer(now) || now.state === 'failing')) return undefined;
      // A later success shows that it was not shutting down, so the failure counts. That doesn't hold for a
      // broken connection, since a stopping instance may still answer on its other ones.
      const hasRecovered = !isBroken && (this.#latestSuccess.get(client) ?? -1) >= firstSentAfter;
      if (hasRecovered || performance.now() >= deadline) return { failure: cause };
      await sleep(LOOK_MS, undefined, { signal });
    }
  }
}
