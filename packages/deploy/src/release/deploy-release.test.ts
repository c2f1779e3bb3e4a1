import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError } from '@hashroll/errors';
import { IMAGES, MemoryPlatform } from '@hashroll/testkit/memory-platform';
import { imageOf, MemoryShop } from '@hashroll/testkit/memory-shop';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

const NAMES = ['auth', 'api', 'web'];
const all = (version) => Object.fromEntries(NAMES.map((name) => [name, version]));
const outcomes = ({ services }) =>
  Object.fromEntries(services.map(({ name, outcome, error }) => [name, outcome ?? error.code]));
const gate = (judge = async () => true) => ({
  name: 'check',
  intervalMs: 60_000,
  start: () => ({ judge: async () => ({ passed: await judge(), detail: 'told to' }) }),
});
const failing = gate(async () => false);

/** The order in which a kind of call reached the services. */
function recorder() {
  const calls = [];
  const of = (kind) => [
    ...new Set(calls.filter((call) => call.startsWith(kind)).map((call) => call.split(' ').at(-1))),
  ];
  return { hook: (what) => void calls.push(what), of };
}

describe('order', () => {
  test('follows dependsOn, and otherwise the order given', async () => {
    const shop = new MemoryShop(NAMES);
    const { hook, of } = recorder();
    const result = await shop.deploy({ web: { version: 1, dependsOn: ['api'] }, auth: 1, api: 1 }, { hook });
    expect(of('advance')).toEqual(['auth', 'api', 'web']);
    expect(result.services.map(({ name }) => name)).toEqual(['web', 'auth', 'api']);
    expect(shop.running()).toEqual(all(1));
  });

  test.each([1, 2, 3])('parallel: %i rolls that many at once', async (parallel) => {
    let [now, most] = [0, 0];
    async function hook(what) {
      if (!what.startsWith('advance')) return;
      most = Math.max(most, ++now);
      await sleep(50);
      now--;
    }
    await new MemoryShop(NAMES).deploy(all(1), { parallel, hook });
    expect(most).toBe(parallel);
  });

  test.each([
    [{ api: ['web'], web: ['api'] }, 'api → web → api'],
    [{ api: ['api'] }, 'api → api'],
    [{ api: ['db'] }, 'api depends on "db"'],
  ])('%j is an error that changes nothing', async (graph, message) => {
    const shop = new MemoryShop(NAMES);
    const wanted = Object.fromEntries(NAMES.map((name) => [name, { version: 1, dependsOn: graph[name] }]));
    await expect(shop.deploy(wanted)).rejects.toMatchObject({
      code: 'INVALID_DEPENDENCY',
      message: expect.stringContaining(message),
    });
    expect([shop.running(), shop.registry.artifacts.size]).toEqual([all(0), 0]);
  });

  test.each([
    ['auht', 'Did you mean "auth"?'],
    ['db', 'Name one of auth, api.'],
  ])('a dependency on %s gets the hint %s', async (name, hint) => {
    const wanted = { auth: 1, api: { version: 1, dependsOn: [name] } };
    await expect(new MemoryShop(['auth', 'api']).deploy(wanted)).rejects.toMatchObject({ hint });
  });

  test.each([false, true])("the last service's refusal starts none (dry run: %s)", async (dryRun) => {
    const shop = new MemoryShop(NAMES);
    const target = shop.platforms.web.target({ unsafe: true });
    const result = await shop.deploy({ auth: 1, api: 1, web: { version: 1, target } }, { dryRun });
    expect(result.services.map(({ error }) => error.code)).toEqual([
      'REFUSED_AFTER_FAILURE',
      'REFUSED_AFTER_FAILURE',
      'REFUSED_PREFLIGHT',
    ]);
    expect([shop.running(), shop.registry.artifacts.size, shop.approved.size]).toEqual([all(0), 0, 0]);
  });

  test('a dry run gives the waves and the changes, and writes nothing', async () => {
    const shop = new MemoryShop(NAMES);
    const compare = async () => ({ changes: ['modified a.go'], at: () => 'same' });
    const { services } = await shop.deploy(
      { auth: 1, api: { version: 1, compare }, web: { version: 1, dependsOn: ['api'] } },
      { parallel: 4, dryRun: true },
    );
    expect(services).toMatchObject([
      { wave: 1 },
      { wave: 1, changes: ['modified a.go'] },
      { wave: 2, outcome: 'deployed', dryRun: true },
    ]);
    expect([shop.running(), shop.registry.artifacts.size, shop.approved.size]).toEqual([all(0), 0, 0]);
  });

  test('services that share a lock take turns, and are undone all the same', async () => {
    const shop = new MemoryShop(NAMES);
    const open = new Set();
    const sharing = (name) => {
      const target = shop.target(name, (what) => {
        if (what.startsWith('write unfinished')) open.add(name);
        if (what.startsWith('write done')) open.delete(name);
        expect(open.size).toBeLessThan(2);
      });
      return {
        version: 1,
        target: {
          ...target,
          preflight: async (...args) => ({ ...(await target.preflight(...args)), resource: 'file' }),
        },
      };
    };
    const wanted = {
      auth: sharing('auth'),
      api: sharing('api'),
      web: { version: 'bad', dependsOn: ['api'] },
    };
    expect(outcomes(await shop.deploy(wanted, { atomic: true, parallel: 3 }))).toEqual(all('rolled-back'));
    expect(shop.running()).toEqual(all(0));
  });
});

