import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { inheritedEnvironment } from './machine';

export interface Daemon {
  readonly pid: number;
  /** The end of what it has printed. */
  log(): string;
  stop(): Promise<void>;
}

export interface DaemonOptions {
  readonly cwd?: string;
  /** Its whole environment, apart from `inheritedEnvironment`. */
  readonly env?: Readonly<Record<string, string>>;
  /** Polled until it gives true. Throwing counts as not yet. */
  ready(): Promise<boolean> | boolean;
}

const LOG_BYTES = 64 * 1024;

/** Starts a server process and waits until it is ready. */
export async function startDaemon(command: string, args: string[], options: DaemonOptions): Promise<Daemon> {
  const child = spawn(command, args, {
    cwd: options.cwd,
    env: { ...inheritedEnvironment(), ...options.env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  await once(child, 'spawn');
  let log = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      log = (log + chunk).slice(-LOG_BYTES);
    });
  }
  const terminate = () => child.kill();
  process.once('exit', terminate);
  const exited = once(child, 'exit');
  const running = () => child.exitCode === null && child.signalCode === null;

  async function stop(): Promise<void> {
    process.off('exit', terminate);
    terminate();
    const force = setTimeout(() => child.kill('SIGKILL'), 20_000);
    await exited;
    clearTimeout(force);
  }

  try {
    await until(`${command} to start`, () => !running() || options.ready());
    if (!running()) throw new Error(`${command} exited`);
  } catch (cause) {
    await stop();
    throw new Error(`${command} did not start:\n${log}`, { cause });
  }
  return { pid: child.pid as number, log: () => log, stop };
}

/** Polls until `check` gives true. Throwing counts as not yet. */
export async function until(
  what: string,
  check: () => Promise<boolean> | boolean,
  ms = 60_000,
): Promise<void> {
  const deadline = Date.now() + ms;
  let cause: unknown;
  while (Date.now() < deadline) {
    try {
      if (await check()) return;
    } catch (error) {
      cause = error;
    }
    await sleep(25);
  }
  throw new Error(`timed out waiting for ${what}`, { cause });
}

/** A loopback port that nothing listens on now. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
