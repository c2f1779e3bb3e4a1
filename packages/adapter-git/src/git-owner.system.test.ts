import { setMaxListeners } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { git } from '@hashroll/testkit/git';
import { gitRemote, serveGit } from '@hashroll/testkit/git-remote';
import { tool, which } from '@hashroll/testkit/machine';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { lacksSshd, startSshd } from '@hashroll/testkit/sshd';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { gitOwner } from './index';

const FILE = 'envs/stäging "1"/values.yaml';
const VALUES = '# Shop\napi:\n  image: old-api # ours\nweb: { image: "old-web" }\nreplicas: 1\n';
const PASSWORD = 'p@ss/w0rd $(x)';
const reference = (service, digit = 'a') => `r.test/${service}@sha256:${digit.repeat(64)}`;
const RELEASED = VALUES.replace('old-api', reference('api')).replace('old-web', reference('web'));
const scaled = (text) => text.replace('replicas: 1', 'replicas: 2');

const changeOf = (release, services, digit = 'a') => ({
  release,
  environment: 'staging',
  kind: 'deploy',
  commit: 'c0ffee',
  keeps: [],
  images: services.map((service) => ({
    service,
    reference: reference(service, digit),
    previous: `old-${service}`,
    repositories: [`r.test/${service}`],
    values: { [`${service}.image`]: reference(service, digit) },
  })),
});
const change = changeOf('r1', ['api', 'web']);
const call = { signal: new AbortController().signal, onEvent() {} };
setMaxListeners(0, call.signal);
const failure = (promise) => promise.then(expect.unreachable, (error) => error);

function ownerOf(repository, { env, ...options } = {}) {
  const own = { PATH: process.env.PATH, HOME: scratch(), GIT_CONFIG_NOSYSTEM: '1', ...env };
  return gitOwner({ repository, file: FILE, env: own, ...options });
}

/** A remote with the release in it. */
async function released(tree = {}, options = {}) {
  const remote = await gitRemote({ [FILE]: VALUES, ...tree });
  const owner = ownerOf(remote.path, options);
  const checkpoint = await owner.checkpoint(change, call);
  const receipt = await owner.apply(change, call);
  return { remote, owner, receipt, undo: () => owner.undo(change, checkpoint, call) };
}

/** A remote over HTTP. `onPush` gets each push and its number, and passes it on unless it says otherwise. */
async function overHttp({ onTestFinished }, onPush = async (run) => (await run())(), options = {}) {
  const remote = await gitRemote({ [FILE]: VALUES });
  const state = { pushes: 0, isDown: false };
  const server = await serveGit(remote, {
    login: `ci:${PASSWORD}`,
    async around(request, response, run) {
      if (state.isDown) return response.writeHead(503).end();
      if (!request.url.endsWith('/git-receive-pack')) return (await run())();
      return onPush(run, { response, remote, state, number: ++state.pushes });
    },
  });
  onTestFinished(() => server.stop());
  const owner = ownerOf(`http://ci:${encodeURIComponent(PASSWORD)}@${server.host}/config.git`, options);
  return { remote, server, state, owner, checkpoint: await git(remote.path, 'rev-parse', 'main') };
}

