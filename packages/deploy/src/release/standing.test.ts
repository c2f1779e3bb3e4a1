import { imageOf, MemoryShop } from '@hashroll/testkit/memory-shop';
import { expect, test } from 'vitest';
import { findRejection } from './find-rejection';
import { findStanding } from './standing';

const judged = (version, passed) => {
  const run = { judge: async () => ({ passed, detail: 'told to' }) };
  return { api: { version, gates: [{ name: 'check', intervalMs: 60_000, start: () => run }] } };
};

test('skipped gates are shown for as long as that image runs', async () => {
  const shop = new MemoryShop(['api']);
  async function gatesSkipped() {
    const statuses = new Map([['api', { instances: shop.platforms.api.instances }]]);
    const standings = await findStanding({ environment: 'staging', history: shop.location(), statuses });
    return standings.get('api').gatesSkipped;
  }
  await shop.deploy(judged(1, false), { skipGates: 'an outage' });
  expect(await gatesSkipped()).toBe('an outage');
  await shop.deploy(judged(2, false));
  expect(await gatesSkipped()).toBe('an outage');
  await shop.deploy(judged(2, true));
  expect(await gatesSkipped()).toBeUndefined();
});

test("an image's rejection is found by its digest, until it passes", async () => {
  const shop = new MemoryShop(['api']);
  const find = (version) => {
    const image = imageOf('api', version).split('@')[1];
    return findRejection({ environment: 'staging', history: shop.location(), service: 'api', image });
  };
  const { release } = await shop.deploy(judged(1, false));
  await shop.deploy(judged(2, true));
  expect([await find(1), await find(2), await find(3)]).toEqual([release.id, undefined, undefined]);
  await shop.deploy(judged(1, true));
  expect(await find(1)).toBeUndefined();
});
