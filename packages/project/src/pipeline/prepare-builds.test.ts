import { spawnSync } from 'node:child_process';
import { HashrollError } from '@hashroll/errors';
import { expect, test } from 'vitest';
import { refusalScript } from './prepare-builds';

test("a refused job's script prints a whole digest only in the hint", () => {
  const digest = `sha256:${'a'.repeat(64)}`;
  const error = new HashrollError('REFUSED_UNTRUSTED', `the approval of ${digest} is not signed`, {
    hint: `Approve ${digest}`,
  });
  const { status, stdout, stderr } = spawnSync('sh', ['-c', refusalScript('api', error)], {
    encoding: 'utf8',
  });
  expect([status, stdout + stderr]).toEqual([
    3,
    `api: the approval of sha256:aaaaaaaaaaaa is not signed\nApprove ${digest}\n`,
  ]);
});

test("a file's name can't steer the job's log", () => {
  const error = new HashrollError('REFUSED_NO_IMAGE', 'no', { hint: 'added a\r\x1b[0Kb\nBuild it' });
  const { stdout } = spawnSync('sh', ['-c', refusalScript('api', error)], { encoding: 'utf8' });
  expect(stdout).toBe('api: no\nadded a\uFFFD\uFFFD[0Kb\nBuild it\n');
});
