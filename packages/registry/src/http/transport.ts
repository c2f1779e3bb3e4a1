import { setMaxListeners } from 'node:events';
import { HashrollError, isHashrollError } from '@hashroll/errors';
import { memo } from '../memo';
import { DOCKER_HUB, isLoopback } from '../reference';
import { Connections, type Trust } from './connections';
import { checkDestination } from './destination';
import { exchange } from './exchange';
import { badResponse, throwIfOutage } from './failure';
import type { Reply, Request } from './message';
import type { Env } from './proxy';

export interface TransportOptions {
  /** Where HTTPS_PROXY, HTTP_PROXY and NO_PROXY are read. Loopback is never proxied. */
  readonly env?: Env | undefined;
  /** How long a request may go without progress. Default: 30,000. */
  readonly timeoutMs?: number | undefined;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 10;

/** HTTP for one registry, its token service and its storage. It keeps no cookies: Harbor's break writes. */
export class Transport {
  readonly #host: string;
  readonly #trust: Trust;
  readonly #timeoutMs: number;
  readonly #connections: Connections;
  readonly #closed = new AbortController();
  readonly #origin = new Map<string, Promise<URL>>();

  constructor(host: string, trust: Trust, { env = {}, timeoutMs = 30_000 }: TransportOptions) {
    this.#host = host === DOCKER_HUB ? 'registry-1.docker.io' : host;
    this.#trust = trust;
    this.#timeoutMs = timeoutMs;
    this.#connections = new Connections(host, trust, env);
    setMaxListeners(0, this.#closed.signal);
  }

  origin(): Promise<URL> {
    return memo(this.#origin, this.#host, () => this.#findOrigin());
  }

  /** One attempt, following redirects. Statuses that mean an outage are thrown. */
  async send(first: Request): Promise<Reply> {
    const { what, method = 'GET', body } = first;
    const isBlob = !body && /\/blobs\/\w+:\w+$/.test(first.url.pathname);
    let request = first;
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const reply = await this.#exchange(request);
      throwIfOutage(reply);
      const { location } = reply.headers;
      // A write is repeated only where the status promises that it keeps its method, and if it can be.
      const repeatable =
        ['GET', 'HEAD'].includes(method) || (reply.status >= 307 && !(body && 'chunks' in body));
      if (!REDIRECTS.has(reply.status) || !location || !repeatable) return reply;

      const url = checkDestination(location, request.url, what, isBlob);
      const foreign = url.origin !== first.url.origin;
      // The form that renews an identity token is itself a login.
      if (foreign && method === 'POST' && body) return reply;
      request = { ...request, url, authorization: foreign ? undefined : request.authorization };
    }
    throw badResponse(what, `it was redirected more than ${MAX_REDIRECTS} times`);
  }

  close(): Promise<void> {
    this.#closed.abort(new HashrollError('REGISTRY_UNAVAILABLE', `the client for ${this.#host} is closed`));
    return this.#connections.close();
  }

  async #exchange(request: Request): Promise<Reply> {
    const pool = await this.#connections.to(request);
    return exchange(request, { pool, timeoutMs: this.#timeoutMs, closed: this.#closed.signal });
  }

  async #findOrigin(): Promise<URL> {
    const [secure, plain] = [new URL(`https://${this.#host}`), new URL(`http://${this.#host}`)];
    const { insecure, ca, clientCert } = this.#trust;
    if (clientCert) return secure;
    if (!insecure) return isLoopback(this.#host) && !ca ? plain : secure;
    const ping = (origin: URL) =>
      this.#exchange({ what: `reach ${this.#host}`, url: new URL('/v2/', origin) });
    try {
      await ping(secure);
      return secure;
    } catch (error) {
      if (isHashrollError(error, 'REGISTRY_TLS')) return plain;
      // A TLS port that was down for a moment must not be taken for plain HTTP from then on.
      if ((await ping(plain)).status === 400) throw error;
      return plain;
    }
  }
}