describe('a failure', () => {
  test('without atomic leaves the earlier services deployed and approved', async () => {
    const shop = new MemoryShop(NAMES);
    expect(outcomes(await shop.deploy({ auth: 1, api: 'bad', web: 1 }))).toEqual({
      auth: 'deployed',
      api: 'rolled-back',
      web: 'refused',
    });
    expect([shop.running(), [...shop.approved]]).toEqual([{ auth: 1, api: 0, web: 0 }, ['auth 1']]);
  });

  test('with atomic undoes every service, last first, and approves nothing', async () => {
    const shop = new MemoryShop([...NAMES, 'docs']);
    await shop.deploy({ docs: 1 }, { skipGates: 'set-up' });
    const { hook, of } = recorder();
    const result = await shop.deploy({ docs: 1, auth: 1, api: 1, web: 'bad' }, { atomic: true, hook });
    expect(outcomes(result)).toEqual({ docs: 'unchanged', ...all('rolled-back') });
    expect(of('restore')).toEqual(['web', 'api', 'auth']);
    expect([shop.running(), shop.approved.size]).toEqual([{ ...all(0), docs: 1 }, 0]);
    expect(result.release).toMatchObject({ outcome: 'rolled-back', kind: 'deploy' });
  });

  test('with atomic stops the services that roll beside it', async () => {
    const shop = new MemoryShop(NAMES);
    const result = await shop.deploy(
      {
        auth: { version: 1, bakeMs: 600_000 },
        api: { version: 1, gates: [gate(() => sleep(50, false))] },
        web: 1,
      },
      { atomic: true, parallel: 3 },
    );
    expect([outcomes(result), shop.running()]).toEqual([all('rolled-back'), all(0)]);
  });

  test('of a service that has passed, while a later one bakes, undoes both at once', async () => {
    const shop = new MemoryShop(NAMES);
    const hook = (what) => what === 'advance api' && shop.platforms.auth.crash(imageOf('auth', 1));
    const result = await shop.deploy(
      { auth: 1, api: { version: 1, bakeMs: 600_000 }, web: 1 },
      { atomic: true, hook },
    );
    expect(outcomes(result)).toEqual({ auth: 'rolled-back', api: 'rolled-back', web: 'refused' });
    expect(shop.running()).toEqual(all(0));
  });

  test('at the last commit undoes those that are committed', async () => {
    const shop = new MemoryShop(NAMES);
    const hook = (what) => what === 'write done api' && shop.platforms.web.crash(imageOf('web', 1));
    expect(outcomes(await shop.deploy(all(1), { atomic: true, hook }))).toEqual(all('rolled-back'));
    expect([shop.running(), shop.approved.size]).toEqual([all(0), 0]);
  });

  test('with atomic leaves a service that was only judged as it is', async () => {
    const shop = new MemoryShop(NAMES);
    const result = await shop.deploy({ auth: { version: 0, gates: [gate()] }, api: 'bad' }, { atomic: true });
    expect(outcomes(result)).toEqual({ auth: 'unchanged', api: 'rolled-back' });
    expect(result.release.outcome).toBe('rolled-back');
  });

  test('by an interrupt undoes an atomic release, and is recorded', async () => {
    const shop = new MemoryShop(NAMES);
    const stop = new AbortController();
    const hook = (what) => what === 'advance web' && stop.abort(new HashrollError('INTERRUPTED', 'SIGTERM'));
    await shop.deploy(all(1), { atomic: true, hook, signal: stop.signal });
    expect(shop.running()).toEqual(all(0));
    expect((await shop.history()).releases).toMatchObject([{ outcome: 'rolled-back' }]);
  });

  test('with rollbacks off undoes nothing, until rollback is asked for', async () => {
    const shop = new MemoryShop(NAMES);
    const result = await shop.deploy(
      { auth: 1, api: { version: 1, gates: [failing] }, web: 1 },
      { atomic: true, autoRollback: false },
    );
    expect([outcomes(result), shop.approved.size]).toEqual([
      { auth: 'deployed', api: 'failed', web: 'refused' },
      0,
    ]);
    await shop.rollback();
    expect(shop.running()).toEqual(all(0));
  });
});