describe.concurrent('a release', () => {
  test('is reverted if it is interrupted while the server works on its push', async (context) => {
    const stop = new AbortController();
    const { remote, owner, checkpoint } = await overHttp(context, async (run) => {
      stop.abort();
      (await run())();
    });
    await owner.apply(change, { ...call, signal: stop.signal });
    expect(await owner.undo(change, checkpoint, call)).toMatchObject({
      summary: expect.stringMatching(/^commit/),
    });
    expect(await remote.read(FILE)).toBe(VALUES);
  });

  test('is one commit and its undo another, however often each is called', async () => {
    const remote = await gitRemote({ [FILE]: VALUES, 'other.txt': 'stays' });
    const owner = ownerOf('config.git', { cwd: join(remote.path, '..') });
    expect(await owner.preflight(change, call)).toMatchObject({
      state: 'differs',
      notices: [],
      actions: { length: 3 },
    });
    const checkpoint = await owner.checkpoint(change, call);
    expect(await owner.undo(change, checkpoint, call)).toEqual({
      state: 'undone',
      summary: 'nothing was pushed to main',
      foundNothing: true,
    });

    expect(await owner.apply(change, call)).toEqual(await owner.apply(change, call));
    expect(await remote.read(FILE)).toBe(RELEASED);
    expect(await git(remote.path, 'log', '-1', '--format=%an <%ae>%n%(trailers)')).toBe(
      'hashroll <hashroll@hashroll.invalid>\nHashroll-Release: r1\nHashroll-Environment: staging\nHashroll-Source: c0ffee\n',
    );
    expect((await owner.preflight(change, call)).state).toBe('same');

    const undone = await owner.undo(change, checkpoint, call);
    expect([undone.state, await owner.undo(change, checkpoint, call)]).toEqual(['undone', undone]);
    expect(await git(remote.path, 'diff', checkpoint, 'main')).toBe('');
    expect(await remote.subjects()).toEqual([
      'Revert release r1 in staging',
      'Deploy api, web to staging',
      'Change',
    ]);
  });

  test("keeps bytes and mode under any attributes, uses git's identity, and leaves the user's checkout alone", async () => {
    const text = `\ufeff${VALUES.trimEnd().replaceAll('\n', '\r\n')}`;
    const remote = await gitRemote({ [FILE]: { text, mode: 0o755 } });
    writeTree(remote.checkout, { '.gitattributes': '* text eol=lf\n' });
    await git(remote.checkout, 'add', '.gitattributes');
    await git(remote.checkout, 'commit', '-m', 'Attributes');
    await git(remote.checkout, 'push', remote.path, 'main');
    const HOME = scratch({
      '.gitconfig':
        '[user]\nname=Ada\nemail=a@example.com\n[core]\nautocrlf=input\n[safe]\nbareRepository=explicit\n',
    });
    const own = scratch();
    const env = { HOME, GIT_DIR: own, GIT_OBJECT_DIRECTORY: own, GIT_INDEX_FILE: join(own, 'index') };
    await ownerOf(remote.path, { env }).apply(
      { ...change, environment: '$(x) `y`\n\nHashroll-Reverts: r1' },
      call,
    );

    expect(await remote.read(FILE)).toBe(`\ufeff${RELEASED.trimEnd().replaceAll('\n', '\r\n')}`);
    expect(
      await git(remote.path, 'log', '-1', '--format=%an|%s|%(trailers:key=Hashroll-Reverts)', '--summary'),
    ).toBe('Ada|Deploy api, web to $(x) `y`  Hashroll-Reverts: r1|\n');
    expect(readdirSync(own)).toEqual([]);
  });

  test.skipIf(!which('ssh-keygen'))('is signed if git is set to sign', async () => {
    const HOME = scratch();
    await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(HOME, 'key')]);
    writeTree(HOME, {
      '.gitconfig': `[commit]\ngpgSign=yes\n[gpg]\nformat=ssh\n[user]\nsigningKey=${HOME}/key\n`,
    });
    const { remote } = await released({}, { env: { HOME } });
    expect(await git(remote.path, 'cat-file', 'commit', 'main')).toContain('BEGIN SSH SIGNATURE');
  });

  test('is refused in the preflight for a file or a branch that is not there', async () => {
    const remote = await gitRemote({
      [FILE]: VALUES,
      link: { link: FILE },
      latin: Buffer.from('a: \xe9', 'latin1'),
    });
    await git(remote.path, 'tag', 'v1', 'main');
    for (const [options, message] of [
      [{ file: 'none.yaml' }, 'none.yaml: is not on main'],
      [{ file: 'envs' }, 'is a folder'],
      [{ file: 'link' }, 'is a symbolic link'],
      [{ file: 'latin' }, 'is not UTF-8'],
      [{ branch: 'master' }, 'has no branch master'],
      [{ branch: 'v1' }, 'has no branch v1'],
    ]) {
      const { notices } = await ownerOf(remote.path, options).preflight(change, call);
      expect(notices).toMatchObject([{ severity: 'error', message: expect.stringContaining(message) }]);
    }
    const noGit = await failure(ownerOf(remote.path, { env: { PATH: scratch() } }).preflight(change, call));
    expect(noGit).toMatchObject({ code: 'GIT_UNAVAILABLE', message: 'git is not on the PATH' });
  });

  test.each([
    ['--upload-pack=x', {}],
    ['https://ci:secret/1@host.invalid/x', {}],
    ['ssh://ci:secret@host.invalid/x', {}],
    ['x', { branch: 'a:b' }],
    ['x', { pushTo: '-f' }],
    ['x', { pushTo: 'refs/heads/main' }],
    ['x', { file: 'a/../../b' }],
  ])('takes no options such as %s %j', (repository, options) => {
    expect(() => ownerOf(repository, options)).toThrow(
      expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.not.stringContaining('secret') }),
    );
  });

  test.each([
    'https://ci:secret@host.invalid:8443/group/shop/config.git/',
    'git@host.invalid:shop/config.git',
    '/srv/shop/config',
  ])('to %s has a short name', (repository) => {
    expect(ownerOf(repository).name).toBe('git repository shop/config');
  });

  test('shows no secret of a value in a dry run', async () => {
    const remote = await gitRemote({ [FILE]: VALUES });
    const images = [{ ...change.images[0], values: { replicas: 'hunter22 https://me:pw@db.test' } }];
    const owner = ownerOf(remote.path, { secrets: ['hunter22'] });
    const { actions } = await owner.preflight({ ...change, images }, call);
    expect(actions[0]).toBe('set replicas to *** https://***@db.test');
  });

  test('that a hook refuses leaves nothing behind', async () => {
    const remote = await gitRemote({ [FILE]: VALUES });
    remote.hook('pre-receive', 'echo main is protected; exit 1');
    expect(await failure(ownerOf(remote.path).apply(change, call))).toMatchObject({
      code: 'REFUSED_PUSH',
      message: expect.stringContaining('pre-receive hook declined: remote: main is protected'),
      hint: expect.stringContaining('pushTo'),
    });
    const { hint } = await failure(ownerOf(remote.path).apply({ ...change, kind: 'rollback' }, call));
    expect(hint).toMatch(/^Allow this login to push to main, or .* put the earlier images into /);
    expect(await remote.subjects()).toEqual(['Change']);
  });

  test('and others at the same moment all arrive', async () => {
    const remote = await gitRemote({ [FILE]: VALUES });
    await Promise.all(['api', 'web'].map((name) => ownerOf(remote.path).apply(changeOf(name, [name]), call)));
    expect(await remote.read(FILE)).toBe(RELEASED);
  });
});

