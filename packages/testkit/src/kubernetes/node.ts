import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { inheritedEnvironment, isRoot, lacks, tool } from '../machine';

/** A cluster that this process started. */
export interface Node {
  readonly kubeconfig: string;
  /** Holds tls.crt and tls.key, which also sign client certificates. */
  readonly folder: string;
  /** A process in the cluster's network, for `nsenter`. */
  readonly pid: string;
  /** Gives a loopback port that leads to an address in the cluster. */
  forward(host: string, port: number): Promise<number>;
  order(action: 'stop-api' | 'start-api' | 'freeze-controllers' | 'thaw-controllers'): Promise<void>;
  stop(): Promise<void>;
}

const kubelet = tool('kubernetes/bin/kubelet');
const here = (file: string) => fileURLToPath(new URL(file, import.meta.url));

/** It takes root, and cgroup v1 controllers. */
export const canStartNode: boolean =
  isRoot &&
  kubelet !== undefined &&
  ['/sys/fs/cgroup/memory', '/usr/lib/cni/bridge'].every((path) => existsSync(path)) &&
  !lacks('containerd', 'runc', 'iptables', 'ip', 'openssl', 'curl', 'docker-registry');

/** Its pods pull from the loopback registry that holds `pauseImage`, under the same address as we do. */
export async function startNode(pauseImage: string): Promise<Node> {
  const folder = mkdtempSync(join(tmpdir(), 'hashroll-kubernetes-'));
  const api = await listen();
  const env = { ...inheritedEnvironment(), PATH: `${dirname(kubelet ?? '')}:${process.env.PATH}` };
  // Detached, it outlives a signal to our process group for long enough to clean up.
  const script = spawn('bash', [here('node.sh'), folder, `${portOf(api)}`, pauseImage], {
    env,
    detached: true,
  });
  const complaints = text(script.stderr);
  const exited = once(script, 'exit');
  const lines = createInterface(script.stdout)[Symbol.asyncIterator]();
  const servers = [api];

  async function answer(): Promise<string> {
    const { done, value } = await lines.next();
    if (!done) return value;
    for (const server of servers) server.close();
    throw new Error(`the cluster ended:\n${await complaints}`);
  }

  const [, pid = ''] = (await answer()).split(' ');
  const relay = spawn('nsenter', ['--target', pid, '--net', process.execPath, here('relay.mjs')], {
    env,
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  let queue: Promise<unknown> = Promise.resolve();
  function ask(host: string, port: number, outside?: Server): Promise<unknown[]> {
    const asked = queue.then(() => {
      relay.send({ host, port }, outside);
      return once(relay, 'message');
    });
    queue = asked;
    return asked;
  }
  async function forward(host: string, port: number, outside: Server): Promise<number> {
    const local = portOf(outside);
    await ask(host, port, outside);
    outside.close();
    return local;
  }

  const registryPort = Number(new URL(`http://${pauseImage}`).port);
  const registry = (await ask('127.0.0.1', registryPort))[1] as Server;
  servers.push(registry);
  registry.on('connection', (client) => {
    const server = connect(registryPort, '127.0.0.1');
    client.on('error', () => server.destroy()).pipe(server);
    server.on('error', () => client.destroy()).pipe(client);
  });
  await forward('127.0.0.1', portOf(api), api);

  return {
    kubeconfig: join(folder, 'kubeconfig'),
    folder,
    pid,
    forward: async (host, port) => forward(host, port, await listen()),
    async order(action) {
      script.stdin.write(`${action}\n`);
      await answer();
    },
    async stop() {
      registry.close();
      relay.disconnect();
      script.stdin.end();
      await exited;
    },
  };
}

async function listen(): Promise<Server> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

function portOf(server: Server): number {
  return (server.address() as AddressInfo).port;
}
