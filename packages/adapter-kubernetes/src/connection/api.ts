import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, request as plainRequest } from 'node:http';
import { type Agent, request as tlsRequest } from 'node:https';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { HashrollError, messageOf, withTimeout } from '@hashroll/errors';
import type { Variables } from '../options';
import type { Context } from './kubeconfig';
import type { Login } from './login';

export interface Request {
  readonly method?: 'POST' | 'PATCH' | 'DELETE';
  readonly query?: Readonly<Record<string, string>>;
  readonly body?: unknown;
  readonly signal: AbortSignal;
}

/** `status` is absent when no answer came. */
export class ApiError extends HashrollError {
  readonly status: number | undefined;
  /** From the Retry-After header. */
  readonly retryAfterMs: number;

  constructor(
    answer: IncomingMessage | undefined,
    message: string,
    options?: { hint?: string; cause?: unknown },
  ) {
    const status = answer?.statusCode;
    super(status === 401 || status === 403 ? 'KUBERNETES_LOGIN' : 'KUBERNETES_API', message, options);
    this.status = status;
    this.retryAfterMs = Number(answer?.headers['retry-after']) * 1000 || 0;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status ?? 0);
}

/** Whether validation, an admission rule or a size limit has turned a write down. */
export function isRejection(error: unknown): error is ApiError {
  return hasStatus(error, 400, 403, 413, 422);
}

const REQUEST_MS = 30_000;

/**
 * Sends plain JSON, using the client library only for the connection. Its typed calls drop unknown fields, so
 * a rollback through them would strip newer settings from the pod template.
 */
export class Api {
  readonly #context: Context;
  readonly #env: Variables;
  readonly #server: URL;
  #login: Login | undefined;
  #loggingIn: Promise<Login> | undefined;
  #skewMs = 0;

  constructor(context: Context, env: Variables) {
    const server = URL.parse(String(context.cluster.server));
    if (!server || !/^https?:$/.test(server.protocol)) {
      throw new HashrollError('INVALID_KUBECONFIG', "the kubeconfig's server is not an http(s) URL");
    }
    this.#context = context;
    this.#env = env;
    this.#server = server;
  }

  /** The cluster's time to within a second, for comparing with its timestamps. */
  now(): number {
    return Date.now() + this.#skewMs;
  }

  async json<T>(path: string, request: Request): Promise<T> {
    const body = await this.text(path, request);
    try {
      return JSON.parse(body);
    } catch {
      throw new ApiError(undefined, `${this.#server.origin} did not answer like a Kubernetes API server`);
    }
  }

  /** Page by page, since one answer with thousands of pods strains the API server. */
  async list<T>(path: string, { query, signal }: Request): Promise<T[]> {
    const all: T[] = [];
    let next = '';
    do {
      const page = await this.json<{ items: T[]; metadata?: { continue?: string } }>(path, {
        query: { ...query, limit: '500', continue: next },
        signal,
      });
      all.push(...page.items);
      next = page.metadata?.continue ?? '';
    } while (next);
    return all;
  }

  text(path: string, request: Request): Promise<string> {
    return this.#send(path, request, REQUEST_MS, text);
  }