describe.concurrent('an undo', () => {
  test('finds its commit far back, behind a merge, and keeps later changes', async () => {
    const { remote, undo } = await released();
    await remote.push({ [FILE]: scaled(RELEASED) });
    const script = `for n in $(seq 12); do git commit --allow-empty -m More; done
      git merge --no-ff -m Merge $(git commit-tree -m Side -p HEAD~14 HEAD~14^{tree}) && git push "$0" main`;
    await git(remote.checkout, '-c', `alias.more=!sh -c '${script}'`, 'more', remote.path);
    expect((await undo()).state).toBe('undone');
    expect(await remote.read(FILE)).toBe(scaled(VALUES));
  });

  test('that a hook refuses names the commit to revert by hand, and takes that revert', async () => {
    const { remote, undo } = await released();
    remote.hook('pre-receive', 'exit 1');
    const { code, hint } = await failure(undo());
    const [, commit] = /run: git revert (\w+)\nTo finish the undo: hashroll rollback/.exec(hint) ?? [];
    expect([code, hint]).toEqual(['REFUSED_PUSH', expect.not.stringContaining('pushTo')]);

    remote.hook('pre-receive', 'true');
    await git(remote.checkout, 'pull', remote.path, 'main');
    await git(remote.checkout, 'revert', '--no-edit', commit);
    await git(remote.checkout, 'push', remote.path, 'main');
    expect(await undo()).toEqual({ state: 'undone', summary: 'main has the earlier images again' });
    expect(await remote.read(FILE)).toBe(VALUES);
  });

  test('finds its commit in a history that was rewritten', async () => {
    const { remote, undo } = await released();
    const root = await git(remote.path, 'commit-tree', '-m', 'New root', 'main~^{tree}');
    const message = await git(remote.path, 'log', '-1', '--format=%B', 'main');
    await git(
      remote.path,
      'update-ref',
      'refs/heads/main',
      await git(remote.path, 'commit-tree', '-m', message, '-p', root, 'main^{tree}'),
    );
    expect((await undo()).state).toBe('undone');
    expect(await remote.read(FILE)).toBe(VALUES);
  });

  test("leaves someone's later image, and reverts the other service", async () => {
    const { remote, owner, undo } = await released();
    await remote.push({ [FILE]: RELEASED.replace(reference('api'), 'hotfix') });
    await owner.apply(change, call);
    const result = await undo();
    expect(result).toEqual({
      state: 'superseded',
      cause: expect.stringMatching(/changed api .* reverts the rest/),
    });
    expect(await undo()).toEqual(result);
    expect(await remote.read(FILE)).toBe(VALUES.replace('old-api', 'hotfix'));
  });

  test('leaves the same images if someone has put them there again', async () => {
    const { remote, undo } = await released();
    await remote.push({ [FILE]: VALUES });
    expect((await undo()).state).toBe('undone');
    await remote.push({ [FILE]: RELEASED });
    expect((await undo()).state).toBe('superseded');
    expect(await remote.subjects()).toHaveLength(4);
  });

  test('reverts neither images that were there before, nor the commit that then sets the old ones', async () => {
    const { remote, owner, receipt, undo } = await released({ [FILE]: RELEASED });
    expect(receipt.summary).toContain('had these images already');
    await owner.apply({ ...changeOf('r1', ['api'], 'b'), kind: 'rollback' }, call);
    expect(await undo()).toMatchObject({ state: 'undone', foundNothing: true });
    expect(await remote.subjects()).toEqual(['Roll back api in staging', 'Change']);
  });
});

