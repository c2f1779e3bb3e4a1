import { HashrollError } from '@hashroll/errors';
import { quote } from '../shell/quote';
import type { Shell } from '../shell/shell';

export interface Processes {
  readonly master: number;
  /** Whether the master is in the middle of something, such as a reload. */
  readonly busy: boolean;
  /** Every child that may hold a request, even one so young that it still has the master's title. */
  readonly workers: readonly Worker[];
}

export interface Worker {
  readonly pid: number;
  readonly state: 'forked' | 'accepting' | 'leaving';
}

/** Counted from the state, which follows the name in /proc/PID/stat. */
const BLOCKED_SIGNALS_FIELD = 29;

/**
 * Reads /proc, since images seldom have `ps`. A process that has ended but is not yet reaped has no title.
 * With `among`, it looks only at those children, which needs no search and starts no program.
 */
export async function readProcesses(
  shell: Shell,
  { pidFile, place, among }: { pidFile: string; place: string; among?: readonly Worker[] | undefined },
): Promise<Processes> {
  const candidates =
    among?.map(({ pid }) => `/proc/${pid}`).join(' ') ??
    '$(grep -ls "^PPid:[[:space:]]*$m\\$" /proc/[0-9]*/status)';
  const { text, stderr } = await shell.run(
    `( m=; read -r m <${quote(pidFile)}
    [ -e ${quote(`${pidFile}.oldbin`)} ] && echo upgrading
    t=; read -r t 2>/dev/null <"/proc/$m/stat"; printf 'stat %s\\n' "\${t##*) }"
    for f in "/proc/$m" ${candidates}; do
      p=\${f%/status}; t=; read -r t 2>/dev/null <"$p/cmdline"; printf '%s %s\\n' "\${p#/proc/}" "$t"
    done )`,
  );
  if (text.startsWith('upgrading')) {
    throw new HashrollError(
      'NGINX_UNAVAILABLE',
      `two nginx masters run on ${place}, as in a binary upgrade`,
      {
        hint: 'Finish the upgrade first: the old master would go on using stopped servers.',
      },
    );
  }
  const [master, ...children] = [...text.matchAll(/^(\d+) (.+)$/gm)].map(([, pid, title = '']) => ({
    pid: Number(pid),
    title,
  }));
  // A master that a script started with `exec` inherits the script's children, such as a certbot loop.
  const workers = children
    .filter(({ title }) => /^\S+: (worker|master) process/.test(title))
    .map(({ pid, title }) => ({ pid, state: stateOf(title) }));
  if (!master || !/^\S+: master process/.test(master.title) || (!among && workers.length === 0)) {
    const reason = stderr ? `: ${stderr.replace(/^sh: (line )?\d+: /, '')}` : '';
    throw new HashrollError('NGINX_UNAVAILABLE', `${pidFile} on ${place} names no running nginx${reason}`, {
      hint: "Start nginx, or correct pidFile. This user must be able to see nginx's processes in /proc.",
    });
  }
  // The master blocks SIGHUP, the lowest bit, except while it waits for a signal.
  const blocked = /^stat (.*)$/m.exec(text)?.[1]?.split(' ')[BLOCKED_SIGNALS_FIELD];
  return { master: master.pid, busy: Number(blocked) % 2 === 1, workers };
}

function stateOf(title: string): Worker['state'] {
  if (/^\S+: worker process is sh/.test(title)) return 'leaving';
  return /^\S+: worker process/.test(title) ? 'accepting' : 'forked';
}
