import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Call, Instance, InstanceAccess, Tunnel } from '@hashroll/deploy';
import { HashrollError, messageOf } from '@hashroll/errors';
import { hasStatus } from '../connection/api';
import { BRIEFLY, retry } from '../connection/retry';
import type { WorkloadClient } from '../workload-client';
import { forward } from './port-forward';

/**
 * Each connection is a port-forward of its own, through the API server, the kubelet and the runtime. An app
 * without keep-alive needs one for every request, and they all slow down if they pile up.
 */
const MAX_OPENING = 4;

/** A CI runner has no route to pods, so the way is through the API server, as with `kubectl port-forward`. */
export function podAccess(client: WorkloadClient): InstanceAccess {
  return { reach: (instance, call) => reach(client, instance, call) };
}

async function reach(client: WorkloadClient, { name, address }: Instance, call: Call): Promise<Tunnel> {
  const port = address?.split(':').at(-1);
  if (port === undefined) {
    const message = `pod ${name} has no address yet, or names no port: set service or port in the target`;
    throw new HashrollError('KUBERNETES_API', message);
  }
  const open = (signal: AbortSignal) =>
    retry(BRIEFLY, { ...call, signal }, () => client.forwardPort(name, port, signal));
  try {
    // Try once now to get the API server's error. Later, a client would only see its connection close.
    (await open(call.signal)).destroy();
  } catch (cause) {
    if (!hasStatus(cause, 403)) throw cause;
    const message = `this login may not get and create pods/portforward in the namespace ${client.namespace}`;
    const hint = 'Bind it to the Role in docs/reference/kubernetes.md.';
    throw new HashrollError('KUBERNETES_LOGIN', message, { hint, cause });
  }

  const connections = new Set<Socket>();
  let opening = 0;
  const server = createServer({ noDelay: true }, async (local) => {
    const gone = new AbortController();
    connections.add(local);
    local.on('error', () => {});
    local.on('close', () => {
      connections.delete(local);
      gone.abort();
    });
    try {
      opening++;
      await forward(local, await open(gone.signal).finally(() => opening--));
    } catch (error) {
      const message = `the port-forward to pod ${name} failed: ${messageOf(error)}`;
      if (server.listening) call.onEvent({ type: 'warning', code: 'PORT_FORWARD', message });
      local.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    isBusy: () => opening >= MAX_OPENING,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const local of connections) local.destroy();
      await closed;
    },
  };
}
