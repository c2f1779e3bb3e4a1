import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cliEnvironment, hashroll } from '@hashroll/testkit/cli';
import { digestAt } from '@hashroll/testkit/image';
import { readKanikoImage } from '@hashroll/testkit/kaniko';
import { lacks } from '@hashroll/testkit/machine';
import { pipelineShop } from '@hashroll/testkit/pipeline-shop';
import { startRegistry, type TestRegistry } from '@hashroll/testkit/registry';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

const SCRIPT = '.hashroll/jobs/api/build.sh';

describe.skipIf(lacks('docker-registry', 'htpasswd'))('pipeline prepare and finish', () => {
  let server: TestRegistry;
  beforeAll(async () => {
    server = await startRegistry({ auth: 'htpasswd' });
  });
  afterAll(() => server.stop());

  function jobs(shop = pipelineShop(server), variables = {}) {
    const env = { ...shop.env, CI_COMMIT_REF_NAME: 'main', CI_COMMIT_SHA: 'a'.repeat(40), ...variables };
    const run = (step, ...args) =>
      hashroll(['pipeline', step, 'api', '--json', ...args], { cwd: shop.root, env });
    return {
      ...shop,
      prepare: (...args) => run('prepare', ...args),
      finish: (...args) => run('finish', ...args),
      build: () =>
        execa('sh', [SCRIPT], {
          cwd: shop.root,
          env: cliEnvironment(env),
          extendEnv: false,
          reject: false,
          all: true,
        }),
      read: (path) => readFileSync(join(shop.root, path), 'utf8'),
      digestAt: (tag) => digestAt(server, `${shop.project}/api:${tag}`),
    };
  }

  test('nothing finds an image before finish has checked it, and a later hit reads no file', async () => {
    const ci = jobs();
    const { fingerprint, outcome } = (await ci.prepare()).json.services[0];
    expect(outcome).toBe('needs-build');
    expect((await ci.build()).exitCode).toBe(0);
    expect(await ci.digestAt(`hr-${fingerprint}`)).toBeUndefined();

    const [built] = (await ci.finish(`--fingerprint=${fingerprint}`)).json.services;
    expect(built).toMatchObject({ outcome: 'built', tags: ['main-aaaaaaa'], fingerprint });
    expect(await ci.digestAt(`hr-${fingerprint}`)).toBe(built.digest);
    expect(ci.read('.hashroll/jobs/api/report.env')).toContain(`HASHROLL_API_DIGEST=${built.digest}\n`);
    expect((await ci.finish()).json.services[0].digest).toBe(built.digest);

    writeTree(ci.root, { 'api.js': 'not read' });
    await ci.prepare(`--fingerprint=${fingerprint}`, '--tag=again');
    expect(await ci.digestAt('again')).toBe(built.digest);
    expect(await ci.build()).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('nothing to build'),
    });
  });

  test('concurrent pipelines settle on one digest', async () => {
    const first = jobs();
    const root = scratch();
    cpSync(first.root, root, { recursive: true });
    const second = jobs({ ...first, root }, { CI_COMMIT_REF_NAME: 'other' });
    await Promise.all([first.prepare(), second.prepare()]);
    for (const ci of [first, second]) expect((await ci.build()).exitCode).toBe(0);
    const [winner] = (await first.finish()).json.services;
    expect((await second.finish()).json.services[0]).toMatchObject({
      outcome: 'reused',
      digest: winner.digest,
    });
    expect(await first.digestAt('other-aaaaaaa')).toBe(winner.digest);
  });

  test('a miss that the policy refuses fails the build job, and a pushed candidate is no way around it', async () => {
    const ci = jobs();
    const { fingerprint } = (await ci.prepare()).json.services[0];
    await ci.build();
    for (const gate of [['--env=production', '--force'], ['--require-existing']]) {
      expect((await ci.finish(...gate)).exitCode).toBe(3);
    }
    expect(await ci.digestAt(`hr-${fingerprint}`)).toBeUndefined();

    expect(await ci.prepare('--env=production')).toMatchObject({ exitCode: 0 });
    expect(await ci.build()).toMatchObject({
      exitCode: 3,
      stdout: expect.stringContaining('approved in staging'),
    });
  });

  test('an image with another label, or none pushed, is not marked', async () => {
    const ci = jobs(
      pipelineShop(server, { tree: { Dockerfile: 'FROM scratch\nLABEL hashroll.fingerprint=x\n' } }),
    );
    expect((await ci.finish()).json.error.message).toContain('was prepared');
    const { fingerprint } = (await ci.prepare()).json.services[0];
    expect((await ci.finish()).json.error.message).toContain('does not exist');
    await ci.build();
    expect((await ci.finish()).json.error).toMatchObject({
      message: expect.stringContaining('has the label'),
    });
    expect(await ci.digestAt(`hr-${fingerprint}`)).toBeUndefined();
  });

  test("a miss whose inputs differ from the parent's fails, and leaves no script", async () => {
    const ci = jobs();
    const { fingerprint } = (await ci.prepare()).json.services[0];
    writeTree(ci.root, { 'api.js': 'two' });
    const run = await ci.prepare(`--fingerprint=${fingerprint}`);
    expect([run.exitCode, run.json.error.code]).toEqual([1, 'INPUTS_CHANGED']);
    expect(existsSync(join(ci.root, SCRIPT))).toBe(false);
  });

  test('variables stay variables in the script', async () => {
    const values = {
      LICENCE: "it's $(a)\nlicence",
      BARE: 'bare-value',
      NPM_TOKEN: 'npm-token-value',
      PW: server.credentials.password,
    };
    const shop = pipelineShop(server, {
      api: { buildArgs: { LICENCE: '<${LICENCE}>', LEVEL: '${UNSET:-low}', TEXT: '$${LICENCE}' } },
      config: { registries: { [server.host]: { username: 'ci', password: '${PW}' } } },
    });
    const ci = jobs(shop, { ...values, CI_REGISTRY_PASSWORD: undefined });
    const flags = ['--build-arg=BARE', `--build-arg=URL=x/${values.NPM_TOKEN}`];
    await ci.prepare(...flags);
    for (const value of ['$(a)', values.BARE, values.NPM_TOKEN, values.PW])
      expect(ci.read(SCRIPT)).not.toContain(value);

    await ci.build();
    const { call } = await readKanikoImage(server, (await ci.finish(...flags)).json.services[0].reference);
    expect(call.buildArgs).toEqual({
      LICENCE: `<${values.LICENCE}>`,
      LEVEL: 'low',
      TEXT: '${LICENCE}',
      BARE: values.BARE,
      URL: `x/${values.NPM_TOKEN}`,
    });
    expect(call.files.join()).not.toContain('.hashroll');
  });

  test("a secret in Kaniko's args stays a variable", async () => {
    const builder = { name: 'kaniko', args: ['--annotation=token=${SCAN_TOKEN}'] };
    const ci = jobs(pipelineShop(server, { config: { builder } }), { SCAN_TOKEN: 'scan-token-value' });
    await ci.prepare();
    expect(ci.read(SCRIPT)).toContain('--annotation=token=\'"${SCAN_TOKEN?');
    expect(ci.read(SCRIPT)).not.toContain('scan-token-value');
  });

  test('a password in the config is not copied into the script', async () => {
    const ci = jobs(pipelineShop(server, { config: { registries: { [server.host]: server.credentials } } }));
    const run = await ci.prepare();
    expect([run.exitCode, existsSync(join(ci.root, SCRIPT))]).toEqual([2, false]);
  });

  test('finish itself builds a service whose Kaniko is local', async () => {
    const shop = pipelineShop(server, { config: { builder: { name: 'kaniko', run: 'local' } } });
    const ci = jobs(shop);
    await ci.prepare();
    expect(existsSync(join(ci.root, SCRIPT))).toBe(false);
    expect((await ci.finish()).json.services[0].outcome).toBe('built');
  });
});
