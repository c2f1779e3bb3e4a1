import { once } from 'node:events';
import { HashrollError } from '@hashroll/errors';
import { planStrategy } from '@hashroll/rollout';
import { serve } from '@hashroll/testkit/http-server';
import { IMAGES } from '@hashroll/testkit/memory-platform';
import { imageOf, MemoryShop } from '@hashroll/testkit/memory-shop';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { deploy, findStanding, proposeRelease } from '../index';

const call = { signal: new AbortController().signal, onEvent: () => {} };
const both = (version) => ({ api: version, web: version });
const outcomes = ({ services }) => services.map(({ outcome }) => outcome);
const gate = (judge) => ({
  name: 'check',
  intervalMs: 3_600_000,
  start: () => ({ judge: async () => ({ passed: (await judge()) !== false, detail: 'told to' }) }),
});

const failAt = (when, code) => (what) =>
  what === when && Promise.reject(new HashrollError(code, 'it failed'));

let server;
beforeAll(async () => {
  server = await serve((_, response) => response.end());
});
afterAll(() => server.stop());

async function open(settings = {}) {
  const shop = new MemoryShop(['api', 'web'], { via: true });
  await shop.deploy(both(1));
  shop.approved.clear();
  shop.owner.changes.length = 0;
  Object.assign(shop.owner, settings);
  return shop;
}

/** A service with smoke tests, whose platform has a copy to run them on. */
function smoked(shop, name, version, run) {
  const { host } = server;
  const target = shop.platforms[name].target({
    plan: ({ strategy = { kind: 'rolling' } }) =>
      planStrategy(strategy, { replicas: 2, sharesBy: 'weights' }),
    access: { reach: async () => ({ address: host, close: async () => {} }) },
  });
  return { version, target, smoke: [{ name: 'check', run: async () => ({ passed: run(), detail: '' }) }] };
}