describe('approval', () => {
  const shared = (version, rest = {}) => ({ version, image: imageOf('app', version), ...rest });

  test('is withheld from an image that fails on another target', async () => {
    const shop = new MemoryShop(['api', 'worker']);
    const { services } = await shop.deploy({ api: shared(1), worker: shared(1, { gates: [failing] }) });
    expect(services[0]).toMatchObject({
      outcome: 'deployed',
      approved: false,
      notApproved: expect.stringContaining('worker'),
    });
    expect(shop.approved.size).toBe(0);
  });

  test('of one service alone waits for its sibling', async () => {
    const shop = new MemoryShop(['api', 'worker']);
    const alone = (name, other, options) => {
      const siblings = async () => [{ name: other, target: shop.target(other), isJudged: true }];
      return shop.deploy({ [name]: shared(1, { gates: [gate()], approval: { siblings } }) }, options);
    };
    await alone('api', 'worker');
    await alone('worker', 'api', { skipGates: 'incident' });
    await alone('api', 'worker');
    expect(shop.approved.size).toBe(0);
    await alone('worker', 'api');
    await alone('api', 'worker');
    expect([...shop.approved]).toEqual(['worker 1', 'api 1']);
  });

  test("is withheld, with no error, if a sibling can't be looked at", async () => {
    const approval = { siblings: () => Promise.reject(new Error('TOKEN is not set')) };
    const { services } = await new MemoryShop(['api']).deploy({ api: { version: 1, approval } });
    expect(services[0].error).toBeUndefined();
    expect(services).toMatchObject([{ approved: false, notApproved: expect.stringContaining('TOKEN') }]);
  });

  test('is withheld from a service that was rolled back while the release went on', async () => {
    const shop = new MemoryShop(NAMES);
    const hook = (what) => what === 'write done api' && shop.rollback({ names: ['auth'] });
    await shop.deploy({ auth: 1, api: 1 }, { hook });
    expect([...shop.approved]).toEqual(['api 1']);
  });

  test('after skipped gates needs those gates, though the image runs', async () => {
    const shop = new MemoryShop(['api']);
    const wanted = { api: { version: 1, gates: [failing], bakeMs: 1 } };
    const { release } = await shop.deploy(wanted, { skipGates: 'outage' });
    expect(release).toMatchObject({
      outcome: 'deployed',
      reason: 'outage',
      services: [{ gates: [{ name: 'check', outcome: 'skipped' }] }],
    });
    expect(outcomes(await shop.deploy(wanted))).toEqual({ api: 'failed' });
    expect(shop.approved.size).toBe(0);
  });

  test('that was withdrawn is earned again only by a new rollout', async () => {
    const shop = new MemoryShop(['api']);
    await shop.deploy({ api: 1 });
    shop.approved.clear();
    const wanted = { api: { version: 1, approval: { isWithdrawn: async () => true } } };
    expect((await shop.deploy(wanted)).services).toMatchObject([
      { approved: false, notApproved: expect.stringContaining('withdrawn') },
    ]);
    await shop.rollback();
    expect((await shop.deploy(wanted)).services).toMatchObject([{ approved: true }]);
  });
});