  /** Passes on the answer as it comes, for as long as it lasts. */
  async stream(path: string, request: Request, onText: (text: string) => void): Promise<void> {
    await this.#send(path, request, Infinity, async (reply) => {
      if (reply.statusCode !== 200) return text(reply);
      for await (const chunk of reply.setEncoding('utf8')) onText(chunk);
      return '';
    });
  }

  /** Asks for another protocol with `headers`, and gives the connection once the server has switched to it. */
  async upgrade(path: string, request: Request, headers: Readonly<Record<string, string>>): Promise<Duplex> {
    const login = await this.#currentLogin(request.signal);
    const answer = await this.#withRequestTimeout(request.signal, REQUEST_MS, (signal) => {
      const sent = this.#open(path, { ...request, signal }, login, headers);
      return new Promise<Duplex | [IncomingMessage, string]>((resolve, reject) => {
        sent.on('error', reject);
        sent.on('response', (reply) => text(reply).then((body) => resolve([reply, body]), reject));
        sent.on('upgrade', (_, socket, head) => {
          // Whoever reads from it gets the error too.
          socket.on('error', () => {}).unshift(head);
          resolve(socket);
        });
        sent.end();
      });
    });
    if (Array.isArray(answer)) throw this.#responseError(login, ...answer);
    return answer;
  }

  async #send(
    path: string,
    request: Request,
    limitMs: number,
    read: (reply: IncomingMessage) => Promise<string>,
  ): Promise<string> {
    const login = await this.#currentLogin(request.signal);
    const type = request.method === 'PATCH' ? 'application/json-patch+json' : 'application/json';
    const payload = request.body === undefined ? '' : JSON.stringify(request.body);
    const headers = { 'content-type': type, 'content-length': `${Buffer.byteLength(payload)}` };
    const [response, answer] = await this.#withRequestTimeout(request.signal, limitMs, async (signal) => {
      const sent = this.#open(path, { ...request, signal }, login, headers);
      // An error after the headers also ends the body, where it is caught.
      sent.on('error', () => {});
      const [reply] = await once(sent.end(payload), 'response');
      if (reply.headers.date) this.#skewMs = Date.parse(reply.headers.date) - Date.now();
      return [reply as IncomingMessage, await read(reply)] as const;
    });

    const { statusCode: status = 0 } = response;
    if (status >= 200 && status < 300) return answer;
    throw this.#responseError(login, response, answer);
  }

  #open(path: string, { method, query, signal }: Request, login: Login, own: object): ClientRequest {
    const { origin, pathname, protocol } = this.#server;
    const url = `${origin}${pathname.replace(/\/$/, '')}${path}?${new URLSearchParams(query)}`;
    const headers = { ...login.request.headers, ...own };
    const send = protocol === 'http:' ? plainRequest : tlsRequest;
    return send(url, { ...login.request, method, headers, signal });
  }

  #withRequestTimeout<T>(
    signal: AbortSignal,
    limitMs: number,
    work: (limited: AbortSignal) => Promise<T>,
  ): Promise<T> {
    return withTimeout(signal, limitMs, work).catch((cause: NodeJS.ErrnoException) => {
      signal.throwIfAborted();
      const message = `can't reach the Kubernetes API at ${this.#server.origin}: ${messageOf(cause) || cause.code}`;
      throw new ApiError(undefined, message, { cause });
    });
  }

  #responseError(login: Login, response: IncomingMessage, answer: string): ApiError {
    const { origin } = this.#server;
    const status = response.statusCode;
    if (status !== 401) return new ApiError(response, reasonIn(answer) ?? `${origin} answered ${status}`);
    if (this.#login === login) this.#login = { ...login, expires: 0 };
    const hint = 'Its token or certificate may have expired.';
    return new ApiError(response, `${origin} did not accept the login`, { hint });
  }

  async #currentLogin(signal: AbortSignal): Promise<Login> {
    const old = this.#login;
    if (old && old.expires > Date.now()) return old;
    // The client library is slow to load, so other work, such as Helm's dry run, can begin before that.
    this.#loggingIn ??= import('./login')
      .then(({ logIn }) => logIn(this.#context, this.#env, signal))
      .finally(() => {
        this.#loggingIn = undefined;
      });
    this.#login = await this.#loggingIn;
    for (const idle of Object.values((old?.request.agent as Agent | undefined)?.freeSockets ?? {})) {
      for (const socket of idle ?? []) socket.destroy();
    }
    return this.#login;
  }
}

function reasonIn(answer: string): string | undefined {
  try {
    return JSON.parse(answer).message.slice(0, 1000);
  } catch {
    return undefined;
  }
}