describe.concurrent('a release under an owner', () => {
  test('is one change, after the steps and smoke tests of every service in their order', async () => {
    const shop = await open();
    const seen = [];
    const note = (name) => () => seen.push([name, shop.tasks.length, shop.owner.changes.length]) > 0;
    const result = await shop.deploy({
      web: { ...smoked(shop, 'web', 2, note('web')), dependsOn: ['api'] },
      api: { version: 2, preDeploy: [{ name: 'migrate', run: ['true'] }] },
    });

    expect(outcomes(result)).toEqual(['deployed', 'deployed']);
    expect(seen).toEqual([['web', 1, 0]]);
    expect([shop.owner.changes, shop.running(), shop.approved.size]).toEqual([
      ['deploy api web'],
      both(2),
      2,
    ]);
    expect(result.release).toMatchObject({ atomic: true, via: { owner: 'the owner', applied: 'change 1' } });
    expect(await shop.deploy(both(2))).toMatchObject({ release: undefined });
  });

  test.for([1, 2])('tells the owner nothing if a smoke test fails, with parallel %i', async (parallel) => {
    const shop = await open();
    const result = await shop.deploy({ api: 2, web: smoked(shop, 'web', 2, () => false) }, { parallel });
    expect(outcomes(result)).toEqual(['rolled-back', 'rolled-back']);
    expect(result.services.map(({ error }) => error.code)).toEqual(['RELEASE_FAILED', 'SMOKE_FAILED']);
    expect([shop.owner.changes, shop.running(), shop.approved.size]).toEqual([[], both(1), 0]);
  });

  test('is undone whole by one undo, also without atomic', async () => {
    const shop = await open();
    const result = await shop.deploy({ api: 2, web: 'bad' }, { atomic: false });
    expect(outcomes(result)).toEqual(['rolled-back', 'rolled-back']);
    expect([shop.owner.changes, shop.running()]).toEqual([['deploy api web', 'undo'], both(1)]);
    expect(await shop.target('web').status(call)).toMatchObject({ healthy: true });
    expect(shop.approved.size).toBe(0);
  });

  test('is undone whole if a service crashes at its last look', async () => {
    const shop = await open();
    let isVerified = false;
    const hook = (what) => {
      isVerified ||= what === 'verify web';
      if (isVerified && what === 'observe web') shop.platforms.web.crash(imageOf('web', 2));
    };
    expect(outcomes(await shop.deploy(both(2), { hook }))).toEqual(['rolled-back', 'rolled-back']);
    expect(shop.platforms.api.calls.filter((one) => one === 'write done')).toHaveLength(1);
  });

  test.for([
    ['checkpoint', 'GIT_DENIED', undefined, {}],
    ['checkpoint', 'REFUSED_PREFLIGHT', 'refused', {}],
    ['apply', 'REFUSED_PUSH', 'refused', {}],
    ['apply', 'REFUSED_PUSH', 'refused', { autoRollback: false }],
    ['apply', 'GIT_BUSY', undefined, {}],
  ])(
    'is no rollback if the owner fails at %s with %s and writes nothing',
    async ([when, code, outcome, more]) => {
      const shop = await open({ syncsLater: true });
      // An old version that is down must not turn this into a failed rollback.
      shop.platforms.web.crash(imageOf('web', 1));
      const result = await shop.deploy(both(2), { hook: failAt(when, code), ...more });

      expect(outcomes(result)).toEqual([outcome, outcome]);
      for (const { error, state } of result.services)
        expect([error.code, error.message, state]).toEqual([
          code,
          'no workload was changed: it failed',
          undefined,
        ]);
      expect([result.release.outcome, shop.owner.changes]).toEqual(['refused', []]);
      expect(shop.platforms.web.calls).not.toContain('restore');
      expect(await shop.target('api').status(call)).toMatchObject({ healthy: true });
      await shop.rollback({ names: ['api'] });
      expect(shop.running().api).toBe(0);
    },
  );

  test('gives each service the cause, and is undone, if the owner fails after it has written', async () => {
    const shop = await open();
    const { services, release } = await shop.deploy(both(2), { hook: failAt('applied', 'HELM_FAILED') });
    expect(release.via).toMatchObject({ failed: 'HELM_FAILED', undone: expect.any(String) });
    expect(services).toMatchObject(Array(2).fill({ outcome: 'rolled-back', cause: 'it failed' }));
    expect(shop.running()).toEqual(both(1));
  });

  test('waits out a sync that applies the change after its undo', async () => {
    const shop = await open({ syncsLater: true, syncs: false });
    const interrupt = new AbortController();
    const lateSync = [1, 1, 1, 2, 2, 1];
    let isUndone = false;
    const hook = (what) => {
      if (what === 'applied') interrupt.abort();
      isUndone ||= what === 'undone';
      if (isUndone && what === 'observe api' && lateSync.length > 0)
        shop.platforms.api.deployElsewhere(imageOf('api', lateSync.shift()));
    };
    const result = await shop.deploy({ api: 2 }, { hook, signal: interrupt.signal });
    expect([outcomes(result), lateSync, shop.warnings()]).toEqual([['rolled-back'], [], []]);
  });

  test('does not trust an empty undo after an interrupted write', async () => {
    const shop = await open({ syncsLater: true });
    const interrupt = new AbortController();
    const hook = (what) => what === 'apply' && Promise.reject(interrupt.abort());
    await shop.deploy({ api: { version: 2, timeoutMs: 1000 } }, { hook, signal: interrupt.signal });
    expect(shop.warnings()).toEqual(['UNDO_NOT_SEEN']);
  });

  test('takes its change back if a rollback came just before it', async () => {
    const shop = await open();
    const hook = (what) => what === 'apply' && shop.rollback();
    expect(outcomes(await shop.deploy(both(2), { hook }))).toEqual(['superseded', 'superseded']);
    expect([shop.owner.changes, shop.running()]).toEqual([['deploy api web', 'undo'], both(1)]);
  });

  test('waits for the sync of an image that only moves to another repository', async () => {
    const shop = await open({ syncsLater: true, syncs: false });
    const image = imageOf('api', 1).replace('registry.test', 'other.test');
    const { services } = await shop.deploy({ api: { version: 1, image, timeoutMs: 1000 } });
    expect([services[0].error?.code, shop.approved.size]).toEqual(['NOT_SYNCED', 0]);
    shop.owner.syncs = true;
    expect(outcomes(await shop.deploy({ api: { version: 1, image } }))).toEqual(['deployed']);
  });

  test("returns to what worked, and not to someone's stuck rollout that it replaced", async () => {
    const shop = await open();
    const { api } = shop.platforms;
    const [, old] = api.instances;
    shop.owner.write({ api: imageOf('api', 7) });
    api.crash(imageOf('api', 7));
    api.instances[1] = old;

    const untold = await shop.deploy({ api: smoked(shop, 'api', 2, () => false) });
    expect(untold.services).toMatchObject([
      { outcome: 'rolled-back', state: expect.stringMatching(/^the workload was not changed/) },
    ]);
    expect(shop.owner.changes).toEqual([]);
    expect(outcomes(await shop.deploy({ api: 'bad' }))).toEqual(['rolled-back']);
    expect([shop.owner.images.api, shop.running()]).toEqual([imageOf('api', 1), both(1)]);
  });

  test('takes back an image that was committed before it, if that fails its smoke test', async () => {
    const shop = await open({ syncsLater: true, syncs: false });
    shop.owner.write({ web: imageOf('web', 2) });
    await shop.deploy({
      api: { version: 2, timeoutMs: 1000 },
      web: { ...smoked(shop, 'web', 2, () => false), timeoutMs: 1000 },
    });
    expect(shop.owner.images).toEqual({ api: imageOf('api', 1), web: imageOf('web', 1) });
  });

  test('is not rolled back while the image that has failed its gates still serves', async () => {
    const shop = await open();
    shop.owner.write({ web: imageOf('web', 2) });
    const result = await shop.deploy({ api: 2, web: { version: 2, gates: [gate(() => false)] } });
    expect(result.services).toMatchObject([
      { outcome: 'rolled-back' },
      { outcome: 'failed', rejected: true },
    ]);
  });

  test('lets a fix of the chart through, though a copy of the broken workload would fail', async () => {
    const shop = await open({ setup: 'second' });
    shop.platforms.api.crash(imageOf('api', 1));
    const api = smoked(shop, 'api', 1, () => shop.platforms.api.setup === 'second');
    expect(outcomes(await shop.deploy({ api }))).toEqual(['deployed']);
  });

  test('approves no image whose smoke tests were skipped, even if the owner scales it up', async () => {
    const shop = await open();
    const { instances } = shop.platforms.api;
    shop.platforms.api.instances = [];
    const hook = (what) => what === 'apply' && Object.assign(shop.platforms.api, { instances });
    const api = smoked(shop, 'api', 2, () => false);
    expect((await shop.deploy({ api }, { hook })).services).toMatchObject([{ idle: true, approved: false }]);
    expect((await shop.deploy({ api })).services[0].error.code).toBe('SMOKE_FAILED');
    expect(shop.approved.size).toBe(0);
  });

  test("has no note of someone else's deploy once its refused image has been merged", async () => {
    const shop = await open({ syncsLater: true });
    await shop.deploy(both(2), { hook: failAt('apply', 'REFUSED_PUSH') });
    shop.owner.write({ api: imageOf('api', 2), web: imageOf('web', 9) });
    expect((await shop.target('api').status(call)).notes).toEqual([]);
    expect((await shop.target('web').status(call)).notes).toEqual([expect.stringContaining('someone else')]);
  });

  test.for([
    ['a smoke test fails', (shop) => ({ api: 2, web: smoked(shop, 'web', 2, () => false) }), []],
    ['one image stays', () => ({ api: 1, web: 'bad' }), ['web']],
    ['both change', () => ({ api: 2, web: 'bad' }), ['api', 'web']],
  ])('rolls back only the services that it has changed, if %s', async ([, wanted, changed]) => {
    const shop = await open();
    await shop.deploy(wanted(shop));
    const rolling = shop.events.filter(({ event }) => event.type === 'rolling-back' && !event.unchanged);
    expect(rolling.map(({ service }) => service).sort()).toEqual(changed);
  });

  test('is undone after an interrupt', async () => {
    const shop = await open();
    const interrupt = new AbortController();
    const hook = (what) => what === 'applied' && interrupt.abort();
    const result = await shop.deploy(both(2), { hook, signal: interrupt.signal });
    expect([outcomes(result), shop.running()]).toEqual([['rolled-back', 'rolled-back'], both(1)]);
  });

  test('says what is committed and what runs if the sync never comes', async () => {
    const shop = await open({ syncsLater: true, syncs: false });
    const { services } = await shop.deploy({ api: { version: 2, timeoutMs: 1000 } });
    expect(services).toMatchObject([{ outcome: 'rolled-back', error: { code: 'NOT_SYNCED' } }]);
    expect(services[0].cause).toBe(
      `the owner has ${imageOf('api', 2)} (change 1), but after 1 s the workload has ${imageOf('api', 1)}`,
    );
    expect(shop.owner.images.api).toBe(imageOf('api', 1));
    expect([services[0].state, shop.warnings()]).toEqual([
      `${imageOf('api', 1)} is serving`,
      ['UNDO_NOT_SEEN'],
    ]);
  });

  test('fails, and is not superseded, if the owner sets some other image', async () => {
    const shop = await open();
    const hook = (what) => what === 'applied' && shop.platforms.api.deployElsewhere(IMAGES.other);
    const { services } = await shop.deploy({ api: { version: 2, timeoutMs: 1000 } }, { hook });
    expect(services).toMatchObject([{ outcome: 'rolled-back', error: { code: 'NOT_SYNCED' } }]);
    expect(shop.running()).toEqual(both(1));
  });

  test.for(['applied', 'verify api'])("leaves someone's change at %s, and undoes the rest", async (when) => {
    const shop = await open({ syncsLater: true });
    const hook = (what) => what === when && shop.owner.write({ api: imageOf('api', 9) });
    const result = await shop.deploy(both({ version: 2, timeoutMs: 2000 }), { hook });
    expect(outcomes(result)).toEqual(['superseded', 'rolled-back']);
    expect(result.release.via.undone).toMatch(/^someone else/);
    expect(result.services[1].cause).toBe('stopped, because api was superseded');
    expect([shop.running(), shop.approved.size]).toEqual([{ api: 9, web: 1 }, 0]);
  });

  test.for([both('bad'), { api: 2, web: 'bad' }])(
    'takes back an image that the owner had already',
    async (wanted) => {
      const shop = await open({ syncsLater: true, syncs: false });
      shop.owner.write({ web: IMAGES.neverReady, ...(wanted.api === 'bad' && { api: IMAGES.neverReady }) });
      shop.owner.syncs = true;
      expect(outcomes(await shop.deploy(wanted))).toEqual(['rolled-back', 'rolled-back']);
      expect(shop.running()).toEqual(both(1));
    },
  );

  test('tells an owner that lacks the image which the cluster has', async () => {
    const shop = await open();
    shop.owner.images.api = imageOf('api', 0);
    expect(outcomes(await shop.deploy(both(1)))).toEqual(['unchanged', 'unchanged']);
    expect(shop.owner.images.api).toBe(imageOf('api', 1));
  });

  test('judges a service whose image stays only if the owner changes its workload', async () => {
    const shop = await open();
    const passes = [];
    const approval = { grant: async (pass) => void passes.push(pass) };
    const web = { version: 1, gates: [gate(() => shop.platforms.web.setup === 'second')], approval };
    const first = await shop.deploy({ api: 2, web });
    expect(outcomes(first)).toEqual(['deployed', 'unchanged']);
    expect(first.release.services[1].gates).toBeUndefined();
    expect(passes).toEqual([{ gates: [], unchanged: true }]);

    shop.owner.setup = 'broken';
    expect((await shop.deploy({ api: 2, web })).services[1].error.code).toBe('GATE_FAILED');
    expect(shop.platforms.web.setup).toBe('first');
    shop.owner.setup = 'second';
    expect(outcomes(await shop.deploy({ api: 2, web }))).toEqual(['deployed', 'deployed']);
  });

  test('runs the smoke tests again if the owner changes more than the image', async () => {
    const shop = await open({ setup: 'broken' });
    const api = smoked(shop, 'api', 2, () => shop.platforms.api.setup !== 'broken');
    expect((await shop.deploy({ api })).services[0].error.code).toBe('SMOKE_FAILED');
    expect(shop.owner.changes).toEqual(['deploy api', 'undo']);
  });

  test('undoes nothing if one service has no automatic rollback, and status tells of its gates', async () => {
    const shop = await open();
    const web = { version: 2, gates: [gate(() => false)] };
    const result = await shop.deploy({ api: { version: 2, autoRollback: false }, web });
    expect([outcomes(result), shop.running()]).toEqual([['failed', 'failed'], both(2)]);
    const rejectedIn = async () => {
      const statuses = new Map([['web', await shop.target('web').status(call)]]);
      const standings = await findStanding({ environment: 'staging', history: shop.location(), statuses });
      return standings.get('web').rejectedIn;
    };
    expect(await rejectedIn()).toBe(result.release.id);
    await shop.deploy(both(2));
    expect(await rejectedIn()).toBeUndefined();
  });

  test('refuses to change a value that a service outside it shares', async () => {
    const shop = await open();
    const shared = { set: { image: '{reference}' }, repositories: [] };
    const via = { owner: shop.owner.owner(), services: new Map(Object.entries(both(shared))) };
    expect((await shop.deploy({ api: 2 }, { via })).services[0].cause).toContain('also the image of web');
    expect((await shop.deploy(both(2), { via })).services[0].cause).toContain('to different values');
    expect(shop.owner.changes).toEqual([]);
  });

  test('refuses to pin a repository that a service outside it shares', async () => {
    const shop = await open();
    const services = new Map(Object.entries(both({ set: {}, repositories: ['r.test/shared'] })));
    const via = { owner: { ...shop.owner.owner(), pinsByRepository: true }, services };
    expect((await shop.deploy({ api: 2 }, { via })).services[0].cause).toContain('web shares a repository');
    expect(outcomes(await shop.deploy(both(2), { via }))).toEqual(['deployed', 'deployed']);
  });

  test('changes nothing in a dry run, or without its owner', async () => {
    const shop = await open();
    const { services } = await shop.deploy(both(2), { dryRun: true });
    expect(services[0]).toMatchObject({ outcome: 'deployed', via: { planned: ['write the images'] } });
    expect(await deploy({ target: shop.target('api'), image: imageOf('api', 2) })).toMatchObject({
      outcome: 'refused',
    });
    expect([shop.owner.changes, shop.running()]).toEqual([[], both(1)]);
  });

  test("stops the owner's preflight, which has begun already, if a workload is refused", async () => {
    const shop = await open();
    const seen = [];
    const beginPreflight = async ({ images }, { signal }) => {
      seen.push(images.length);
      await once(signal, 'abort');
      seen.push('stopped');
    };
    const via = { owner: { ...shop.owner.owner(), beginPreflight }, services: new Map() };
    const result = await shop.deploy(both(2), { via, hook: failAt('observe web', 'REFUSED_LOCKED') });
    expect([outcomes(result), seen]).toEqual([
      ['refused', 'refused'],
      [2, 'stopped'],
    ]);
  });

  test('can be only proposed', async () => {
    const shop = await open({ syncs: false });
    const via = { owner: { ...shop.owner.owner(), proposesOnly: true }, services: new Map() };
    const services = [{ name: 'api', image: imageOf('api', 2) }];
    const result = await proposeRelease({ environment: 'staging', via, services });
    expect(result.services).toMatchObject([
      { outcome: 'proposed', approved: false, via: { applied: 'change 1' } },
    ]);
    await expect(shop.rollback({ via })).rejects.toMatchObject({ code: 'REFUSED_NO_WAY_BACK' });
  });
});

