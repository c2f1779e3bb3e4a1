import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { makeCertificate } from '@hashroll/testkit/certificate';
import { hashroll, loadedCode } from '@hashroll/testkit/cli';
import { startEcs } from '@hashroll/testkit/ecs';
import { BREAKER, imageNamed } from '@hashroll/testkit/ecs-rig';
import { forward, relay } from '@hashroll/testkit/forward';
import { serve } from '@hashroll/testkit/http-server';
import { digestAt, pushImage } from '@hashroll/testkit/image';
import { lacks } from '@hashroll/testkit/machine';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';

describe.skipIf(lacks('docker-registry', 'openssl'))('the bundled CLI on simulated ECS', () => {
  let registry;
  let repository;
  beforeAll(async () => {
    registry = await startRegistry();
    repository = `${registry.host}/shop/api`;
  });
  afterAll(() => registry.stop());
  const push = async () => `${repository}@${await pushImage(registry, 'shop/api')}`;

  async function project(image, settings = 'pollInterval: 5ms', simulation = {}) {
    const ecs = await startEcs({ image, desiredCount: 2, configuration: BREAKER, ...simulation });
    onTestFinished(ecs.stop);
    const files = {
      Dockerfile: 'FROM scratch\n',
      'hashroll.yaml': `
services:
  api: { image: "${repository}" }
environments:
  staging:
    targets:
      api:
        ecs: { cluster: shop, service: api, ${settings} }
`,
    };
    // Each run is on a fresh runner.
    const run = (args, env = {}) =>
      hashroll([...args, '--json'], { cwd: scratch(files), env: { ...ecs.env, ...env } });
    return {
      ecs,
      run,
      deploy: (reference, env) => run(['deploy', '--env', 'staging', '--image', reference], env),
    };
  }

  test('deploys, reports and rolls back, and exits 4 after the breaker', async () => {
    const [old, good, bad] = [await push(), await push(), await push()];
    const { ecs, run, deploy } = await project(old);
    ecs.state.images[bad] = 'crashes';
    expect(await deploy(good)).toMatchObject({
      exitCode: 0,
      json: { services: [{ outcome: 'deployed', previous: old }] },
    });
    const status = await run(['status', '--env', 'staging']);
    expect(status.json.services).toMatchObject([{ reference: good, previous: old, healthy: true }]);
    expect((await run(['rollback', '--env', 'staging'])).exitCode).toBe(0);
    expect(ecs.running()).toEqual([old, old]);

    const failed = await deploy(bad);
    expect(failed).toMatchObject({ exitCode: 4, json: { services: [{ outcome: 'rolled-back' }] } });
    expect(failed.stderr).toContain('exiting with 1');
    expect(failed.stderr).not.toContain('NodeVersionSupportWarning');
  });

  test('exits 3 on a deadlock, and warns of an image that the registry has lost', async () => {
    const lost = `${repository}@${imageNamed('lost').split('@')[1]}`;
    const { deploy } = await project(lost, 'minimumHealthyPercent: "75", maximumPercent: 125');
    const { exitCode, json } = await deploy(await push());
    expect(exitCode).toBe(3);
    expect(json.services[0].notices).toContainEqual(expect.objectContaining({ code: 'PREVIOUS_IMAGE_GONE' }));
  });

  test('exits 2 on a bad setting, or without a region', async () => {
    const image = await push();
    const bad = await (await project(image, 'maximumPercent: 50')).deploy(image);
    expect(bad).toMatchObject({ exitCode: 2, stdout: expect.stringContaining('must be at least 100') });
    const lost = await (await project(image)).deploy(image, { AWS_REGION: undefined });
    expect(lost).toMatchObject({ exitCode: 2, stdout: expect.stringContaining('no AWS region') });
  });

  test('only a deploy whose image ran, and stayed, records an approval', async () => {
    const old = await push();
    for (const [digit, desiredCount, behaviour, outcome, approved] of [
      ['1', 2, undefined, 'deployed', true],
      ['2', 2, 'crashes', 'rolled-back', false],
      ['3', 0, undefined, 'deployed', false],
      ['4', 2, 'scaled to zero after the preflight', 'deployed', false],
    ]) {
      const fingerprint = `v1-${digit.repeat(32)}`;
      const digest = await pushImage(registry, 'shop/api', {
        labels: { 'hashroll.fingerprint': fingerprint },
      });
      const { ecs, deploy } = await project(old, undefined, { desiredCount });
      if (behaviour === 'crashes') ecs.state.images[`${repository}@${digest}`] = behaviour;
      else if (behaviour)
        ecs.intercept = (action) => void (action === 'UpdateService' && ecs.act(action, { desiredCount: 0 }));
      expect((await deploy(digest)).json.services).toMatchObject([{ outcome, approved }]);
      expect(await digestAt(registry, `shop/api:hr-${fingerprint}-staging`)).toBe(
        approved ? digest : undefined,
      );
    }
  });

  test.each([
    ['api', true],
    ['[api, worker]', true],
    ['[api]', false],
  ])('container: %s changes the worker: %s', async (container, changes) => {
    const [old, good] = [await push(), await push()];
    const containerDefinitions = ['api', 'worker'].map((name) => ({ name, image: old }));
    const { ecs, deploy } = await project(old, `pollInterval: 5ms, container: ${container}`, {
      definition: { containerDefinitions },
    });
    expect((await deploy(good)).exitCode).toBe(0);
    expect(ecs.state.definitions[1].containerDefinitions).toMatchObject([
      { image: good },
      { image: changes ? good : old },
    ]);
  });

  test('reaches ECS and CloudWatch Logs through HTTPS_PROXY', async () => {
    const [old, bad] = [await push(), await push()];
    const { ecs, deploy } = await project(old, undefined, { images: { [bad]: 'crashes' } });
    const certificate = await makeCertificate(scratch());
    const aws = await serve(
      async (request, response) => relay(await forward(request, ecs.clientConfig.endpoint), response),
      certificate,
    );
    const tunnels = new Set();
    const proxy = createServer().on('connect', ({ url, headers }, socket) => {
      if (headers['proxy-authorization'] !== `Basic ${btoa('ci:p@ss')}`)
        return socket.end('HTTP/1.1 407 No\r\n\r\n');
      tunnels.add(url);
      const onward = connect(new URL(aws.url).port, '127.0.0.1').on('error', () => socket.destroy());
      socket.on('error', () => onward.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => Promise.all([aws.stop(), proxy.close()]));
    // Loopback is never proxied, so the endpoints have a name that only the proxy knows.
    const through = (password) => ({
      AWS_ENDPOINT_URL: 'https://registry.test',
      AWS_ENDPOINT_URL_CLOUDWATCH_LOGS: 'https://registry.test:8443',
      HTTPS_PROXY: `http://ci:${password}@127.0.0.1:${proxy.address().port}`,
      NODE_EXTRA_CA_CERTS: certificate.certFile,
    });

    expect(await deploy(bad, through('p%40ss'))).toMatchObject({
      exitCode: 4,
      stderr: expect.stringContaining('exiting with 1'),
    });
    expect([...tunnels]).toEqual(['registry.test:443', 'registry.test:8443']);
    const { stdout, stderr } = await deploy(bad, through('hunter2'));
    expect(stdout).toContain('407');
    expect(stdout + stderr).not.toContain('hunter2');
  });

  test('loads the AWS SDK only for a command that reaches ECS', async () => {
    const { run } = await project(await push());
    const loadsSdk = async (command) => {
      const code = await loadedCode(async (env) =>
        expect((await run([command, '--env', 'staging'], env)).exitCode).toBe(0),
      );
      return code.includes('AmazonEC2ContainerService');
    };
    expect(await loadsSdk('check')).toBe(false);
    expect(await loadsSdk('status')).toBe(true);
  });
});
