import type { Notice } from '@hashroll/deploy';
import { HashrollError, isHashrollError } from '@hashroll/errors';
import { commandRuntime, variablesOf } from '../instances/command-runtime';
import type { CommandsOptions } from '../options';
import { poll } from '../poll';
import { jobFailure } from '../shell/job';
import { commandLine, quote } from '../shell/quote';
import {
  neverStarted,
  resultOf,
  STOPPED,
  type TaskRuntime,
  type TaskScope,
  type TaskState,
} from './task-runtime';

/** Not in a temp folder, which a restart empties and other users can write to. */
const ROOT = `"\${XDG_STATE_HOME:-$HOME/.local/state}/hashroll/tasks"`;
/** From SIGTERM to SIGKILL. */
const STOP_SECONDS = 30;
/** Added to the supervisor's timeout, so that a caller that is still alive stops the task first. */
const WATCHDOG_MARGIN_SECONDS = 5;
const CHUNK_BYTES = 1024 * 1024;

/**
 * Runs in a session of its own, with the task's folder in $_folder. The lock is held for as long as the program
 * lives. Only one supervisor can create `pid`, and only that one runs the program. The pipe lets the program
 * reopen /dev/stderr, which would empty a file. The underscores keep the program's own variables intact.
 */
const SUPERVISOR = `_folder=$1; _seconds=$2; shift 2
exec 9>>"$_folder/lock" && flock -s 9 && (set -C; echo $$ >"$_folder/pid") || exit
trap : TERM
( trap 'kill $!; exit' TERM; sleep $_seconds & wait $!
  [ -e "$_folder" ] && [ ! -e "$_folder/exit" ] || exit
  trap '' TERM; true >"$_folder/stopped"; kill -TERM 0; sleep ${STOP_SECONDS}; kill -KILL 0 ) 9>&- &
{ trap : TERM; (exec "$@"); echo $? >"$_folder/exit"; } 2>&1 | { trap '' TERM; cat >>"$_folder/output"; cat >/dev/null; }
kill $!`;

/** Prints a task's state. It tests the lock first, since the files no longer change once that is free. */
const REPORT = `if [ -e "$_folder/pid" ]; then
  l=free; flock -n 7 7<"$_folder/lock" || l=held
  e=; read -r e 2>/dev/null <"$_folder/exit" || e=
  s=; [ ! -e "$_folder/stopped" ] || s=stopped
  echo "\${_folder##*/},$l,$s,$e"
fi`;

/** What the program left in the background may hold its output open, and gets this long to finish printing. */
const LAST_OUTPUT_MS = 2000;

const NO_RUN_COMMAND = {
  severity: 'error',
  code: 'NO_RUN_COMMAND',
  message: 'a step with run needs commands.run, since there is no container runtime to ask',
  hint: 'Set commands.run to a program that runs $HASHROLL_IMAGE once with the arguments that it is given, or use a step with command.',
} as const satisfies Notice;