test.concurrent('proposals gather on their branch, and start anew after a merge', async () => {
  const remote = await gitRemote({ [FILE]: VALUES });
  const owner = ownerOf(remote.path, { pushTo: 'release/staging' });
  expect(owner.proposesOnly).toBe(true);
  await owner.apply(changeOf('r1', ['api']), call);
  await owner.apply(changeOf('r2', ['api']), call);
  await remote.push({ 'other.txt': 'new' });
  await owner.apply(changeOf('r3', ['web']), call);
  expect(await remote.subjects('release/staging')).toEqual([
    'Deploy web to staging',
    'Deploy api to staging',
    'Change',
  ]);
  expect([await remote.read(FILE), await remote.read(FILE, 'release/staging')]).toEqual([VALUES, RELEASED]);
  expect((await owner.preflight(change, call)).state).toBe('differs');

  await git(remote.checkout, 'pull', '--no-rebase', '--no-edit', remote.path, 'release/staging');
  await remote.push({ [FILE]: scaled(RELEASED) });
  expect((await owner.preflight(change, call)).state).toBe('same');
  const next = changeOf('r4', ['api'], 'b');
  const checkpoint = await owner.checkpoint(next, call);
  await owner.apply(next, call);
  expect(await git(remote.path, 'rev-parse', 'release/staging~')).toBe(checkpoint);
  expect((await owner.undo(next, checkpoint, call)).state).toBe('undone');
  expect(await git(remote.path, 'diff', 'main', 'release/staging')).toBe('');
});

