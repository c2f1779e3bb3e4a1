import { createHash } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  approveServices,
  buildServices,
  deployServices,
  diagnoseServices,
  githubMatrix,
  gitlabPipeline,
  hashServices,
  revokeServices,
  rollbackServices,
  statusOfServices,
  verifyServices,
} from '@hashroll/project';
import { createRegistry } from '@hashroll/registry';
import { NODE_24, runAction } from '@hashroll/testkit/action';
import { hashroll } from '@hashroll/testkit/cli';
import { startFaultProxy } from '@hashroll/testkit/fault-proxy';
import { commit } from '@hashroll/testkit/git';
import { startHarbor } from '@hashroll/testkit/harbor';
import { pushImage } from '@hashroll/testkit/image';
import { lacks } from '@hashroll/testkit/machine';
import { MemoryPlatform } from '@hashroll/testkit/memory-platform';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { cosign, lacksCosign, newKeyPair } from '@hashroll/testkit/signing';
import { afterAll, beforeAll, describe, test } from 'vitest';

const [staging, other] = [newKeyPair(), newKeyPair()];
const SECRET = staging.privateKey.split('\n')[2];
const WITH_KEY = { STAGING_KEY: staging.privateKey };
const UNTRUSTED = { error: { code: 'REFUSED_UNTRUSTED' } };
/** A target of the test's own takes its place. */
const PLATFORM = { kubernetes: { deployment: 'api' } };
/** For runs that end before they ask the platform anything. */
const ON_ECS = { ecs: { cluster: 'shop', service: 'api', region: 'eu-west-1', profile: 'ci' } };

