import { setImmediate } from 'node:timers/promises';
import { HashrollError } from '@hashroll/errors';
import { imageOf, killAt, MemoryShop } from '@hashroll/testkit/memory-shop';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../deploy';

const outcomes = ({ services }) => services.map(({ outcome }) => outcome);
const migrate = { preDeploy: [{ name: 'migrate', run: ['true'] }] };

/** Yesterday api changed, with a migration, and today web. */
async function week(options) {
  const shop = new MemoryShop(['api', 'web'], options);
  const ids = [];
  for (const wanted of [
    { api: 1, web: 1 },
    { api: { version: 2, ...migrate }, web: 1 },
    { api: 2, web: 2 },
  ])
    ids.push((await shop.deploy(wanted)).release.id);
  return { shop, ids };
}

describe('rollback without names', () => {
  test.each(['up', 'read-only', 'down'])(
    'undoes the latest release and nothing else, once, with the registry %s',
    async (state) => {
      const { shop } = await week();
      shop.registry.state = state;
      expect(outcomes(await shop.rollback())).toEqual(['unchanged', 'rolled-back']);
      expect(outcomes(await shop.rollback())).toEqual(['unchanged', 'unchanged']);
      expect(shop.running()).toEqual({ api: 2, web: 1 });
      expect(shop.warnings().includes('HISTORY_NOT_WRITTEN')).toBe(state !== 'up');
    },
  );

  test.each([{}, { names: ['web'] }])(
    'that could not be recorded is, once, by the same rollback later: %j',
    async (options) => {
      const { shop } = await week();
      for (const state of ['down', 'up', 'up']) {
        shop.registry.state = state;
        await shop.rollback(options);
      }
      expect((await shop.history()).releases).toMatchObject([
        { kind: 'rollback', services: [{ name: 'web', left: imageOf('web', 1) }] },
        {},
        {},
        {},
      ]);
    },
  );

  test.each([
    [0, 2],
    [1000, 3],
  ])('after waiting %i ms for another status, looks at a service %i times', async (ms, expected) => {
    const { shop } = await week();
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    let looks = 0;
    async function hook(what) {
      if (what === 'observe web') looks++;
      if (what === 'observe api') await setImmediate().then(() => vi.advanceTimersByTime(ms));
    }
    await shop.rollback({ hook });
    expect([looks, shop.running()]).toEqual([expected, { api: 2, web: 1 }]);
  });

  test('is a release too', async () => {
    const { shop, ids } = await week();
    await shop.rollback();
    expect((await shop.history()).releases[0]).toMatchObject({
      kind: 'rollback',
      outcome: 'rolled-back',
      undoes: ids[2],
      services: [
        { name: 'web', outcome: 'rolled-back', reference: imageOf('web', 1), previous: imageOf('web', 2) },
      ],
    });
  });

  test('finds a release that the history lacks', async () => {
    const { shop } = await week();
    shop.registry.state = 'read-only';
    await shop.deploy({ api: 3 });
    shop.registry.state = 'up';
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 2, web: 2 });
  });

  test('passes over a release that failed and was undone, or refuses if it has no history to tell the one before', async () => {
    const { shop } = await week();
    await shop.deploy({ api: 2, web: 'bad' });
    shop.registry.state = 'down';
    await expect(shop.rollback()).rejects.toMatchObject({
      code: 'REFUSED_NO_WAY_BACK',
      hint: expect.stringContaining('api, web'),
    });
    shop.registry.state = 'up';
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 2, web: 1 });
  });

  test('after a failed migration leaves the release before it alone, and names the step', async () => {
    const { shop } = await week();
    await shop.deploy({ api: { version: 3, preDeploy: [{ name: 'migrate', run: ['false'] }] }, web: 2 });
    expect((await shop.rollback()).services).toMatchObject([
      { outcome: 'unchanged', stepsNotUndone: [{ name: 'migrate', outcome: 'failed' }] },
      { outcome: 'unchanged' },
    ]);
  });

  test("leaves someone else's later change alone", async () => {
    const { shop } = await week();
    shop.platforms.web.deployElsewhere(imageOf('web', 9));
    expect([outcomes(await shop.rollback()), shop.running()]).toEqual([
      ['unchanged', 'refused'],
      { api: 2, web: 9 },
    ]);
  });

  test('with records that name no release takes each service back, and says so first', async () => {
    const shop = new MemoryShop(['api', 'web']);
    for (const name of ['api', 'web']) await deploy({ target: shop.target(name), image: imageOf(name, 1) });
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 0, web: 0 });
    expect(shop.events[0].event).toMatchObject({
      code: 'NO_RELEASE',
      message: expect.stringContaining(`api to ${imageOf('api', 0)}, web to`),
    });
  });

  test('after a rollout by an older hashroll undoes just that', async () => {
    const { shop } = await week();
    await deploy({ target: shop.target('api'), image: imageOf('api', 3) });
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 2, web: 2 });
  });
});

