import { randomBytes } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HashrollError, isHashrollError, redact, withTimeout } from '@hashroll/errors';
import type { Call, Notice } from '../call';
import { whyNotRunnable } from '../gates/find-program';
import { parseImage } from '../image';
import { commandRunner, ownFolder } from '../release/steps/command-runner';
import { hexOf } from '../release/steps/plan-steps';
import { DEFAULT_TIMEOUT_MS } from '../stage';
import type { Task, TaskResult } from '../task';
import type { Owner, OwnerChange } from './owner';

export interface CommandOwnerOptions {
  /** A program and its arguments. It makes the cluster run the images that it is given. */
  readonly apply: readonly string[];
  /** It takes back `apply`, even one that was cut short or never began. */
  readonly undo: readonly string[];
  /** Set if the cluster follows only some time after the commands have ended. */
  readonly syncsLater?: boolean | undefined;
  /** For each command. Default: 30 minutes. */
  readonly timeoutMs?: number | undefined;
  readonly cwd?: string | undefined;
  /** Their whole environment, apart from the variables that describe the release. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Text to mask in their output. */
  readonly secrets?: readonly string[] | undefined;
}

type Action = 'apply' | 'undo';

/** Has the user's own commands write the workloads. It can't ask them what they have written. */
export function commandOwner(options: CommandOwnerOptions): Owner {
  return {
    name: 'commands',
    syncsLater: options.syncsLater ?? false,
    // A command may first have to wait for that of a killed release.
    timeoutMs: options.timeoutMs && 2 * options.timeoutMs,

    async preflight(change) {
      const notices = sharedVariables(change);
      for (const action of ['apply', 'undo'] as const) {
        const [program = ''] = options[action];
        const problem = await whyNotRunnable(program, options.cwd, options.env.PATH);
        const message = `the ${action} command ${program} can't be run: ${problem}`;
        if (problem) notices.push({ severity: 'error', code: 'COMMAND_INVALID', message });
      }
      // Its arguments may hold secrets.
      return { notices, state: 'unknown', actions: [`run ${options.apply[0]}`] };
    },
    async checkpoint(change, call) {
      await awaitEarlier(options, change, call);
      return 'the previous images';
    },
    async apply(change, call) {
      await run('apply', options, change, call);
      return { summary: `${options.apply[0]} exited 0` };
    },
    async undo(change, _checkpoint, call) {
      await run('undo', options, change, call);
      return { state: 'undone', summary: `${options.undo[0]} exited 0` };
    },
  };
}