describe.skipIf(lacks('docker-registry', 'git', 'openssl')).concurrent('signed approvals', () => {
  let registry;
  let harbor;
  let made = 0;
  const client = createRegistry();
  beforeAll(async () => {
    [registry, harbor] = await Promise.all([startRegistry(), startHarbor()]);
  });
  afterAll(() => Promise.all([client.close(), registry.stop(), harbor.stop()]));

  /** `edit` changes a config in which staging signs, and production trusts it. */
  async function openShop(edit = () => {}, server = registry) {
    const path = `shop/api${made++}`;
    const repository = `${server.host}/${path}`;
    const config = {
      registries: { [server.host]: server.credentials },
      services: { api: { image: repository, context: 'api', algorithm: 'sha256' } },
      environments: {
        staging: { sign: { key: '${STAGING_KEY}' } },
        production: { from: 'staging', trust: ['keys/staging.pub'] },
      },
    };
    const cwd = scratch({
      'api/Dockerfile': 'FROM scratch\nCOPY . /\n',
      'keys/staging.pub': staging.publicKey,
      'keys/other.pub': other.publicKey,
    });
    function configure(change) {
      change(config.environments, config);
      writeTree(cwd, { 'hashroll.yaml': JSON.stringify(config) });
    }
    configure(edit);
    const warnings = [];
    const platforms = {};
    const base = { PATH: process.env.PATH, HOME: scratch(), GITLAB_USER_LOGIN: 'ada' };
    const at = (environment, env, more) => ({
      ...{ cwd, environment, env: { ...base, ...env }, ...more },
      onEvent: ({ event }) => event.type === 'warning' && warnings.push(event.code),
    });
    function targetsIn(environment) {
      platforms[environment] ??= new MemoryPlatform();
      return { api: platforms[environment].target() };
    }
    /** Stands in for a build of new sources. */
    async function release(version) {
      writeTree(cwd, { 'api/app': version });
      const [{ fingerprint }] = await hashServices(at(undefined, {}, { services: ['api'] }));
      const labels = { 'hashroll.fingerprint': fingerprint };
      const digest = await pushImage(server, `${path}:hr-${fingerprint}`, { labels });
      const forge = async () =>
        client.tag(repository, await client.getImage(repository, digest), `hr-${fingerprint}-staging`);
      return { fingerprint, digest, forge };
    }
    const first = (work) => async (environment, env, more) =>
      (await work(at(environment, env, { targets: targetsIn(environment), ...more })))[0];
    return {
      ...(await release('one')),
      ...{ cwd, path, repository, configure, release, at, warnings, platforms },
      cli: (line, env) => hashroll(line.split(' '), { cwd, env: { ...base, ...env } }),
      deploy: first(deployServices),
      rollback: first(rollbackServices),
      approve: first(approveServices),
      revoke: first(revokeServices),
      verify: first(verifyServices),
    };
  }

  test('the CLI signs by hand, verifies with no private key, and exits 3 after a revocation', async ({
    expect,
  }) => {
    const shop = await openShop();
    await commit(shop.cwd);
    expect((await shop.cli('approve --env staging --reason tested', WITH_KEY)).exitCode).toBe(0);
    const { exitCode, stdout, stderr } = await shop.cli('verify --env production');
    expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
    expect(stdout).toContain(`api: verified ${shop.repository}@${shop.digest.slice(0, 19)}\n`);
    expect(stdout).toMatch(/approved in staging by hand, .*Z, by ada, commit \w{7}\n {2}reason: tested\n/);

    await shop.revoke('staging', WITH_KEY, { reason: 'leaks memory' });
    await shop.forge();
    const refused = await shop.cli('verify --env staging --json');
    expect(refused.exitCode).toBe(3);
    expect(refused.json.error.hint).toContain('by ada: leaks memory');
  });

  test('a refusal suggests approving only its own service', async ({ expect }) => {
    const shop = await openShop();
    expect((await shop.verify('production')).error.hint).toContain('hashroll approve api --env staging');
  });

  test('a refusal does not suggest approving an image that failed its gates', async ({ expect }) => {
    const shop = await openShop(({ staging }) => {
      staging.targets = { api: { ...PLATFORM, gates: [{ command: ['false'] }] } };
    });
    const { release } = await shop.deploy('staging', WITH_KEY);
    const { exitCode, stderr } = await shop.cli('build --env production');
    expect([exitCode, stderr]).toEqual([
      3,
      expect.stringContaining(`failed its gates in release ${release}.`),
    ]);
    expect(stderr).not.toContain('hashroll approve');

    await shop.deploy('staging', WITH_KEY, { skipGates: 'an outage' });
    const targets = { api: shop.platforms.staging.target() };
    const [{ notes }] = await statusOfServices(shop.at('staging', WITH_KEY, { targets }));
    expect(notes).toEqual(['it went out with --skip-gates: an outage']);
  });

  test('a deploy announces its promotion once', async ({ expect }) => {
    const shop = await openShop(({ production }, { services }) => {
      production.images = { api: `${services.api.image}-live` };
    });
    await shop.approve('staging', WITH_KEY);
    const types = [];
    const onEvent = ({ event }) => types.push(event.type);
    const targets = { api: new MemoryPlatform().target() };
    const [result] = await deployServices({ ...shop.at('production'), targets, onEvent });
    expect(result).toMatchObject({ outcome: 'deployed', approved: true });
    expect(types.filter((type) => type === 'promoting')).toHaveLength(1);
  });

  test('no command and no flag takes a forged approval', async ({ expect }) => {
    const shop = await openShop();
    await shop.forge();
    for (const more of [
      {},
      { image: shop.digest },
      { skipGates: 'an incident' },
      { force: true },
      { dryRun: true },
    ])
      expect(await shop.deploy('production', {}, more)).toMatchObject(UNTRUSTED);
    expect(shop.platforms.production.calls).toEqual([]);
    expect(await shop.approve('production', {}, { digest: shop.digest })).toMatchObject(UNTRUSTED);
    const options = shop.at('production');
    expect((await githubMatrix(options)).services).toMatchObject([UNTRUSTED]);
    expect((await gitlabPipeline({ ...options, flags: [], resolveHits: true })).services).toMatchObject([
      UNTRUSTED,
    ]);
    const generated = await shop.cli('pipeline gitlab --env production --resolve-hits --cli-image hashroll');
    expect(generated.exitCode, generated.stderr).toBe(0);
    expect(generated.stderr).toMatch(/api: its build job will fail: .* \[JOB_WILL_FAIL]/);
    expect(generated.stdout).toContain('hashroll pipeline prepare');
    await expect(
      buildServices({ ...options, overrides: { image: `${harbor.host}/${shop.path}` }, dryRun: true }),
    ).rejects.toMatchObject({ code: 'INVALID_USAGE' });

    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      spec: { containers: [{ name: 'api', image: shop.repository }] },
    };
    writeTree(shop.cwd, { 'pod.json': JSON.stringify(pod) });
    const [render, build, check] = await Promise.all([
      shop.cli('render pod.json --env production'),
      shop.cli('build --env production'),
      shop.cli('check --env production --json'),
    ]);
    for (const run of [render, build])
      expect(run).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('is not signed') });
    expect(render.stdout).toBe('');
    expect(check).toMatchObject({
      json: { services: [{ found: false }] },
      stderr: expect.stringContaining('is not signed'),
    });
  });

  test.skipIf(!NODE_24)('nor does the Action, which verifies a signed one', async ({ expect }) => {
    const shop = await openShop(({ production }) => {
      production.targets = { api: ON_ECS };
    });
    const step = (command, environment, env) => runAction({ command, environment }, { cwd: shop.cwd, env });
    await shop.forge();
    for (const command of ['build', 'deploy'])
      expect(
        await step(command, 'production', { AWS_ENDPOINT_URL: `http://${registry.host}` }),
      ).toMatchObject({
        exitCode: 3,
        outputs: { outcome: 'refused' },
      });
    const approved = await step('approve', 'staging', WITH_KEY);
    expect(approved.outputs.outcome).toBe('approved');
    expect(JSON.stringify(approved)).not.toContain(SECRET);
    expect((await step('verify', 'production')).outputs).toMatchObject({
      outcome: 'verified',
      digest: shop.digest,
    });
  });

  test('an outage exits 1', async ({ expect, onTestFinished }) => {
    const proxy = await startFaultProxy(registry);
    onTestFinished(proxy.stop);
    const shop = await openShop(undefined, proxy);
    await shop.approve('staging', WITH_KEY);
    const fault = (_, response) => response.writeHead(503, { 'retry-after': '0' }).end();
    proxy.inject({ fault, match: /signed-/, forGood: true });
    expect(await shop.cli('verify --env production --json')).toMatchObject({
      exitCode: 1,
      json: { error: { code: 'REGISTRY_UNAVAILABLE' } },
    });
  });

  test('a deploy signs its gates, keeps them when run again, and hides the key from what it starts', async ({
    expect,
  }) => {
    const dump = (file) => ['sh', '-c', `env > ${file}`];
    const shop = await openShop(({ staging }) => {
      const steps = {
        gates: [{ command: dump('gate') }],
        preDeploy: [{ name: 'look', command: dump('step') }],
      };
      staging.targets = { api: { ...PLATFORM, ...steps } };
    });
    expect(await shop.deploy('staging', WITH_KEY)).toMatchObject({ outcome: 'deployed', approved: true });
    for (const file of ['gate', 'step']) {
      const seen = readFileSync(join(shop.cwd, file), 'utf8');
      expect(seen).toContain('GITLAB_USER_LOGIN=ada');
      expect(seen).not.toContain(SECRET);
    }
    const { approval } = await shop.verify('production');
    expect(approval).toMatchObject({
      manual: false,
      services: ['api'],
      gates: [{ name: 'command sh', outcome: 'passed' }],
    });
    expect(await shop.deploy('staging', WITH_KEY)).toMatchObject({ outcome: 'unchanged', approved: true });
    expect((await shop.verify('production')).approval).toEqual(approval);
    expect(await shop.deploy('production')).toMatchObject({ outcome: 'deployed' });
    expect(shop.warnings).toEqual([]);
  });

  test("the CLI hides the key from git, and from a program that AWS's SDK starts", async ({ expect }) => {
    const shop = await openShop(({ staging }) => {
      staging.targets = { api: ON_ECS };
    });
    await commit(shop.cwd);
    const bin = scratch({
      git: '#!/bin/sh\nenv >> "$SEEN/git.env"\nPATH=${PATH#*:} exec git "$@"\n',
      aws: '[profile ci]\ncredential_process = env > "$SEEN/aws.env"; false\n',
    });
    chmodSync(join(bin, 'git'), 0o755);
    const aws = { AWS_CONFIG_FILE: join(bin, 'aws'), AWS_ENDPOINT_URL: `http://${registry.host}` };
    const env = { ...WITH_KEY, ...aws, SEEN: bin, PATH: `${bin}:${process.env.PATH}` };
    for (const line of ['savings', 'status --env staging']) await shop.cli(line, env);
    for (const file of ['git.env', 'aws.env']) {
      const seen = readFileSync(join(bin, file), 'utf8');
      expect(seen).toContain('GITLAB_USER_LOGIN=ada');
      expect(seen).not.toContain(SECRET);
    }
  });

  test('a key that does not work stops a deploy before it starts, but not a dry run or an incident', async ({
    expect,
  }) => {
    const shop = await openShop();
    for (const env of [{}, { STAGING_KEY: staging.privateKey.replace('-----END', '') }]) {
      const error = await shop.deploy('staging', env).catch((thrown) => thrown);
      expect(error).toMatchObject({
        code: 'INVALID_CONFIG',
        message: expect.stringContaining('staging.sign.key'),
      });
      expect(JSON.stringify(error)).not.toContain(SECRET);
    }
    shop.configure(({ staging }) => {
      staging.sign = { command: ['false'], publicKey: 'keys/staging.pub' };
    });
    await expect(shop.deploy('staging')).rejects.toMatchObject({ code: 'SIGNING_FAILED' });
    expect(shop.platforms.staging.calls).toEqual([]);
    expect(await shop.deploy('staging', {}, { dryRun: true })).toMatchObject({ outcome: 'deployed' });
    expect(shop.warnings).toEqual(['KEY_UNAVAILABLE']);
    expect(await shop.deploy('staging', {}, { skipGates: 'the KMS is down' })).toMatchObject({
      outcome: 'deployed',
      approved: false,
    });
  });

  test('a chain of environments checks each link by its own key, across repositories', async ({ expect }) => {
    const keyFile = join(scratch({ key: other.privateKey }), 'key');
    const shop = await openShop((environments, { services }) => {
      const images = (name) => ({ api: `${services.api.image}-${name}` });
      environments.dev = {
        sign: { command: ['openssl', 'dgst', '-sha256', '-sign', keyFile], publicKey: other.publicKey },
      };
      Object.assign(environments.staging, {
        from: 'dev',
        trust: 'keys/other.pub',
        images: images('staging'),
      });
      environments.production.images = images('live');
    });
    expect(await shop.approve('staging', WITH_KEY)).toMatchObject({ outcome: 'refused' });
    await shop.approve('dev');
    expect(await shop.deploy('production')).toMatchObject({ error: { code: 'REFUSED_NOT_APPROVED' } });
    expect(await shop.deploy('staging', WITH_KEY)).toMatchObject({ approved: true });
    expect(await shop.deploy('production')).toMatchObject({
      outcome: 'deployed',
      reference: `${shop.repository}-live@${shop.digest}`,
    });
    expect(await shop.verify('staging')).toMatchObject({ approval: { environment: 'dev', manual: true } });
  });

  test('a rotation takes both keys, and a revoked image is not signed again by moving its tag back', async ({
    expect,
  }) => {
    const shop = await openShop();
    const trust = (...keys) => shop.configure(({ production }) => Object.assign(production, { trust: keys }));
    const NEW_KEY = { STAGING_KEY: other.privateKey };
    await shop.deploy('staging', WITH_KEY);
    await shop.approve('staging', NEW_KEY, { dryRun: true });
    expect(shop.warnings).toEqual(['KEY_NOT_TRUSTED']);
    trust('keys/other.pub', 'keys/staging.pub');
    expect(await shop.verify('production')).toMatchObject({ outcome: 'verified' });
    trust('keys/other.pub');
    expect(await shop.verify('production')).toMatchObject(UNTRUSTED);
    await shop.deploy('staging', NEW_KEY);
    expect(await shop.verify('production')).toMatchObject({ approval: { unchanged: true } });

    await shop.revoke('staging');
    expect(shop.warnings).toContain('REVOCATION_UNSIGNED');
    await shop.forge();
    expect(await shop.deploy('staging', NEW_KEY)).toMatchObject({
      approved: false,
      notApproved: expect.stringContaining('withdrawn'),
    });
    expect(await shop.verify('production')).toMatchObject({ outcome: 'refused' });
  });

  test('a deploy that rolls nothing does not sign over a revocation that it has just missed', async ({
    expect,
    onTestFinished,
  }) => {
    const proxy = await startFaultProxy(registry);
    onTestFinished(proxy.stop);
    const shop = await openShop(undefined, proxy);
    await shop.deploy('staging', WITH_KEY);
    const { digest: revoked, fingerprint } = shop;
    const tombstone = JSON.stringify({ revoked, fingerprint, environment: 'staging', round: 0 });
    proxy.inject({
      match: new RegExp(createHash('sha256').update(tombstone).digest('hex')),
      async fault(_, response) {
        await shop.revoke('staging', WITH_KEY, { reason: 'leaks memory' });
        response.writeHead(404).end();
      },
    });
    expect(await shop.deploy('staging', WITH_KEY)).toMatchObject({ approved: false });
    expect((await shop.verify('production')).error.hint).toContain('leaks memory');
  });

  test('an approval covers the services that share the image, and no other of that repository', async ({
    expect,
  }) => {
    const shop = await openShop((_, { services }) => {
      Object.assign(services, { worker: services.api, web: { ...services.api, salt: 'web' } });
    });
    await shop.approve('staging', WITH_KEY, { services: ['api'] });
    expect(await shop.verify('production', {}, { services: ['worker'] })).toMatchObject({
      approval: { services: ['api', 'worker'] },
    });
    const asWeb = { targets: { web: new MemoryPlatform().target() }, image: shop.digest };
    expect(await shop.deploy('production', {}, asWeb)).toMatchObject(UNTRUSTED);
  });

  test('rollback --to needs a signed approval that stands, and undoing the latest release needs none', async ({
    expect,
  }) => {
    const shop = await openShop(({ production }) => {
      production.trust = undefined;
    });
    await shop.forge();
    const releases = [(await shop.deploy('production')).release];
    shop.configure(({ production }) => Object.assign(production, { trust: 'keys/staging.pub' }));
    const digests = [shop.digest];
    for (const version of ['two', 'three', 'four', 'five']) {
      digests.push((await shop.release(version)).digest);
      await shop.approve('staging', WITH_KEY);
      releases.push((await shop.deploy('production')).release);
    }
    for (const digest of [digests[1], digests[3]]) await shop.revoke('staging', WITH_KEY, { digest });
    const back = (index) => shop.rollback('production', {}, { to: releases[index] });
    expect(await back(0)).toMatchObject(UNTRUSTED);
    expect(await back(1)).toMatchObject({ error: { code: 'REFUSED_NOT_APPROVED' } });
    expect(await shop.rollback('production')).toMatchObject({
      outcome: 'rolled-back',
      reference: `${shop.repository}@${digests[3]}`,
    });
    expect(await back(2)).toMatchObject({
      outcome: 'rolled-back',
      reference: `${shop.repository}@${digests[2]}`,
    });
  });

  test('trust on XXH64 gets a warning', async ({ expect }) => {
    const shop = await openShop((_, { services }) => {
      services.api.algorithm = undefined;
    });
    await shop.approve('staging', WITH_KEY);
    expect(await buildServices(shop.at('production'))).toMatchObject([{ outcome: 'reused' }]);
    expect(shop.warnings).toEqual(['WEAK_FINGERPRINT']);
    const [{ findings }] = await diagnoseServices(shop.at(undefined, {}, { offline: true }));
    expect(findings).toContainEqual(expect.objectContaining({ code: 'WEAK_FINGERPRINT' }));
  });

  test('the key reaches no build: not as a file of the context, a flag or a build arg', async ({
    expect,
  }) => {
    const shop = await openShop(({ staging }) => {
      staging.sign = { keyFile: 'api/ops/staging.key' };
    });
    writeTree(shop.cwd, { 'api/ops/staging.key': staging.privateKey });
    for (const exclude of [[], ['ops']]) {
      const [{ error }] = await buildServices(
        shop.at(undefined, {}, { overrides: { exclude }, force: true }),
      );
      expect(error.message).toContain('would receive ops/staging.key');
    }
    shop.configure(({ staging }) => Object.assign(staging, { sign: { key: '${STAGING_KEY}' } }));
    const overrides = { buildArgs: [`A=${staging.privateKey}`] };
    await expect(buildServices(shop.at(undefined, WITH_KEY, { overrides }))).rejects.toThrow(
      'holds the signing key',
    );
    shop.configure((_, { services }) => Object.assign(services.api, { buildArgs: { A: '${STAGING_KEY}' } }));
    await expect(buildServices(shop.at(undefined, WITH_KEY))).rejects.toThrow('only sign may read');
    shop.configure((environments, { services }) => {
      environments.staging.sign = { key: staging.privateKey };
      services.api = { image: services.api.image, dockerfile: 'api/Dockerfile' };
    });
    const [{ error }] = await buildServices(shop.at());
    expect(error.message).toContain('would receive hashroll.yaml');
  });

  test.for([
    ['needs from', { production: { trust: 'keys/staging.pub' } }],
    ['at least one', { production: { from: 'staging', trust: [] } }],
    ['at least one', { production: { from: 'staging', trust: '${UNSET:-}' } }],
    ["can't be read: ENOENT", { production: { from: 'staging', trust: 'keys/gone.pub' } }],
    ['is a private one', { production: { from: 'staging', trust: [staging.privateKey] } }],
    ['not the name of a file', { production: { sign: { keyFile: staging.privateKey } } }],
    ['the name of a file, and not a key', { production: { sign: { key: process.execPath } } }],
    ['write ${HOME} for ~', { production: { sign: { keyFile: '~/staging.key' } } }],
    ['${EMPTY}, which is set but empty', { production: { sign: { key: '${EMPTY}' } } }],
    ['unknown key', { production: { sign: { [staging.privateKey]: '' } } }],
    ['must be a map', { production: { sign: staging.privateKey } }],
    ['exactly one of', { production: { sign: {} } }],
    ['together', { production: { sign: { command: ['true'] } } }],
  ])('a config is refused with "%s"', async ([words, environments], { expect }) => {
    const config = { services: { api: { image: `${registry.host}/api` } }, environments };
    const cwd = scratch({ Dockerfile: 'FROM scratch', 'hashroll.yaml': JSON.stringify(config) });
    const error = await approveServices({ cwd, env: { EMPTY: '' }, environment: 'production' }).catch(
      (thrown) => thrown,
    );
    expect(error.code).toBe('INVALID_CONFIG');
    expect(`${error.message} ${error.hint}`).toContain(words);
    expect(JSON.stringify(error)).not.toContain(SECRET);
  });

  test.skipIf(lacksCosign).for([
    [3, 'distribution'],
    [3, 'harbor'],
    [2, 'distribution'],
    [2, 'harbor'],
  ])('cosign %i verifies a promoted approval on %s, with no network', async ([version, name], { expect }) => {
    const server = name === 'harbor' ? harbor : registry;
    const shop = await openShop(({ production }, { services }) => {
      production.images = { api: `${services.api.image}-live` };
    }, server);
    await shop.approve('staging', WITH_KEY);
    const [{ reference }] = await buildServices(shop.at('production'));
    const { username, password } = server.credentials;
    const mediaType = 'application/vnd.dev.sigstore.trustedroot+json;version=0.1';
    const emptyRoot = join(scratch({ root: JSON.stringify({ mediaType }) }), 'root');
    const verify = (key) =>
      cosign(version, server.host, [
        ...['verify-attestation', '--key', join(shop.cwd, key), '--insecure-ignore-tlog'],
        ...[
          '--type',
          'urn:hashroll:approval:v1',
          `--registry-username=${username}`,
          `--registry-password=${password}`,
        ],
        ...(version === 2 ? ['--new-bundle-format', '--trusted-root', emptyRoot] : []),
        reference,
      ]);
    const [good, bad] = await Promise.all([verify('keys/staging.pub'), verify('keys/other.pub')]);
    expect(good.exitCode, good.stderr).toBe(0);
    const { predicate } = JSON.parse(Buffer.from(JSON.parse(good.stdout).payload, 'base64').toString());
    expect(predicate).toMatchObject({ fingerprint: shop.fingerprint, environment: 'staging', by: 'ada' });
    expect(bad).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/signature/) });
  });
});