test('an image that an atomic release leaves unapproved names the service that failed, not one that was undone', async () => {
  const shop = new MemoryShop(NAMES);
  await shop.deploy(all(1));
  const { services } = await shop.deploy({ auth: 1, api: 2, web: 'bad' }, { atomic: true });
  expect(services[0].notApproved).toBe('web has not passed, and the release is atomic');
});

test("the warnings of an owner's and a step's preflight keep their hints", async () => {
  const shop = new MemoryShop(['api'], { via: true });
  const notices = (hint) => [{ severity: 'warning', code: 'RISKY', message: 'it is risky', hint }];
  const preflight = async () => ({ notices: notices('of the owner'), state: 'differs', actions: [] });
  const via = { owner: { ...shop.owner.owner(), preflight }, services: new Map() };
  const plain = shop.target('api');
  const target = { ...plain, tasks: { ...plain.tasks, preflight: async () => notices('of the step') } };
  const preDeploy = [{ name: 'migrate', run: ['true'] }];
  await shop.deploy({ api: { version: 1, target, preDeploy } }, { via, dryRun: true });
  expect(shop.events.flatMap(({ event }) => event.hint ?? []).sort()).toEqual([
    'of the owner',
    'of the step',
  ]);
});

test("under atomic, a service's seconds leave out its wait for the others", async () => {
  const now = performance.now.bind(performance);
  let skipped = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + skipped);
  onTestFinished(() => clock.mockRestore());
  const shop = new MemoryShop(['api', 'web']);
  // A lock, unlike a lease, outlasts the jump of the clock.
  const [api, web] = [0, 1].map(() => new MemoryPlatform({ exclusion: 'lock' }));
  const before = (what) => {
    if (what === 'advance') skipped = 100_000;
  };
  const { services } = await shop.deploy(
    { api: { version: 1, target: api.target() }, web: { version: 1, target: web.target({ before }) } },
    { atomic: true },
  );
  expect(services.map(({ outcome, seconds }) => [outcome, seconds >= 100])).toEqual([
    ['deployed', false],
    ['deployed', true],
  ]);
});

test('a deploy that fails after a failed rollback claims no rollback to the version that would not start', async () => {
  const shop = new MemoryShop(['api']);
  const platform = shop.platforms.api;
  platform.deployElsewhere(IMAGES.neverReady);
  await shop.deploy({ api: 1 });
  const target = shop.target('api', (what) => {
    if (what.startsWith('restore'))
      throw new HashrollError('ROLLOUT_FAILED', 'a exited after it was started');
  });
  expect(outcomes(await shop.rollback({ services: [{ name: 'api', target }] }))).toEqual({ api: 'failed' });

  const { services, release } = await shop.deploy({ api: { version: 2, target, gates: [failing] } });
  expect(services[0]).toMatchObject({ outcome: 'failed', error: { code: 'ROLLBACK_FAILED' } });
  expect(services[0].state).not.toContain('serving again');
  expect([release.outcome, release.services[0].left]).toEqual(['failed', undefined]);
});
