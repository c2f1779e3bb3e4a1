import { HashrollError, isHashrollError, messageOf, withTimeout } from '@hashroll/errors';
import type { Call } from '../../call';
import { parseImage } from '../../image';
import { DEFAULT_TIMEOUT_MS } from '../../stage';
import type { Evidence } from '../../target';
import type { Task, TaskResult, TaskRunner } from '../../task';
import type { StepRecord } from '../history/entry';
import type { ReleaseLog } from '../history/release-log';
import type { ServiceEvent } from '../release-context';
import type { ReleaseService } from '../release-options';
import { commandRunner } from './command-runner';
import { commandOf, hexOf, type PlannedStep, taskIdPrefix } from './plan-steps';

export interface StepScope {
  readonly service: ReleaseService;
  readonly previous: string | undefined;
  readonly log: ReleaseLog;
  readonly signal: AbortSignal | undefined;
  readonly onEvent: (event: ServiceEvent) => void;
}

export interface StepFailure {
  readonly error: HashrollError;
  readonly evidence: readonly Evidence[];
}

const TAIL_LINES = 10;
/** For stopping a task and for removing it. */
const CLEAN_UP_MS = 120_000;

/** Runs a step to its end, or attaches to the run that an earlier release began. It gives any failure. */
export async function runReleaseStep(
  planned: PlannedStep,
  scope: StepScope,
): Promise<StepFailure | undefined> {
  const { step, record } = planned;
  const { service, log, signal, onEvent } = scope;
  const { name, timeoutMs = DEFAULT_TIMEOUT_MS } = step;
  const say = (text: string) => onEvent({ type: 'message', text });
  const warn = (code: string, message: string) => onEvent({ type: 'warning', code, message });
  const tail: string[] = [];
  const onLine = (line: string) => {
    if (tail.push(line) > TAIL_LINES) tail.shift();
    onEvent({ type: 'output', step: name, line });
  };
  let task: Task | undefined;
  let id: string | undefined;
  const note = (outcome: StepRecord['outcome']) =>
    log.recordStep(service.name, { ...record, outcome, task: id });

  const runner = runnerOf(planned, scope);
  const work = taskIdPrefix(step, service.image);
  const slot = hexOf(
    [log.release.environment, service.name, parseImage(service.image).repository, record.stage, name],
    12,
  );

  /** Waits for this step's tasks of other images to end. Returns the task to attach to, if there is one. */
  async function awaitTurn(call: Call): Promise<Task | undefined> {
    const found = await runner.list(slot, call);
    const known = found.find((one) => one.id === planned.resumes || (one.running && one.id.startsWith(work)));
    for (const other of found.filter((one) => one !== known)) {
      if (other.running) {
        say(`${name} still runs for another image, so this waits for it`);
        await other.follow(onLine, call);
      }
      await other.remove(call).catch(() => {});
    }
    return known;
  }

  async function startAndFollow(known: Task | undefined, call: Call): Promise<TaskResult> {
    id = known?.id ?? planned.resumes ?? work + hexOf([log.release.id], 8);
    await note('started');
    if (planned.resumes && !known)
      warn(
        'STEP_NOT_FOUND',
        `an earlier release began ${name}, but no trace of that is left here, so it runs again`,
      );
    say(
      known
        ? `attaching to ${name}, which an earlier release began`
        : `running ${name}${inBrackets(record.reason)}`,
    );
    task =
      known ??
      (await runner.start(
        { slot, id, name, image: service.image, command: commandOf(step), timeoutMs },
        call,
      ));
    return task.follow(onLine, call);
  }

  const cleanUp = (act: (call: Call) => Promise<void>) =>
    withTimeout(undefined, CLEAN_UP_MS, (signal) => act({ signal, onEvent }));
  const failure = (how: string, hint?: string): StepFailure => ({
    error: new HashrollError('STEP_FAILED', `the ${record.stage} step ${name} ${how}`, { hint }),
    evidence: tail.length > 0 ? [{ subject: `last output of ${name}`, lines: tail, reported: true }] : [],
  });

  let result: TaskResult;
  try {
    // The wait and the step each get the full timeout. Otherwise a long wait would get the step killed
    // midway.
    const known = await withTimeout(signal, timeoutMs, (signal) => awaitTurn({ signal, onEvent }));
    result = await withTimeout(signal, timeoutMs, (signal) => startAndFollow(known, { signal, onEvent }));
  } catch (error) {
    const isLate = isHashrollError(error, 'TIMEOUT');
    const cause = isLate
      ? `did not finish within ${timeoutMs / 1000} s`
      : `was cut short: ${messageOf(error)}`;
    if (id === undefined) return failure(`was not started: ${messageOf(error)}`);
    // Stopping a migration halfway is risky, so a `run` step is stopped only by its own timeout.
    const toStop = isLate || record.kind === 'command' ? task : undefined;
    const isStopped =
      toStop &&
      (await cleanUp((call) => toStop.stop(call)).then(
        () => true,
        () => false,
      ));
    const hint = isHashrollError(error) && error.code !== 'INTERRUPTED' ? error.hint : undefined;
    if (!isStopped)
      return failure(cause, hint ?? 'It may still be running. The same deploy, run again, attaches to it.');
    result = { passed: false, cause: `${cause}, and was stopped` };
  }

  // Keep a `run` task if the history could not be written: the task is then the only record of its result.
  const isRecorded = await note(result.passed ? 'passed' : 'failed');
  if (task && (isRecorded || record.kind === 'command')) {
    await cleanUp(task.remove.bind(task)).catch((error: unknown) =>
      warn('CLOSE_FAILED', `cleaning up after ${name} failed: ${messageOf(error)}`),
    );
  }
  if (!result.passed) return failure(result.cause);
  say(`${name} passed`);
  return undefined;
}

function runnerOf({ step }: PlannedStep, { service, previous, log }: StepScope): TaskRunner {
  if ('run' in step) return service.target.tasks as TaskRunner;
  return commandRunner(step.cwd, {
    ...step.env,
    HASHROLL_IMAGE: service.image,
    HASHROLL_PREVIOUS: previous ?? '',
    HASHROLL_SERVICE: service.name,
    HASHROLL_ENVIRONMENT: log.release.environment,
    HASHROLL_RELEASE: log.release.id,
  });
}

function inBrackets(text: string | undefined): string {
  return text ? ` (${text})` : '';
}
