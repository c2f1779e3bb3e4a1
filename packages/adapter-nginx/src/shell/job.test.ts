import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { until } from '@hashroll/testkit/daemon';
import { scratch } from '@hashroll/testkit/scratch';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { readProcesses } from '../nginx/processes';
import { Hosts } from './host';
import { runJob, tryJob } from './job';
import { printBytes } from './quote';

const cwd = scratch();
const hosts = new Hosts({ cwd, env: { PATH: process.env.PATH } });
const host = hosts.get();
const what = 'the job';
afterAll(() => hosts.close());

const isRunning = (pid) =>
  existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

test('arguments, variables and input stay text', async () => {
  const text = fc.string({ unit: fc.constantFrom('$(id)', '`id`', ...'\'"\\\n ;&|*%-é') });
  await fc.assert(
    fc.asyncProperty(text, async (value) => {
      const command = ['sh', '-c', 'printf "<%s><%s>" "$1" "$V"; cat', 'sh', value];
      const { bytes } = await tryJob(host, command, { what, env: { V: value }, input: value });
      expect(bytes.toString()).toBe(`<${value}><${value}>${value}`);
    }),
    { numRuns: 30 },
  );
});

test("a script's variables don't replace those of a later job", async () => {
  const own = new Hosts({ cwd, env: { PATH: process.env.PATH, L: 'mine', m: 'too' } });
  const one = own.get();
  await one.run('L=lock');
  await one.borrow((shell) => readProcesses(shell, { pidFile: 'none.pid', place: '' })).catch(() => {});
  expect(await runJob(one, ['sh', '-c', 'echo "$L $m"'], { what })).toBe('mine too');
  await own.close();
});

test('every byte gets through the shell', async () => {
  const all = Buffer.from([45, ...Array(256).keys()]);
  expect((await host.run(printBytes(all))).bytes).toEqual(all);
});

test('a failure names the job, the place, the exit code and the cause', async () => {
  await expect(runJob(host, ['sh', '-c', 'echo full >&2; exit 3'], { what })).rejects.toThrow(
    'the job failed on this machine with exit code 3: full',
  );
  await expect(runJob(host, ['./missing'], { what })).rejects.toThrow(/exit code 127: .*missing/);
});

test('a server that a job leaves running neither blocks it nor ends with our shell', async () => {
  const own = new Hosts({ cwd, env: undefined });
  const pid = Number(await runJob(own.get(), ['sh', '-c', 'sleep 100 & echo $!'], { what }));
  await own.close();
  expect(isRunning(pid)).toBe(true);
  process.kill(pid);
});

test('such a server may go on printing, and that reaches no later job', async () => {
  const own = new Hosts({ cwd, env: undefined });
  const serve = 'until [ -e go ]; do echo noise; echo noise >&2; sleep 0.01; done; echo more && : >survived';
  await runJob(own.get(), ['sh', '-c', `(${serve}) &`], { what });
  expect(await tryJob(own.get(), ['sh', '-c', 'sleep 0.1; echo mine'], { what })).toMatchObject({
    text: 'mine',
    stderr: '',
  });
  await own.close();
  writeFileSync(`${cwd}/go`, '');
  await until('the server to outlive its next line', () => existsSync(`${cwd}/survived`));
});

test('a job needs no temp folder, and ignores no signal', async () => {
  const own = new Hosts({ cwd, env: { PATH: process.env.PATH, TMPDIR: `${cwd}/missing` } });
  const ignored = await runJob(own.get(), ['grep', 'SigIgn', '/proc/self/status'], { what });
  await own.close();
  expect(ignored).toMatch(/^SigIgn:\s+0+$/);
});

test('output that is lost is an error, not an empty answer', async () => {
  const tools = scratch({ tail: { text: '#!/bin/sh\ncat >/dev/null\n', mode: 0o755 } });
  const own = new Hosts({ cwd, env: { PATH: `${tools}:${process.env.PATH}` } });
  await expect(tryJob(own.get(), ['echo', 'image'], { what })).rejects.toThrow(
    'the output of the job was lost',
  );
  await own.close();
});

test('a job that is given up is killed with its children, and the host still works', async () => {
  const stop = new AbortController();
  const job = tryJob(host, ['sh', '-c', 'sleep 100 & echo $! >next; mv next pid; wait'], {
    what,
    signal: stop.signal,
  });
  await until('the job', () => existsSync(`${cwd}/pid`));
  stop.abort(new Error('enough'));
  await expect(job).rejects.toThrow('enough');
  await until('its child to end', () => !isRunning(Number(readFileSync(`${cwd}/pid`, 'utf8'))));
  await expect(tryJob(host, ['sleep', '100'], { what, timeoutMs: 200 })).rejects.toThrow(
    'the job did not finish within 0.2 s',
  );
  expect(await runJob(host, ['echo', 'still here'], { what })).toBe('still here');
});

test('jobs that wait for each other get a shell each', async () => {
  const meet = (name) =>
    runJob(
      host,
      [
        'sh',
        '-c',
        `touch ${name}.here; until [ $(ls *.here | wc -l) = 5 ]; do sleep 0.05; done; echo ${name}`,
      ],
      { what },
    );
  expect(await Promise.all([...'abcde'].map(meet))).toEqual([...'abcde']);
});

test('a shell that cannot start says why', async () => {
  await expect(hosts.get(undefined, ['./no-such-engine']).run(':')).rejects.toMatchObject({
    code: 'HOST_UNREACHABLE',
    message: expect.stringContaining('ENOENT'),
  });
});
