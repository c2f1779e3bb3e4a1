import { once } from 'node:events';
import { messageOf } from '@hashroll/errors';
import type { Tunnel } from '../access';
import type { Sides } from '../sides';
import type { Endpoint } from './gate-client';
import type { HttpDecision } from './http-decision';
import { ReorderBuffer } from './http-reorder-buffer';
import { type Destination, NO_ANSWER, Probe, type ProbeOptions, type Sample } from './probe';

/** For each version. More would add little, as they all run one image, and each may need a tunnel. */
const MAX_INSTANCES = 4;

/** For one hold, sends the gate's request past the balancer, to the instances of each version. */
export class DirectProbes {
  /** For the new version's answers. */
  readonly outcomes: ReorderBuffer;
  readonly #decision: HttpDecision;
  readonly #options: ProbeOptions;
  readonly #onChange: () => void;
  readonly #closing = new AbortController();
  readonly #probes: { new?: Probe; old?: Probe } = {};
  readonly #tunnels: Tunnel[] = [];
  readonly #opening: Promise<unknown>;
  #closed: Promise<void> | undefined;

  constructor(sides: Sides | undefined, decision: HttpDecision, options: ProbeOptions, onChange: () => void) {
    this.#decision = decision;
    this.#options = options;
    this.#onChange = onChange;
    this.outcomes = new ReorderBuffer(decision.newSide);
    this.#opening = Promise.all([
      this.#open(sides, 'new').catch((error: unknown) => this.#giveUp(messageOf(error))),
      // The old version is probed only to attribute the load balancer's failures, so an error here is
      // ignored.
      decision.oldFails || this.#open(sides, 'old').catch(() => {}),
    ]);
  }

  /** To the new version. */
  get sent(): number {
    return this.#probes.new?.traffic.sent ?? 0;
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    this.#closing.abort();
    for (const probe of Object.values(this.#probes)) probe.abandon();
    await this.#opening;
    await Promise.allSettled(this.#tunnels.map((tunnel) => tunnel.close()));
  }

  async #open(sides: Sides | undefined, side: 'new' | 'old'): Promise<void> {
    const access = sides?.access;
    if (!access) throw new Error('the platform has no way to single instances');
    const instances = sides.instances(side).filter(({ state }) => state === 'serving');
    if (instances.length === 0) throw new Error(`no ${side} instance is known to serve`);

    const tooLate = new AbortController();
    const timer = setTimeout(() => tooLate.abort(new Error(NO_ANSWER)), this.#options.timeoutMs);
    const signal = AbortSignal.any([this.#closing.signal, tooLate.signal]);
    const reaching = instances.slice(0, MAX_INSTANCES).map(async (instance) => {
      const tunnel = await access.reach(instance, { signal, onEvent: () => {} });
      if (signal.aborted) await tunnel.close();
      signal.throwIfAborted();
      this.#tunnels.push(tunnel);
      return directEndpoint(this.#options.endpoint, tunnel);
    });
    const givenUp = once(signal, 'abort').then(() => Promise.reject(signal.reason));
    const endpoints = await Promise.race([Promise.all(reaching), givenUp])
      .catch((error: unknown) => {
        throw new Error(`a ${side} instance can't be reached: ${messageOf(error)}`);
      })
      .finally(() => clearTimeout(timer));
    if (signal.aborted) return;

    // No balancer picks by connection here, and a new connection through a tunnel is costly.
    const probe = new Probe({ ...this.#options, keepAlive: true }, endpoints);
    this.#probes[side] = probe.on('sample', (sample) => this.#add(side, sample));
  }

  /**
   * Only a 5xx or a timeout counts as a failure. A 404, a redirect or a reset may come from bypassing the
   * balancer.
   */
  #add(side: 'new' | 'old', { number, failure, status = 0, hasConnected }: Sample): void {
    if (failure === undefined) this.#decision.noteDirectAnswer('success');
    else if (status >= 500) this.#decision.noteDirectAnswer('server error');
    else if (failure !== NO_ANSWER || !hasConnected) {
      if (side === 'new') this.#giveUp(`a request straight to a new instance got ${failure}`);
      return;
    }
    if (side === 'new') this.outcomes.add(number, failure);
    else this.#decision.oldSide.addAnswered(failure);
    this.#onChange();
  }

  #giveUp(reason: string): void {
    if (this.#closing.signal.aborted) return;
    this.#decision.giveUpDirect(reason);
    void this.close();
    this.#onChange();
  }
}

/** The request as a balancer that ends TLS would pass it on. */
function directEndpoint({ url, headers }: Endpoint, tunnel: Tunnel): Destination {
  const direct = Object.assign(new URL(`http://${tunnel.address}`), {
    username: url.username,
    password: url.password,
    pathname: url.pathname,
    search: url.search,
  });
  const forwarded = { host: url.host, 'x-forwarded-proto': url.protocol.slice(0, -1) };
  return {
    url: direct,
    headers: { ...forwarded, ...headers },
    proxy: undefined,
    isBusy: () => tunnel.isBusy?.() ?? false,
  };
}