describe.concurrent('over HTTP', () => {
  test('the password is in no argument, error or credential store', async (context) => {
    const HOME = scratch({ '.gitconfig': '[credential]\nhelper=store\n' });
    const env = { HOME, GIT_TRACE: join(HOME, 'trace') };
    const { remote, server, owner, checkpoint } = await overHttp(context, undefined, { env });
    await owner.preflight(change, call);
    await owner.apply(change, call);
    expect(await remote.read(FILE)).toBe(RELEASED);

    remote.hook('pre-receive', `echo '${PASSWORD} may not'; exit 1`);
    const errors = await Promise.all([
      failure(owner.undo(change, checkpoint, call)),
      failure(ownerOf(`http://ci:w0rd@${server.host}/config.git`).preflight(change, call)),
      failure(ownerOf(`${server.url}/config.git`).checkpoint(change, call)),
    ]);
    expect(errors.map(({ code }) => code)).toEqual(['REFUSED_PUSH', 'GIT_DENIED', 'GIT_DENIED']);
    const shown = inspect([errors, owner.name]) + readFileSync(env.GIT_TRACE, 'utf8');
    expect(shown).toContain('remote-http');
    expect(shown).not.toContain('w0rd');
    expect(existsSync(join(HOME, '.git-credentials'))).toBe(false);
  });

  test("a name alone is a token, or gets its password from the user's helper", async (context) => {
    const { remote, server, checkpoint } = await overHttp(context);
    const HOME = scratch({
      '.gitconfig': '[credential]\nhelper=store\n',
      '.git-credentials': `http://other:x@${server.host}\nhttp://ci:${encodeURIComponent(PASSWORD)}@${server.host}\n`,
    });
    expect(await ownerOf(`http://ci@${server.host}/x`, { env: { HOME } }).checkpoint(change, call)).toBe(
      checkpoint,
    );
    const byToken = await serveGit(remote, { login: 'token:' });
    context.onTestFinished(() => byToken.stop());
    expect(await ownerOf(`http://token@${byToken.host}/x`).checkpoint(change, call)).toBe(checkpoint);
  });

  test('a push that loses a race goes on top', async (context) => {
    const { remote, owner } = await overHttp(context, async (run, { remote, number }) => {
      if (number === 1) await remote.push({ [FILE]: scaled(VALUES) });
      (await run())();
    });
    await owner.apply(change, call);
    expect(await remote.read(FILE)).toBe(scaled(RELEASED));
    expect(await remote.subjects()).toEqual(['Deploy api, web to staging', 'Change', 'Change']);
  });

  test('it gives up on a branch that never rests', async (context) => {
    const { remote, owner } = await overHttp(context, async (run, { remote }) => {
      await git(
        remote.path,
        'update-ref',
        'refs/heads/main',
        await git(remote.path, 'commit-tree', '-m', 'Change', '-p', 'main', 'main^{tree}'),
      );
      (await run())();
    });
    expect((await failure(owner.apply(change, call))).code).toBe('GIT_BUSY');
    expect(await remote.subjects()).toEqual(Array(9).fill('Change'));
  });

  test('a push whose request or answer is lost is made once', async (context) => {
    const { remote, owner, checkpoint } = await overHttp(
      context,
      async (run, { response, remote, number }) => {
        if (number > 1) await run();
        if (number === 2) await remote.push({ [FILE]: scaled(RELEASED) });
        response.writeHead(502).end();
      },
    );
    await owner.apply(change, call);
    expect((await owner.undo(change, checkpoint, call)).state).toBe('undone');
    expect(await remote.read(FILE)).toBe(scaled(VALUES));
    expect(await remote.subjects()).toHaveLength(4);
  });

  test('a push that cannot be checked is in doubt, and can be undone later', async (context) => {
    const { remote, owner, state, checkpoint } = await overHttp(
      context,
      async (run, { response, state, number }) => {
        const send = await run();
        state.isDown = number === 1;
        return state.isDown ? response.writeHead(502).end() : send();
      },
    );
    expect((await failure(owner.apply(change, call))).message).toContain('may or may not be on main');
    state.isDown = false;
    await owner.undo(change, checkpoint, call);
    expect(await remote.read(FILE)).toBe(VALUES);
  });

  test('a server that hangs meets the time-out, or the signal', async (context) => {
    const stop = new AbortController();
    const { remote, owner } = await overHttp(context, async () => stop.abort(new Error('stopped')));
    expect((await failure(owner.apply(change, { ...call, signal: stop.signal }))).message).toBe('stopped');
    const silent = await serveGit(remote, { login: 'a:b', around: async () => {} });
    context.onTestFinished(() => silent.stop());
    const waiting = ownerOf(`http://a:b@${silent.host}/x`, { commandTimeoutMs: 200 }).checkpoint(
      change,
      call,
    );
    expect((await failure(waiting)).message).toContain('no answer within 0.2 s');
  });
});

