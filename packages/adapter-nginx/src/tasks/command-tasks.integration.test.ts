import { existsSync, writeFileSync } from 'node:fs';
import { until } from '@hashroll/testkit/daemon';
import { lacksNginx } from '@hashroll/testkit/nginx';
import { IMAGES, rigFor } from '@hashroll/testkit/nginx-rig';
import { scratch } from '@hashroll/testkit/scratch';
import { describe, test } from 'vitest';

const call = { signal: new AbortController().signal, onEvent() {} };
const [slot, id] = ['0123456789ab', 'f'.repeat(16)];

async function setUp(context, script, overrides = {}) {
  const rig = await rigFor(context, { size: 1 });
  const cwd = scratch();
  const command = ['sh', '-c', script];
  return {
    rig,
    cwd,
    /** Each call stands for another runner. */
    tasks: () => rig.target({ cwd, ...overrides }).tasks,
    request: { slot, id, name: 'migrate', image: IMAGES.good, command, timeoutMs: 60_000 },
  };
}

async function follow(task) {
  const lines = [];
  return { ...(await task.follow((line) => lines.push(line), call)), lines };
}

describe.skipIf(lacksNginx).concurrent('a task through commands.run', () => {
  test('gets the image and the command as they are, and all of its output is passed on', async (context) => {
    const { tasks, request, rig } = await setUp(context, '');
    const script =
      'echo "$HASHROLL_IMAGE"; echo "$1" >/dev/stderr; seq 60000; eval "set -- $HASHROLL_COMMAND"; printf %s "$5"';
    const word = `it's "$(é)" *`;
    const task = await tasks().start({ ...request, command: ['sh', '-c', script, 'sh', word] }, call);
    const numbers = Array.from({ length: 60_000 }, (_, index) => String(index + 1));
    context
      .expect(await follow(task))
      .toEqual({ passed: true, lines: [IMAGES.good, word, ...numbers, word] });
    context.expect(await tasks().list(slot, call)).toMatchObject([{ id, running: false }]);
    context.expect(await tasks().list('b'.repeat(12), call)).toEqual([]);
    await task.remove(call);
    await task.remove(call);
    context.expect([await tasks().list(slot, call), rig.taskRuns]).toEqual([[], [IMAGES.good]]);
    await context.expect(follow(task)).rejects.toThrow('was removed');
  });

  test('gets the variables of the job as they are', async (context) => {
    const env = { ...process.env, d: 'mine', seconds: 'too' };
    const { tasks, request } = await setUp(context, 'echo "$d $seconds"', { env });
    const { lines } = await follow(await tasks().start(request, call));
    context.expect(lines).toEqual(['mine too']);
  });

  test('runs once, though runners ask together and after it has ended', async (context) => {
    const { tasks, request, rig } = await setUp(context, 'echo no table; exit 3');
    const started = await Promise.all([1, 2, 3].map(() => tasks().start(request, call)));
    const results = await Promise.all(started.map(follow));
    results.push(await follow(await tasks().start(request, call)));
    context.expect(results).toEqual(Array(4).fill({ passed: false, cause: 'exited 3', lines: ['no table'] }));
    context.expect(rig.taskRuns).toHaveLength(1);
  });

  test('outlives an abort, and another runner attaches to it', async (context) => {
    const { tasks, request, cwd } = await setUp(
      context,
      'echo one; until [ -e go ]; do sleep 0.1; done; echo two',
    );
    const job = new AbortController();
    const task = await tasks().start(request, call);
    await context.expect(task.follow(() => job.abort(), { ...call, signal: job.signal })).rejects.toThrow();
    const [found] = await tasks().list(slot, call);
    context.expect(found).toMatchObject({ id, running: true });
    writeFileSync(`${cwd}/go`, '');
    context.expect(await follow(found)).toEqual({ passed: true, lines: ['one', 'two'] });
  });

  const GRACEFUL = 'trap "echo bye; exit 0" TERM; sleep 60 & : >begun; wait';
  const STOPPED = { passed: false, cause: 'was stopped before it had finished', lines: ['bye'] };

  test('does not pass by exiting 0 when it is stopped', async (context) => {
    const { tasks, request, cwd } = await setUp(context, GRACEFUL);
    const task = await tasks().start(request, call);
    await until('it to begin', () => existsSync(`${cwd}/begun`));
    await task.stop(call);
    const [found] = await tasks().list(slot, call);
    context.expect([found.running, await follow(found)]).toEqual([false, STOPPED]);
  });

  test('is stopped after its time-out, even if no runner is left to do that', async (context) => {
    const { tasks, request } = await setUp(context, GRACEFUL);
    context.expect(await follow(await tasks().start({ ...request, timeoutMs: 1 }, call))).toEqual(STOPPED);
  });

  test('fails if it is killed with all that watches it', async (context) => {
    const { tasks, request } = await setUp(context, 'kill -KILL 0');
    const { cause } = await follow(await tasks().start(request, call));
    context.expect(cause).toContain('without an exit code');
  });

  test('is not run if its image cannot be pulled', async (context) => {
    const { tasks, request, rig } = await setUp(context, 'true', { commands: { pull: ['false'] } });
    const { cause } = await follow(await tasks().start(request, call));
    context.expect([cause, rig.taskRuns]).toEqual([context.expect.stringMatching(/^could not pull/), []]);
  });

  test('is refused without a run command that exists', async (context) => {
    const { rig } = await setUp(context, '');
    const preflight = (commands) => rig.target({ commands }).tasks.preflight(call);
    context.expect(await preflight({})).toEqual([]);
    context
      .expect(await preflight({ run: undefined }))
      .toMatchObject([
        { severity: 'error', code: 'NO_RUN_COMMAND', hint: context.expect.stringContaining('commands.run') },
      ]);
    context
      .expect(await preflight({ run: ['./ops/none'] }))
      .toMatchObject([
        { severity: 'error', message: context.expect.stringContaining('./ops/none is not found') },
      ]);
  });
});
