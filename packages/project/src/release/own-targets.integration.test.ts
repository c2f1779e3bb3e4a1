import { pushImage } from '@hashroll/testkit/image';
import { lacks } from '@hashroll/testkit/machine';
import { IMAGES, MemoryPlatform } from '@hashroll/testkit/memory-platform';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deployServices, rollbackServices, statusOfServices } from '../index';

async function shop(targets = {}) {
  const registry = await startRegistry();
  onTestFinished(registry.stop);
  const image = `${registry.host}/api@${await pushImage(registry, 'api:next')}`;
  const config = {
    ignoreWarnings: ['ACCEPTED'],
    services: { api: { image: `${registry.host}/api` } },
    environments: { staging: { targets } },
  };
  const platform = new MemoryPlatform();
  const options = {
    cwd: scratch({ 'hashroll.yaml': JSON.stringify(config) }),
    env: { PATH: process.env.PATH, HOME: scratch() },
    environment: 'staging',
    targets: { api: platform.target() },
  };
  return { image, platform, options, registry };
}

const gate = (passed) => ({
  name: 'own',
  intervalMs: 60_000,
  start: () => ({ judge: async () => ({ passed, detail: 'told to' }) }),
});

describe.skipIf(lacks('docker-registry'))("a caller's own targets and gates", () => {
  test('serve deploy, status and rollback for a service with no target in the config', async () => {
    const { image, platform, options } = await shop();
    expect(await deployServices({ ...options, image })).toMatchObject([{ name: 'api', outcome: 'deployed' }]);
    expect(await statusOfServices({ ...options, services: ['api'] })).toMatchObject([
      { reference: image, previous: IMAGES.initial },
    ]);
    expect(await rollbackServices({ ...options, services: ['api'] })).toMatchObject([
      { outcome: 'rolled-back' },
    ]);
    expect(platform.running()).toEqual([IMAGES.initial, IMAGES.initial]);
  });

  test('give no accepted warning, in a deploy or in a return to an earlier release', async () => {
    const { options, platform, registry } = await shop();
    const notices = ['ACCEPTED', 'OTHER'].map((code) => ({ severity: 'warning', code, message: code }));
    const targets = { api: platform.target({ preflight: async () => ({ plan: undefined, notices }) }) };
    const results = [];
    for (const tag of ['1', '2', '3']) {
      const image = await pushImage(registry, `api:${tag}`, { labels: { tag } });
      results.push(...(await deployServices({ ...options, targets, image })));
    }
    results.push(...(await rollbackServices({ ...options, targets, to: results[0].release })));
    expect(results).toMatchObject(Array(4).fill({ notices: [{ code: 'OTHER' }] }));
  });

  test.each([
    ['true', false, 'the gate own failed'],
    ['false', true, 'the gate command false failed'],
  ])("judge beside the config's gate %s", async (program, passes, cause) => {
    const { image, options } = await shop({
      api: { kubernetes: { deployment: 'api' }, gates: [{ command: [program] }] },
    });
    expect(await deployServices({ ...options, image, gates: { api: [gate(passes)] } })).toMatchObject([
      { outcome: 'rolled-back', cause: expect.stringContaining(cause) },
    ]);
  });

  test('what has passed is approved though the job is cancelled just then', async () => {
    const { options, registry } = await shop();
    const labels = { 'hashroll.fingerprint': `v1-${'a'.repeat(32)}` };
    const image = await pushImage(registry, 'api:labelled', { labels });
    const stop = new AbortController();
    const platform = new MemoryPlatform();
    const targets = {
      api: platform.target({ close: async () => platform.record?.state === 'done' && stop.abort() }),
    };
    expect(await deployServices({ ...options, image, targets, signal: stop.signal })).toMatchObject([
      { outcome: 'deployed', approved: true },
    ]);
    expect(stop.signal.aborted).toBe(true);
  });

  test.each(['gates', 'targets'])('a misspelt name in %s changes nothing', async (key) => {
    const { image, platform, options } = await shop();
    await expect(deployServices({ ...options, image, [key]: { apo: [] } })).rejects.toMatchObject({
      code: 'INVALID_SERVICE',
    });
    expect(platform.calls).toEqual([]);
  });
});
