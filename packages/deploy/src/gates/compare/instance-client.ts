import type { InstanceAccess, Tunnel } from '../../access';
import type { Instance } from '../../call';
import { type Endpoint, GateClient } from '../gate-client';
import { type ProbeFailure, sendProbe } from '../probe';

export interface PathRequest {
  readonly endpointAt: (address: string) => Endpoint;
  readonly status: readonly number[] | undefined;
  readonly timeoutMs: number;
}

/** Sends requests to one instance, past the balancer. */
export class InstanceClient {
  readonly instance: Instance;
  readonly #request: PathRequest;
  readonly #tunnel: Tunnel;
  readonly #client: GateClient;
  readonly #pending = new Set<Promise<unknown>>();

  private constructor(instance: Instance, request: PathRequest, tunnel: Tunnel) {
    this.instance = instance;
    this.#request = request;
    this.#tunnel = tunnel;
    this.#client = new GateClient(request.endpointAt(tunnel.address));
  }

  static async open(
    access: InstanceAccess,
    instance: Instance,
    request: PathRequest,
    signal: AbortSignal,
  ): Promise<InstanceClient> {
    return new InstanceClient(instance, request, await access.reach(instance, { signal, onEvent() {} }));
  }

  get isBusy(): boolean {
    return this.#tunnel.isBusy?.() ?? false;
  }

  send(signal: AbortSignal): Promise<ProbeFailure | undefined> {
    const { status, timeoutMs } = this.#request;
    // A new connection through a tunnel can take longer than the request.
    const keepAlive = { onIdleClose() {} };
    const answer = sendProbe(this.#client, { status, timeoutMs, keepAlive, signal });
    const pending = answer.finally(() => this.#pending.delete(pending));
    this.#pending.add(pending);
    return pending;
  }

  /** Lets the requests under way finish. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#pending);
    this.#client.close();
    await this.#tunnel.close().catch(() => {});
  }
}
