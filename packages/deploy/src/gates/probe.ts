import { EventEmitter } from 'node:events';
import { finished } from 'node:stream/promises';
import { isHashrollError, withTimeout } from '@hashroll/errors';
import type { Traffic } from './gate';
import { type Endpoint, GateClient, NotConnected, type SendOptions } from './gate-client';

export interface ProbeOptions {
  readonly endpoint: Endpoint;
  readonly status: readonly number[] | undefined;
  readonly rate: number;
  readonly timeoutMs: number;
  readonly keepAlive: boolean;
}

export interface Destination extends Endpoint {
  /** It is passed over while this holds. */
  readonly isBusy?: () => boolean;
}

export interface Sample {
  /** Requests are numbered from 0 as they are sent. */
  readonly number: number;
  readonly failure: string | undefined;
  /** Of an answer that counts as a failure. */
  readonly status?: number | undefined;
  readonly hasConnected: boolean;
}

/** The cause of a request that hung. */
export const NO_ANSWER = 'no answer in time';

/** Sends requests at an average rate, whether or not earlier ones have been answered. */
export class Probe extends EventEmitter<{ sample: [Sample] }> {
  readonly #options: ProbeOptions;
  readonly #clients: ReadonlyMap<GateClient, Destination>;
  #timer: NodeJS.Timeout | undefined;
  /** The requests under way, and when each was sent. */
  readonly #pending = new Map<Promise<void>, number>();
  readonly #traffic = { sent: 0, idleCloses: 0 };

  /** Several `endpoints` are asked in turn. */
  constructor(options: ProbeOptions, endpoints: readonly Destination[] = [options.endpoint]) {
    super();
    this.#options = options;
    this.#clients = new Map(endpoints.map((endpoint) => [new GateClient(endpoint), endpoint]));
    this.#schedule();
  }

  get traffic(): Omit<Traffic, 'lost'> {
    return { ...this.#traffic };
  }

  /** How many requests have had no answer for longer than that. */
  waitingLongerThan(ms: number): number {
    return [...this.#pending.values()].filter((sentAt) => performance.now() - sentAt > ms).length;
  }

  /** Waits for the requests under way, so that each one sent is counted as answered or lost. */
  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    await Promise.all(this.#pending.keys());
    this.abandon();
  }

  /** Cuts the requests under way, and reports none of them. */
  abandon(): void {
    clearTimeout(this.#timer);
    this.removeAllListeners('sample');
    for (const client of this.#clients.keys()) client.close();
  }

  /** At random moments: a fixed beat can fall in step with other traffic under round robin, and miss the canary. */
  #schedule(): void {
    this.#timer = setTimeout(
      () => {
        this.#sendNext();
        this.#schedule();
      },
      (Math.random() * 2000) / this.#options.rate,
    );
  }

  #sendNext(): void {
    const free = [...this.#clients].flatMap(([client, { isBusy }]) => (isBusy?.() ? [] : client));
    const client = free[this.#traffic.sent % free.length];
    if (!client) return;
    const request = this.#send(client, this.#traffic.sent++).finally(() => this.#pending.delete(request));
    this.#pending.set(request, performance.now());
  }

  async #send(client: GateClient, number: number): Promise<void> {
    const { status, timeoutMs } = this.#options;
    const keepAlive = this.#options.keepAlive ? { onIdleClose: () => this.#traffic.idleCloses++ } : undefined;
    const failure = await sendProbe(client, { status, timeoutMs, keepAlive });
    const hasConnected = !(failure?.error instanceof NotConnected);
    this.emit('sample', { number, failure: failure?.cause, status: failure?.status, hasConnected });
  }
}

export interface ProbeFailure {
  /** Such as "HTTP 502" or "ECONNREFUSED". */
  readonly cause: string;
  readonly status?: number;
  readonly error?: unknown;
}

/** Sends one request and reads all of its answer. */
export function sendProbe(
  client: GateClient,
  {
    status,
    timeoutMs,
    keepAlive,
    signal,
  }: Pick<ProbeOptions, 'status' | 'timeoutMs'> & Partial<Pick<SendOptions, 'keepAlive' | 'signal'>>,
): Promise<ProbeFailure | undefined> {
  return withTimeout(signal, timeoutMs, async (limit) => {
    try {
      const response = await client.send({ signal: limit, keepAlive });
      await finished(response.resume());
      const code = response.statusCode ?? 0;
      // A redirect is no pass by default: a proxy can answer it without asking any instance.
      const passed = status ? status.includes(code) : code >= 200 && code <= 299;
      return passed ? undefined : { cause: `HTTP ${code}`, status: code };
    } catch (error) {
      const cause = isHashrollError(limit.reason, 'TIMEOUT')
        ? NO_ANSWER
        : (error as NodeJS.ErrnoException).code;
      return { cause: cause ?? 'a broken connection', error };
    }
  });
}