describe.concurrent('a rollback under an owner', () => {
  test('is one change, which goes back once and leaves the services that the release left', async () => {
    const shop = await open();
    await shop.deploy({ api: 2, web: 1 });
    expect(outcomes(await shop.rollback({ dryRun: true }))).toEqual(['rolled-back', 'unchanged']);
    expect(outcomes(await shop.rollback())).toEqual(['rolled-back', 'unchanged']);
    expect(outcomes(await shop.rollback())).toEqual(['unchanged', 'unchanged']);
    expect([shop.owner.changes, shop.running()]).toEqual([['deploy api', 'rollback api'], both(1)]);
  });

  test('is refused if the push is, and can then be repeated', async () => {
    const shop = await open();
    const refused = await shop.rollback({ hook: failAt('apply', 'REFUSED_PUSH') });
    expect([outcomes(refused), shop.running()]).toEqual([['refused', 'refused'], both(1)]);
    expect([outcomes(await shop.rollback()), shop.running()]).toEqual([
      ['rolled-back', 'rolled-back'],
      both(0),
    ]);
  });

  test('of a first install points to no earlier release', async () => {
    const shop = new MemoryShop(['api'], { via: true });
    const target = shop.platforms.api.target({
      observe: async () => {
        const { record, instances } = shop.platforms.api;
        const current = shop.owner.changes.length > 0 ? [record.next] : [];
        return { record, instances: current.length > 0 ? instances : [], current, settled: true };
      },
    });
    expect(outcomes(await shop.deploy({ api: { version: 1, target } }))).toEqual(['deployed']);
    const [{ error }] = (await shop.rollback()).services;
    expect([error.code, error.hint]).toEqual(['REFUSED_NO_WAY_BACK', expect.stringContaining('--image REF')]);
    expect(error.hint).not.toContain('--to');
  });

  test('does not pass over a release that changed only the chart', async () => {
    const shop = await open({ setup: 'second' });
    await shop.deploy(both(1));
    expect(outcomes(await shop.rollback())).toEqual(['unchanged', 'unchanged']);
    expect(shop.running()).toEqual(both(1));
  });

  test('leaves them also if the history is out of reach', async () => {
    const shop = await open();
    await shop.deploy({ api: 2, web: 1 });
    shop.registry.state = 'down';
    await shop.rollback();
    expect(shop.running()).toEqual(both(1));
  });

  test('returns to an earlier release, or takes one service back', async () => {
    const shop = await open();
    const { release } = await shop.deploy(both(2));
    await shop.deploy(both(3));
    await shop.deploy(both(4));
    await shop.rollback({ names: ['web'] });
    expect(shop.running()).toEqual({ api: 4, web: 3 });
    await shop.rollback({ to: release.id });
    expect([shop.owner.changes.at(-1), shop.running()]).toEqual(['rollback api web', both(2)]);
  });

  test("tells the check of an image whether the platform's record leads back to it", async () => {
    const shop = await open();
    const { release } = await shop.deploy(both(2));
    for (const version of [3, 4, 5]) await shop.deploy(both(version));
    const asked = [];
    const checkImage = async (image, { isOnRecord }) => void asked.push([image, isOnRecord]);
    const services = [{ name: 'api', target: shop.target('api'), checkImage }];
    for (const more of [{ each: true }, { to: release.id }]) await shop.rollback({ services, ...more });
    expect(asked).toEqual([
      [imageOf('api', 4), true],
      [imageOf('api', 2), false],
    ]);
  });

  test('leaves a later change that has yet to sync', async () => {
    const shop = await open({ syncsLater: true, syncs: false });
    shop.owner.write({ api: imageOf('api', 9) });
    expect(outcomes(await shop.rollback({ names: ['api'] }))).toEqual(['superseded']);
    expect(shop.owner.changes).toEqual([]);
  });
});
