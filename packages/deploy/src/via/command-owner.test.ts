import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '@hashroll/testkit/daemon';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { test } from 'vitest';
import type { Call } from '../call';
import { type CommandOwnerOptions, commandOwner } from './command-owner';
import type { OwnerChange } from './owner';

function setUp(apply: string, undo = 'true', settings?: Partial<CommandOwnerOptions>) {
  const cwd = scratch();
  const lines: string[] = [];
  const call: Call = {
    signal: new AbortController().signal,
    onEvent: (event) => event.type === 'message' && lines.push(event.text),
  };
  const change: OwnerChange = {
    release: 'r1',
    environment: randomUUID(),
    kind: 'deploy',
    images: [
      {
        service: 'api',
        reference: 'r.test/api@new',
        previous: 'r.test/api@old',
        repositories: [],
        values: { a: '$(x) y' },
      },
      { service: 'web-ui', reference: 'r.test/web@new', previous: undefined, repositories: [], values: {} },
    ],
    keeps: [],
  };
  const env = { PATH: process.env.PATH };
  const owner = commandOwner({ apply: ['sh', '-c', apply], undo: ['sh', '-c', undo], cwd, env, ...settings });
  return { cwd, lines, call, change, owner };
}

test.concurrent('tells both commands about the release, in variables and in a file', async ({ expect }) => {
  const { cwd, lines, call, change, owner } = setUp(
    'printf "%s\\n" "$HASHROLL_IMAGES" "$HASHROLL_IMAGE_WEB_UI" "$HASHROLL_VALUES"; cp "$HASHROLL_RELEASE_FILE" seen',
    'echo "$HASHROLL_RELEASE $HASHROLL_PREVIOUS_IMAGES"; echo "$HASHROLL_RELEASE_FILE" >path',
  );
  await owner.apply(change, call);
  expect(await owner.undo(change, await owner.checkpoint(change, call), call)).toMatchObject({
    state: 'undone',
  });
  expect(lines).toEqual([
    'apply | api=r.test/api@new',
    'apply | web-ui=r.test/web@new',
    'apply | r.test/web@new',
    'apply | a=$(x) y',
    'undo | r1 api=r.test/api@old',
  ]);
  expect(JSON.parse(readFileSync(join(cwd, 'seen'), 'utf8'))).toEqual(change);
  expect(existsSync(readFileSync(join(cwd, 'path'), 'utf8').trim())).toBe(false);
});

test.concurrent('fails with the last line of output, masked', async ({ expect }) => {
  const { call, change, owner } = setUp('echo hunter22 https://me:pw@git.test >&2; exit 7', 'true', {
    secrets: ['hunter22'],
  });
  await expect(owner.apply(change, call)).rejects.toMatchObject({
    code: 'COMMAND_FAILED',
    message: 'the apply command exited 7: *** https://***@git.test',
  });
});

test.concurrent('refuses an undo that could not be run', async ({ expect }) => {
  const { call, change, owner } = setUp('true', '', { undo: ['./missing'] });
  expect((await owner.preflight(change, call)).notices).toMatchObject([
    { severity: 'error', message: "the undo command ./missing can't be run: there is no such file" },
  ]);
});

test.concurrent('refuses two services that would share a variable', async ({ expect }) => {
  const { call, change, owner } = setUp('true');
  const images = [...change.images, ...change.images.slice(1).map((one) => ({ ...one, service: 'web_ui' }))];
  expect((await owner.preflight({ ...change, images }, call)).notices).toMatchObject([
    { severity: 'error', message: 'web-ui and web_ui would share the variable HASHROLL_IMAGE_WEB_UI' },
  ]);
});

test.concurrent('stops a command at its time-out', async ({ expect }) => {
  const { call, change, owner } = setUp('sleep 600', 'true', { timeoutMs: 50 });
  await expect(owner.apply(change, call)).rejects.toMatchObject({ code: 'COMMAND_TIMEOUT' });
});

test.concurrent('undoes only once an earlier apply has ended', async ({ expect }) => {
  const { cwd, lines, call, change, owner } = setUp(
    'echo begun; until [ -e go ]; do sleep 0.05; done; echo applied >>log',
    'echo undone >>log',
  );
  const applying = owner.apply(change, call);
  await until('the apply', () => lines.includes('apply | begun'));
  const undoing = owner.undo({ ...change, release: 'r2' }, '', call);
  await until('the wait', () => lines.some((line) => line.includes('waits for it')));
  writeTree(cwd, { go: '' });
  await Promise.all([applying, undoing]);
  expect(readFileSync(join(cwd, 'log'), 'utf8')).toBe('applied\nundone\n');
});