describe('rollback without names, on a bad day,', () => {
  const gate = {
    name: 'check',
    intervalMs: 60_000,
    start: () => ({ judge: async () => ({ passed: true, detail: '' }) }),
  };

  test('undoes a release whose step after the rollout could not start', async () => {
    const { shop } = await week();
    const target = { ...shop.target('web'), tasks: { list: () => Promise.reject(new Error('HTTP 503')) } };
    await shop.deploy({ web: { version: 3, target, postDeploy: migrate.preDeploy } });
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 2, web: 2 });
  });

  test('undoes a half-done rollout whose fix failed at its migration', async () => {
    const { shop } = await week();
    await shop.deploy({ api: 'bad' }, { autoRollback: false });
    await shop.deploy({ api: { version: 3, preDeploy: [{ name: 'migrate', run: ['false'] }] } });
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 2, web: 2 });
  });

  test("guesses nothing when neither the history nor one service's record can be read", async () => {
    const { shop } = await week();
    shop.registry.state = 'down';
    const hook = (what) => what === 'observe web' && Promise.reject(new Error('no route'));
    await expect(shop.rollback({ hook })).rejects.toMatchObject({ code: 'REFUSED_NO_WAY_BACK' });
    expect(shop.running()).toEqual({ api: 2, web: 2 });
  });

  test("takes no service back for another tool's later change, but passes over a mere judging of it", async () => {
    const { shop } = await week();
    const judged = { version: 9, gates: [gate] };
    shop.platforms.api.deployElsewhere(imageOf('api', 9));
    await shop.deploy({ api: judged });
    await expect(shop.rollback()).rejects.toMatchObject({ code: 'REFUSED_NO_WAY_BACK' });
    for (const _ of [1, 2]) await shop.deploy({ api: judged, web: 3 });
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 9, web: 2 });
  });

  test('says that a service of the release has no target here', async () => {
    const { shop } = await week();
    await shop.deploy({ api: 3, web: 3 });
    const result = await shop.rollback({ services: [{ name: 'api', target: shop.target('api') }] });
    expect(result.services).toMatchObject([{ outcome: 'rolled-back' }, { name: 'web', outcome: 'refused' }]);
  });
});

describe('rollback of a named service', () => {
  test('says which steps have run since', async () => {
    const { shop, ids } = await week();
    expect((await shop.rollback({ names: ['api'] })).services).toMatchObject([
      { outcome: 'rolled-back', stepsNotUndone: [{ name: 'migrate', outcome: 'passed', release: ids[1] }] },
    ]);
    expect(shop.running()).toEqual({ api: 1, web: 2 });
  });
});

