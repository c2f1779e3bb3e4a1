import { imageOf, killAt, MemoryShop } from '@hashroll/testkit/memory-shop';
import { describe, expect, test } from 'vitest';

const both = (version) => ({ api: version, web: version });
const errorsOf = ({ services }) => services.flatMap(({ error }) => error?.message ?? []);

/** Runs `next` on a shop on which `run` was killed, once for each of its writes and steps. */
async function afterEachKill(run, next) {
  const open = async () => {
    const shop = new MemoryShop(['api', 'web'], { via: true });
    await shop.deploy(both(1));
    shop.owner.changes.length = 0;
    return shop;
  };
  let total = 0;
  await run(await open(), killAt(() => !++total).hook);
  expect(total).toBeGreaterThan(10);
  await Promise.all(
    Array.from({ length: total }, async (_, at) => {
      const shop = await open();
      const { hook, killed } = killAt((_, count) => count === at);
      const place = await Promise.race([killed, run(shop, hook).then(() => undefined)]);
      // A slow machine renews a lease more often, so the count may differ.
      if (place !== undefined) await next(shop, `killed at ${at}, before: ${place}`);
    }),
  );
}

function expectAll(shop, versions, place) {
  const images = Object.fromEntries(
    Object.entries(versions).map(([name, one]) => [name, imageOf(name, one)]),
  );
  expect([shop.running(), shop.owner.images], place).toEqual([versions, images]);
}

const deploying = (wanted) => (shop, hook) => shop.deploy(wanted, { hook });

describe.concurrent('a release under an owner that was killed', () => {
  test('is finished by the same deploy, as the same change', async () => {
    await afterEachKill(deploying(both(2)), async (shop, place) => {
      expect(errorsOf(await shop.deploy(both(2))), place).toEqual([]);
      expectAll(shop, both(2), place);
      expect(shop.owner.changes, place).toEqual(['deploy api web']);
      if (place.endsWith('applied')) expect(shop.owner.followsKill, place).toBe(true);
      await shop.rollback();
      expect(shop.owner.followsKill, place).toBe(false);
      expectAll(shop, both(1), place);
    });
  });

  test.for([both(2), { api: 2, web: 1 }, { api: 2, web: 'bad' }])(
    'with %j is undone by rollback, and no further',
    async (wanted) => {
      await afterEachKill(deploying(wanted), async (shop, place) => {
        const { releases } = await shop.history();
        if (releases.length === 1) return expectAll(shop, both(1), place);
        // Once one repository has the end of a release that undid itself, the one before it is the one to undo.
        const hasUndoneItself = releases[0].outcome === 'rolled-back';
        if (hasUndoneItself) expectAll(shop, both(1), place);
        for (const _ of [1, 2]) {
          expect(errorsOf(await shop.rollback()), place).toEqual([]);
          expectAll(shop, both(hasUndoneItself ? 0 : 1), place);
        }
      });
    },
  );

  test.for([
    { api: 2, web: 'bad' },
    { api: 3, web: 'bad' },
    { api: { version: 2, preDeploy: [{ name: 'migrate', run: ['false'] }] }, web: 2 },
  ])('is undone whole if the next, %j, fails', async (next) => {
    await afterEachKill(deploying({ api: 2, web: 'bad' }), async (shop, place) => {
      await shop.deploy(next);
      expectAll(shop, both(1), place);
    });
  });

  test('does not become the way back of a deploy of one of its services', async () => {
    await afterEachKill(deploying({ api: 2, web: 'bad' }), async (shop, place) => {
      await shop.deploy({ web: 'bad' });
      expect([shop.running().web, shop.owner.images.web], place).toEqual([1, imageOf('web', 1)]);
    });
  });

  test.for([
    ['that stands is not made again', {}, ['deploy api web']],
    ['that was reverted by hand is made again', both(1), ['deploy api web', 'deploy api web']],
    ['that was reverted in part is made again', { web: 1 }, ['deploy api web', 'undo', 'deploy api web']],
  ])('with a commit %s', async ([, reverted, changes]) => {
    const shop = new MemoryShop(['api', 'web'], { via: true });
    shop.owner.syncsLater = true;
    await shop.deploy(both(1));
    const { hook, killed } = killAt((what) => what === 'applied');
    void shop.deploy(both(2), { hook });
    await killed;
    for (const [name, version] of Object.entries(reverted))
      shop.owner.write({ [name]: imageOf(name, version) });

    expect(errorsOf(await shop.deploy(both({ version: 2, timeoutMs: 5000 })))).toEqual([]);
    expect(shop.owner.changes.slice(1)).toEqual(changes);
    expectAll(shop, both(2));
    await shop.rollback();
    expectAll(shop, both(1));
  });

  test('is replaced by a fix', async () => {
    await afterEachKill(deploying({ api: 2, web: 'bad' }), async (shop, place) => {
      expect(errorsOf(await shop.deploy(both(2))), place).toEqual([]);
      expectAll(shop, both(2), place);
    });
  });
});

test.concurrent('a rollback under an owner that was killed is finished by the next', async () => {
  await afterEachKill(
    (shop, hook) => shop.rollback({ hook }),
    async (shop, place) => {
      expect(errorsOf(await shop.rollback()), place).toEqual([]);
      expectAll(shop, both(0), place);
    },
  );
});
