import pLimit from 'p-limit';
import type { SshOptions } from '../options';
import { type Launch, type Output, type RunOptions, Shell } from './shell';
import { openSshShell } from './ssh';

/** By default sshd allows ten sessions on a connection, and the lock needs one. */
const MAX_SHELLS = 8;

/** A machine or a container, with shells that are opened when needed and then reused. */
export class Host {
  readonly place: string;
  readonly #open: () => Promise<Shell>;
  readonly #limit = pLimit(MAX_SHELLS);
  readonly #opened = new Set<Shell>();
  readonly #idle: Shell[] = [];
  #closed = false;

  constructor(launch: Launch, ssh: SshOptions | undefined) {
    this.place = launch.place;
    this.#open = async () => (ssh ? openSshShell(ssh, launch) : new Shell(launch));
  }

  /** A shell that nothing else will use. */
  async take(): Promise<Shell> {
    const idle = this.#idle.pop();
    if (idle && !idle.alive) return this.take();
    const shell = idle ?? (await this.#open());
    if (!idle) {
      this.#opened.add(shell);
      void shell.ended.then(() => this.#opened.delete(shell));
    }
    if (!this.#closed) return shell;
    await shell.close();
    throw new Error(`the shells on ${this.place} have been closed`);
  }

  borrow<T>(use: (shell: Shell) => Promise<T>): Promise<T> {
    return this.#limit(async () => {
      const shell = await this.take();
      return use(shell).finally(() => this.#idle.push(shell));
    });
  }

  /**
   * It runs in a subshell. A variable that it sets would otherwise replace the user's of that name, for every
   * program that this shell starts later.
   */
  run(script: string, options?: RunOptions): Promise<Output> {
    return this.borrow((shell) => shell.run(`(\n${script}\n)`, options));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#opened].map((shell) => shell.close()));
  }
}

/** Gives one Host for each way of reaching one. */
export class Hosts {
  readonly #here: Pick<Launch, 'cwd' | 'env'>;
  readonly #known = new Map<string, Host>();

  constructor(here: Pick<Launch, 'cwd' | 'env'>) {
    this.#here = here;
  }

  /** `container` is a command such as `docker exec -i lb`. */
  get(ssh?: SshOptions, container: readonly string[] = []): Host {
    const machine = ssh?.host ?? 'this machine';
    const place = container.length > 0 ? `nginx's container on ${machine}` : machine;
    const key = JSON.stringify([ssh?.host, ssh?.args, container]);
    const host =
      this.#known.get(key) ?? new Host({ ...this.#here, place, command: [...container, 'sh'] }, ssh);
    this.#known.set(key, host);
    return host;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#known.values()].map((host) => host.close()));
  }
}
