import { CLI, cliEnvironment, hashroll } from '@hashroll/testkit/cli';
import { commit } from '@hashroll/testkit/git';
import { lacks } from '@hashroll/testkit/machine';
import { scratch } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { describe, expect, test, vi } from 'vitest';
import { createProgram } from './program';

const Dockerfile = 'FROM scratch\nCOPY . /\n';

test('every command has an example in its help', () => {
  vi.stubGlobal('HASHROLL_VERSION', '0');
  const visible = (parent) =>
    parent
      .createHelp()
      .visibleCommands(parent)
      .filter((child) => child.name() !== 'help');
  const leaves = (command) => (visible(command).length > 0 ? visible(command).flatMap(leaves) : [command]);
  for (const command of leaves(createProgram(async () => {}))) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(new RegExp(`Examples?:\\n.*hashroll .*${command.name()}`, 's'));
  }
});

test.concurrent.each([
  ['frobnicate', "unknown command 'frobnicate'"],
  ['hash --lsit', "unknown option '--lsit'"],
  ['approve', '--env'],
  ['deploy --env staging --skip-gates --dry-run', 'needs a value before --dry-run'],
  ['build', 'has no image'],
  ['hash --context https://example.com/repo.git', 'local'],
])('hashroll %s exits 2, with one JSON document', async (line, message) => {
  const { exitCode, json } = await hashroll([...line.split(' '), '--json'], { cwd: scratch({ Dockerfile }) });
  expect(exitCode).toBe(2);
  expect(json.error).toMatchObject({
    code: expect.stringMatching(/^INVALID_/),
    message: expect.stringContaining(message),
  });
});

test('hash prints a bare fingerprint, and --list says what counted and why the rest did not', async () => {
  const cwd = scratch({
    Dockerfile,
    '.dockerignore': '*.log',
    'a.log': '',
    'README.md': '',
    'odd\nname': '',
    'empty/': '',
  });
  const [bare, list, { json }] = await Promise.all(
    [[], ['--list'], ['--list', '--json']].map((flags) => hashroll(['hash', ...flags], { cwd })),
  );
  expect(bare.stdout).toMatch(/^v1-[0-9a-f]{32}$/);
  expect(list.stdout).toMatch(
    /counted:.*odd\\.*name.*left out:.*README.md .*default exclude.*a.log .*\*.log/s,
  );
  expect(json.services[0]).toMatchObject({ fingerprint: bare.stdout });
  expect(json.services[0].files).toContainEqual({ path: 'empty', kind: 'directory' });
});

test('a newcomer goes from init to doctor and savings', async () => {
  const cwd = scratch();
  await commit(cwd, { 'api/Dockerfile': 'FROM node\n' });
  await commit(cwd, { 'notes.txt': '' });
  const run = (...args) => hashroll(args, { cwd });
  expect(await run('init')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('Wrote hashroll.yaml'),
  });
  expect((await run('init')).exitCode).toBe(3);
  expect(await run('doctor', '--offline')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('api/Dockerfile:1: warning: node'),
  });
  expect((await run('doctor', '--offline', '--strict')).exitCode).toBe(3);
  expect((await run('savings')).stdout).toMatch(/^api: 1 of 2 builds skipped \(50%\).*only committed files/s);
});

describe('completion', () => {
  const cwd = scratch({
    'hashroll.yaml': 'services:\n  api:\nenvironments:\n  production: { from: staging }\n',
  });
  const bin = scratch({
    hashroll: { text: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, mode: 0o755 },
  });
  const env = cliEnvironment({ PATH: `${bin}:${process.env.PATH}` });
  const SHELLS = {
    bash: (line) =>
      `source <(hashroll completion bash); COMP_WORDS=(${line}); COMP_CWORD=${line.split(' ').length - 1}; _hashroll; echo "$\{COMPREPLY[@]}"`,
    zsh: (line) =>
      `compdef() {}; compadd() { print -r -- $\{(M)@:#$words[-1]*} }; source <(hashroll completion zsh); words=(${line}); CURRENT=$#words; _hashroll`,
    fish: (line) => `hashroll completion fish | source; complete -C '${line}'`,
  };

  for (const [shell, script] of Object.entries(SHELLS)) {
    test.skipIf(lacks(shell)).concurrent.each([
      ['hashroll ro', 'rollback'],
      ['hashroll build --json ap', 'api'],
      ['hashroll build --env st', 'staging'],
      ['hashroll plan kubernetes --max-s', '--max-surge'],
    ])(`${shell} completes %s`, async (line, word) => {
      expect((await execa(shell, ['-c', script(line)], { cwd, env, extendEnv: false })).stdout).toBe(word);
    });
  }
});