test
  .skipIf(lacksSshd)
  .concurrent('over ssh, a key works and an unknown host asks nothing', async ({ onTestFinished }) => {
    const [remote, { ssh, stop }] = await Promise.all([gitRemote({ [FILE]: VALUES }), startSshd()]);
    onTestFinished(stop);
    const over = (more) =>
      ownerOf(`${ssh.host}:${remote.path}`, {
        env: { GIT_SSH_COMMAND: `ssh ${ssh.args.join(' ')} ${more}` },
      });
    await over('').apply(change, call);
    expect(await remote.read(FILE)).toBe(RELEASED);
    expect((await failure(over('-o HostKeyAlias=unknown').checkpoint(change, call))).code).toBe('GIT_DENIED');
  });

const kustomize = tool('helm4/bin/kustomize');

test.skipIf(!kustomize).concurrent.each([
  ['no list', 'r.test/api:v1', ''],
  ['an empty list', 'r.test/api', 'images: []\n'],
  ['no entry', 'r.test/api@sha256:0', 'images:\n  - { name: db, newTag: "1" }'],
  ['a tag', 'r.test/api', 'images:\r\n- name: r.test/api\r\n  newTag: "1.10"\r\n'],
  ['a placeholder', 'app', 'images:\n- newName: r.test/api\n  name: app\n  tagSuffix: -dev\n'],
  ['another name', 'r.test/api', 'images:\n- name: r.test/api\n  newName: elsewhere\n'],
  ['a chain', 'app', 'images:\n- { name: app, newName: r.test/api }\n- { name: r.test/api, newTag: v1 }\n'],
])('kustomize builds the new image from a kustomization with %s', async (_name, written, images) => {
  const containers = [
    { name: 'api', image: written },
    { name: 'db', image: 'db:1' },
  ];
  const pod = JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'a' },
    spec: { containers },
  });
  const remote = await gitRemote({
    'pod.yaml': pod,
    'kustomization.yaml': `resources:\n- pod.yaml\n${images}`,
  });
  const api = { ...change.images[0], previous: 'r.test/api:v1', values: {} };
  await ownerOf(remote.path, { file: 'kustomization.yaml' }).apply({ ...change, images: [api] }, call);
  const folder = scratch({ 'pod.yaml': pod, 'kustomization.yaml': await remote.read('kustomization.yaml') });
  const { stdout } = await execa(kustomize, ['build', folder]);
  expect(stdout.match(/(?<=image: ).*/g)).toEqual([reference('api'), 'db:1']);
});