describe('rollback to a release', () => {
  test('runs no step, approves nothing, and is not undone by a later rollback', async () => {
    const { shop, ids } = await week();
    await shop.deploy({ api: 3, web: 3 });
    shop.approved.clear();
    const { services } = await shop.rollback({ to: ids[0] });
    expect(services).toMatchObject([
      { outcome: 'rolled-back', stepsNotUndone: [{ name: 'migrate' }] },
      { outcome: 'rolled-back' },
    ]);
    for (const options of [{}, { names: ['api', 'web'] }, { to: ids[0] }])
      expect(outcomes(await shop.rollback(options))).toEqual(['unchanged', 'unchanged']);
    // A second run must name it too, or adding --revoke would withdraw nothing.
    expect((await shop.rollback({ to: ids[0] })).services[0].previous).toBe(imageOf('api', 3));
    expect([shop.running(), shop.tasks.length, shop.approved.size]).toEqual([{ api: 1, web: 1 }, 1, 0]);
  });

  test('is right although a release before it is missing from the history', async () => {
    const { shop } = await week();
    shop.registry.state = 'read-only';
    await shop.deploy({ api: 3 });
    shop.registry.state = 'up';
    const { release } = await shop.deploy({ web: 3 });
    await shop.deploy({ api: 4 });
    await shop.rollback({ to: release.id });
    expect(shop.running()).toEqual({ api: 3, web: 3 });
  });

  test('leaves a service alone that a newer release has changed meanwhile', async () => {
    const { shop, ids } = await week();
    const hook = (what) => what === 'restore web' && shop.deploy({ api: 4 });
    expect([outcomes(await shop.rollback({ to: ids[0], hook })), shop.running()]).toEqual([
      ['superseded', 'rolled-back'],
      { api: 4, web: 1 },
    ]);
  });

  test('that was killed is finished by a plain rollback', async () => {
    const { shop, ids } = await week();
    await shop.deploy({ api: 3, web: 3 });
    const { hook, killed } = killAt((what) => what === 'advance api');
    void shop.rollback({ to: ids[0], hook });
    await killed;
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 1, web: 1 });
  });

  test.each(['20200101-000000-abcdef', 'latest', ''])(
    'with the unknown id "%s" changes nothing',
    async (to) => {
      const { shop } = await week();
      await expect(shop.rollback({ to })).rejects.toMatchObject({ code: 'INVALID_RELEASE' });
      expect(shop.running()).toEqual({ api: 2, web: 2 });
    },
  );

  test('changes nothing if one image is gone', async () => {
    const { shop, ids } = await week();
    await shop.deploy({ api: 3, web: 3 });
    const checkImage = async (image) =>
      image.includes('/api@') ? new HashrollError('REFUSED_NO_IMAGE', 'gone') : undefined;
    const services = ['api', 'web'].map((name) => ({ name, target: shop.target(name), checkImage }));
    expect([outcomes(await shop.rollback({ to: ids[0], services })), shop.running()]).toEqual([
      ['refused', 'refused'],
      { api: 3, web: 3 },
    ]);
  });

  test("checks the image even if the service's status could not be read at first", async () => {
    const { shop, ids } = await week();
    await shop.deploy({ api: 3, web: 3 });
    const target = shop.target('api');
    let looks = 0;
    const status = (call) => (looks++ === 0 ? Promise.reject(new Error('no answer')) : target.status(call));
    const checkImage = async () => new HashrollError('REFUSED_UNTRUSTED', 'it is not signed');
    const services = [{ name: 'api', target: { ...target, status }, checkImage }];
    const result = await shop.rollback({ to: ids[0], services });
    expect([outcomes(result), shop.running().api]).toEqual([['refused'], 3]);
  });
});

test('in any sequence of releases and rollbacks, each rollback arrives where the history says', async () => {
  const names = ['a', 'b', 'c'];
  const action = fc.oneof(
    {
      weight: 3,
      arbitrary: fc.record({
        named: fc.subarray(names, { minLength: 1 }),
        changed: fc.subarray(names),
        fails: fc.boolean(),
        atomic: fc.boolean(),
      }),
    },
    fc.constant('undo'),
    fc.nat(),
  );
  await fc.assert(
    fc.asyncProperty(
      fc.array(action, { minLength: 4, maxLength: 12 }),
      fc.boolean(),
      async (actions, records) => {
        const shop = new MemoryShop(names, { records });
        const states = new Map();
        /** What a plain rollback must give. */
        let undone;
        for (const [index, action] of actions.entries()) {
          const before = shop.running();
          let result;
          if (action === 'undo') {
            result = await shop.rollback();
            expect(shop.running()).toEqual(undone ?? before);
          } else if (typeof action === 'number') {
            if (states.size === 0) continue;
            const [to, state] = [...states][action % states.size];
            result = await shop.rollback({ to });
            expect(shop.running()).toEqual(state);
            if (result.release) undone = state;
          } else {
            const { named, changed, fails, atomic } = action;
            const wanted = Object.fromEntries(
              named.map((name) => [name, changed.includes(name) ? index + 1 : before[name]]),
            );
            result = await shop.deploy({ ...wanted, ...(fails && { [named.at(-1)]: 'bad' }) }, { atomic });
            if (names.some((name) => shop.running()[name] !== before[name])) undone = before;
          }
          if (result.release) states.set(result.release.id, shop.running());
        }
      },
    ),
    { seed: 15, numRuns: 60 },
  );
}, 60_000);

test('a dry run says what it would do', async () => {
  const shop = new MemoryShop(['api']);
  const [first, second] = [await shop.deploy({ api: 1 }), await shop.deploy({ api: 2 })];
  shop.events.length = 0;
  await shop.rollback({ dryRun: true });
  await shop.rollback({ dryRun: true, to: first.release.id });
  await shop.rollback();
  expect(shop.events.flatMap(({ service, event }) => (service ? [] : event.text))).toEqual([
    `would undo release ${second.release.id}: api`,
    `would return to release ${first.release.id}: api`,
    `undoing release ${second.release.id}: api`,
  ]);
});

test('a rollback that is refused does not say that nothing is left to undo', async () => {
  const shop = new MemoryShop(['api']);
  await shop.deploy({ api: 1 });
  shop.platforms.api.deployElsewhere(imageOf('api', 9));
  shop.events.length = 0;
  expect(outcomes(await shop.rollback())).toEqual(['refused']);
  expect(shop.events.filter(({ service }) => !service)).toEqual([]);
});