/** Runs each task through the user's `run` command, detached, with all that is known of it in a folder. */
export function commandTasks(commands: CommandsOptions, timeoutMs: number): TaskRuntime {
  const instances = commandRuntime(commands, timeoutMs);

  async function shell({ server, signal }: TaskScope, what: string, script: string, handle = '') {
    const output = await server.host.run(`_folder=${ROOT}/${quote(handle)}\n${script}`, {
      what,
      timeoutMs,
      signal,
    });
    if (output.code !== 0) throw jobFailure(server.host, what, output);
    return output;
  }

  async function inspect(scope: TaskScope, handle: string): Promise<FolderState | undefined> {
    return statesIn((await shell(scope, 'looking at a task', REPORT, handle)).text)[0];
  }

  const signalGroup = (scope: TaskScope, handle: string, name: string) =>
    shell(
      scope,
      'stopping a task',
      `true >"$_folder/stopped" && read -r p <"$_folder/pid" && { kill -${name} -$p; true; }`,
      handle,
    );

  return {
    async preflight({ server: { host }, signal }) {
      if (!commands.run) return [NO_RUN_COMMAND];
      const script = `for p in flock setsid ${quote(commands.run[0] ?? '')}; do command -v "$p" >/dev/null || echo "$p is not found"; done
        d=${ROOT}; until [ -e "$d" ]; do d=$(dirname "$d"); done; [ -d "$d" ] && [ -w "$d" ] || echo "$d is not a writable folder"`;
      const { text } = await host.run(script, { signal });
      const message = `commands.run can't run on ${host.place}: ${text.replaceAll('\n', '; ')}`;
      return text ? [{ severity: 'error', code: 'COMMAND_FAILED', message }] : [];
    },

    async list(scope, slot) {
      const script = `if [ -e "$_folder" ]; then ls "$_folder" >/dev/null && for _folder in "$_folder"${quote(slot)}-*; do ${REPORT}; done; fi`;
      return statesIn((await shell(scope, 'listing tasks', script)).text);
    },

    async start(scope, { slot, id, image, command, timeoutMs: limitMs }) {
      const { server, signal } = scope;
      if (!commands.run) throw new HashrollError('INVALID_CONFIG', NO_RUN_COMMAND.message, NO_RUN_COMMAND);
      const handle = `${slot}-${id}`;
      let state = await inspect(scope, handle);
      if (state) return state;
      try {
        await instances.pull(server, image, signal);
      } catch (error) {
        if (!isHashrollError(error, 'COMMAND_FAILED')) throw error;
        return neverStarted(id, `could not pull its image: ${error.message}`);
      }

      const variables = { ...variablesOf(server, image), HASHROLL_COMMAND: commandLine(command) };
      const exports = Object.entries(variables).map(([name, value]) => `${name}=${quote(value)}`);
      const seconds = Math.ceil(limitMs / 1000) + WATCHDOG_MARGIN_SECONDS;
      const script = `(umask 077; mkdir -p "$_folder" && true >>"$_folder/output") && ( export ${exports.join(' ')}
        setsid sh -c ${quote(SUPERVISOR)} sh "$_folder" ${seconds} ${commandLine([...commands.run, ...command])} >/dev/null 2>&1 3<&- & )`;
      await shell(scope, 'starting a task', script, handle);
      const hasBegun = async () => {
        state = await inspect(scope, handle);
        return state !== undefined;
      };
      if ((await poll(hasBegun, { timeoutMs, signal })) && state) return state;
      throw new HashrollError('COMMAND_TIMEOUT', `the run command did not begin on ${server.host.place}`);
    },

    async inspect(scope, handle) {
      let state: FolderState | undefined;
      const isQuiet = async () => {
        state = await inspect(scope, handle);
        return !state?.result || !state.locked;
      };
      await poll(isQuiet, { timeoutMs: LAST_OUTPUT_MS, signal: scope.signal });
      return state;
    },

    openOutput(handle) {
      let offset = 0;
      return async (scope, hasEnded) => {
        const script = `tail -c +${offset + 1} "$_folder/output"${hasEnded ? '' : ` | head -c ${CHUNK_BYTES}`}`;
        const { bytes } = await shell(scope, "reading a task's output", script, handle);
        const whole = bytes.lastIndexOf('\n') + 1;
        const length = hasEnded || (whole === 0 && bytes.length === CHUNK_BYTES) ? bytes.length : whole;
        offset += length;
        return length === 0
          ? []
          : bytes
              .toString('utf8', 0, length)
              .replace(/\r?\n$/, '')
              .split(/\r?\n/);
      };
    },

    async stop(scope, handle) {
      const hasEnded = async () => {
        const state = await inspect(scope, handle);
        return !state || state.result !== undefined;
      };
      for (const name of ['TERM', 'KILL']) {
        if (await hasEnded()) return;
        await signalGroup(scope, handle, name);
        if (await poll(hasEnded, { timeoutMs: STOP_SECONDS * 1000, signal: scope.signal })) return;
      }
      throw new HashrollError(
        'COMMAND_FAILED',
        `the run command can't be stopped on ${scope.server.host.place}`,
      );
    },

    async remove(scope, handle) {
      // In one step, or a supervisor that came second could find `pid` gone, and run the program again.
      const script =
        '[ ! -e "$_folder" ] || { mv "$_folder" "$_folder.$$" && rm -rf "$_folder.$$"; } || [ ! -e "$_folder" ]';
      await shell(scope, 'removing a task', script, handle);
    },
  };
}

interface FolderState extends TaskState {
  readonly locked: boolean;
}

function statesIn(report: string): FolderState[] {
  const rows = report.matchAll(/^([\da-f]{12}-([\da-f]{16})),(free|held),(stopped)?,(\d+)?$/gm);
  return [...rows].map(([, handle, id = '', lock, stopped, exit]) => {
    const locked = lock === 'held';
    // One that was told to stop has ended only once its children have too.
    const isRunning = locked && (stopped !== undefined || exit === undefined);
    const result = stopped ? STOPPED : resultOf(exit === undefined ? undefined : Number(exit));
    return { id, handle, locked, result: isRunning ? undefined : result };
  });
}