async function run(
  action: Action,
  options: CommandOwnerOptions,
  change: OwnerChange,
  call: Call,
): Promise<void> {
  const { cwd, env, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  await awaitEarlier(options, change, call);
  const slot = slotOf(options, change);
  const id = hexOf([change.release], 8) + randomBytes(4).toString('hex');
  // In the task's own folder, it lasts as long as a command that outlives us, and is removed with it.
  const file = join(ownFolder(), `${slot}-${id}`, 'release.json');
  mkdirSync(dirname(file));
  let lastLine = '';
  try {
    writeFileSync(file, `${JSON.stringify(change, null, 2)}\n`);
    const runner = commandRunner(cwd, { ...env, ...variablesOf(change), HASHROLL_RELEASE_FILE: file });
    const task = await runner.start(
      { slot, id, name: action, image: '', command: options[action], timeoutMs },
      call,
    );
    const result = await follow(task, action, options, call, (line) => {
      lastLine = line.trim() || lastLine;
    }).catch(async (error: unknown) => {
      await task.stop(call);
      if (call.signal.aborted || !isHashrollError(error, 'TIMEOUT')) throw error;
      throw new HashrollError(
        'COMMAND_TIMEOUT',
        `the ${action} command did not finish within ${timeoutMs / 1000} s`,
      );
    });
    if (!result.passed)
      throw new HashrollError(
        'COMMAND_FAILED',
        `the ${action} command ${result.cause}${lastLine && `: ${lastLine}`}`,
      );
  } finally {
    rmSync(dirname(file), { recursive: true, force: true });
  }
}

/** A command outlives a hashroll that is killed, and must not write its images after the next one has. */
async function awaitEarlier(options: CommandOwnerOptions, change: OwnerChange, call: Call): Promise<void> {
  for (const task of await commandRunner(options.cwd, options.env).list(slotOf(options, change), call)) {
    if (task.running) {
      call.onEvent({
        type: 'message',
        text: 'a command of an earlier release still runs, so this waits for it',
      });
      await follow(task, 'earlier command', options, call).catch((error: unknown) => {
        if (call.signal.aborted || !isHashrollError(error, 'TIMEOUT')) throw error;
        return task.stop(call);
      });
    }
    // The process that started another release's command may be alive, and yet to read its exit code.
    if (task.id.startsWith(hexOf([change.release], 8))) await task.remove(call);
  }
}

function follow(
  task: Task,
  label: string,
  { timeoutMs = DEFAULT_TIMEOUT_MS, secrets }: CommandOwnerOptions,
  { signal, onEvent }: Call,
  onLine?: (line: string) => void,
): Promise<TaskResult> {
  const show = (line: string) => {
    const text = redact(line, secrets);
    onLine?.(text);
    onEvent({ type: 'message', text: `${label} | ${text}` });
  };
  return withTimeout(signal, timeoutMs, (limit) => task.follow(show, { signal: limit, onEvent }));
}

/** The same for every checkout of a project, whichever of its services are released. */
function slotOf({ apply, undo }: CommandOwnerOptions, { environment, images }: OwnerChange): string {
  const [registry = ''] = parseImage(images[0]?.reference ?? '').repository.split('/');
  return hexOf(['via', environment, registry, ...apply, ...undo], 12);
}

function suffixOf(service: string): string {
  return service.toUpperCase().replace(/[^A-Z0-9]/g, '_');
}

/** A command would otherwise give one of the two the other's image. */
function sharedVariables({ images }: OwnerChange): Notice[] {
  return images.flatMap(({ service }): Notice | [] => {
    const first = images.find((other) => suffixOf(other.service) === suffixOf(service))?.service;
    if (first === service) return [];
    const message = `${first} and ${service} would share the variable HASHROLL_IMAGE_${suffixOf(service)}`;
    return { severity: 'error', code: 'COMMAND_INVALID', message, hint: 'Rename one of them.' };
  });
}

function variablesOf({ release, environment, kind, commit, images }: OwnerChange): Record<string, string> {
  const perService = images.flatMap(({ service, reference, previous }) => {
    const suffix = suffixOf(service);
    return [
      [`HASHROLL_IMAGE_${suffix}`, reference],
      [`HASHROLL_PREVIOUS_${suffix}`, previous ?? ''],
    ];
  });
  const only = images.length === 1 ? images[0] : undefined;
  return {
    ...Object.fromEntries(perService),
    HASHROLL_RELEASE: release,
    HASHROLL_ENVIRONMENT: environment,
    HASHROLL_KIND: kind,
    HASHROLL_COMMIT: commit ?? '',
    HASHROLL_SERVICES: images.map(({ service }) => service).join(' '),
    HASHROLL_IMAGES: images.map(({ service, reference }) => `${service}=${reference}`).join('\n'),
    HASHROLL_PREVIOUS_IMAGES: images
      .flatMap(({ service, previous }) => (previous ? `${service}=${previous}` : []))
      .join('\n'),
    HASHROLL_VALUES: images
      .flatMap(({ values }) => Object.entries(values).map(([path, text]) => `${path}=${text}`))
      .join('\n'),
    HASHROLL_SERVICE: only?.service ?? '',
    HASHROLL_IMAGE: only?.reference ?? '',
    HASHROLL_PREVIOUS: only?.previous ?? '',
  };
}
