import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import * as sdk from '@aws-sdk/client-ecs';
import type { Call } from '@hashroll/deploy';
import { isHashrollError, messageOf, withTimeout } from '@hashroll/errors';
import { awsError, classifyError } from './aws-error';
import { clientConfigOf } from './client-config';
import type { EcsTargetOptions } from './options';

/** The name of an API action, such as `DescribeServices`, gives the types of its request and its answer. */
type Action = {
  [K in keyof typeof sdk]: K extends `${infer Name}Command` ? Exclude<Name, '$'> : never;
}[keyof typeof sdk];
type CommandOf<A extends Action> = InstanceType<(typeof sdk)[`${A}Command`]>;
type Input<A extends Action> = CommandOf<A>['input'];
type Output<A extends Action> = Awaited<ReturnType<ReturnType<CommandOf<A>['resolveMiddleware']>>>['output'];
type ListAction = 'ListContainerInstances' | 'ListServiceDeployments' | 'ListTasks';

const REQUEST_MS = 60_000;
/** A write that is cut off may still land after the rollback, so after an abort it has this long to finish. */
const WRITE_GRACE_MS = 5000;
const CREDENTIAL_RETRIES = 3;

/** The ECS API for one target. It backs off when throttled, and its errors name the failed call. */
export class Aws {
  readonly options: EcsTargetOptions;
  readonly pollIntervalMs: number;
  readonly #warned = new Set<string>();
  readonly #denied = new Set<string>();
  #client: sdk.ECSClient | undefined;

  constructor(options: EcsTargetOptions) {
    this.options = options;
    this.pollIntervalMs = options.pollIntervalMs ?? 3000;
  }

  async send<A extends Action>(action: A, input: Input<A>, call: Call): Promise<Output<A>> {
    let refusals = 0;
    for (let attempt = 0; ; attempt++) {
      call.signal.throwIfAborted();
      try {
        // biome-ignore lint/performance/noDynamicNamespaceImportAccess: on Node the SDK is one CommonJS file
        const Command = sdk[`${action}Command`] as new (input: never) => unknown;
        const graceMs = /^(Describe|List)/.test(action) ? 0 : WRITE_GRACE_MS;
        const send = (abortSignal: AbortSignal) =>
          this.#open().send(new Command(input as never) as never, { abortSignal });
        return (await request(call.signal, send, graceMs)) as Output<A>;
      } catch (error) {
        call.signal.throwIfAborted();
        const kind = classifyError(error);
        // A new client reads the credentials afresh, in case something has renewed them.
        if (kind === 'credentials' && refusals++ < CREDENTIAL_RETRIES) this.#client = undefined;
        else if (kind === 'throttled') this.warn(call, 'THROTTLED', 'AWS is throttling calls; slowing down.');
        else throw awsError(`ecs:${action}`, error);
        const backOff = 2 ** Math.min(attempt, 3) * (0.5 + Math.random());
        await this.pause(call, kind === 'throttled' ? backOff : 0.3);
      }
    }
  }

  async pages<A extends ListAction>(action: A, input: Input<A>, call: Call): Promise<Output<A>[]> {
    const page = await this.send(action, input, call);
    const { nextToken } = page;
    return nextToken ? [page, ...(await this.pages(action, { ...input, nextToken }, call))] : [page];
  }

  /**
   * Returns undefined if a permission for `work` is missing, and warns once of the `consequence`. Other
   * errors are thrown.
   */
  async optional<T>(consequence: string, call: Call, work: () => Promise<T>): Promise<T | undefined> {
    if (this.#denied.has(consequence)) return undefined;
    try {
      return await work();
    } catch (error) {
      if (!isHashrollError(error, 'ECS_DENIED')) throw error;
      this.#denied.add(consequence);
      this.warn(call, 'MISSING_RIGHT', `${consequence}, as ${messageOf(error)}`);
      return undefined;
    }
  }

  /** Says each thing once. */
  warn({ onEvent }: Call, code: string, message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    onEvent({ type: 'warning', code, message });
  }

  async pause({ signal }: Call, polls = 1): Promise<void> {
    await sleep(this.pollIntervalMs * polls, undefined, { signal });
  }

  #open(): Pick<sdk.ECSClient, 'send'> {
    if (this.options.client) return this.options.client;
    this.#client ??= new sdk.ECSClient({
      ...clientConfigOf(this.options, 'ECS'),
      ignoreCache: true,
    } as sdk.ECSClientConfig);
    return this.#client;
  }
}

/** One call of the SDK under a time limit. It ends `graceMs` after an abort at the latest. */
export async function request<T>(
  signal: AbortSignal,
  send: (signal: AbortSignal) => Promise<T>,
  graceMs = 0,
): Promise<T> {
  const cutOff = new AbortController();
  const abort = () => cutOff.abort(signal.reason);
  const onAbort = () => (graceMs > 0 ? setTimeout(abort, graceMs).unref() : abort());
  signal.throwIfAborted();
  signal.addEventListener('abort', onAbort);
  // The SDK ignores its signal while it fetches credentials, hence the race.
  return withTimeout(cutOff.signal, REQUEST_MS, (limit) =>
    Promise.race([once(limit, 'abort').then(() => Promise.reject(limit.reason)), send(limit)]),
  ).finally(() => signal.removeEventListener('abort', onAbort));
}
