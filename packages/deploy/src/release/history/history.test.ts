import { readFileSync } from 'node:fs';
import { HashrollError } from '@hashroll/errors';
import { imageOf, MemoryShop } from '@hashroll/testkit/memory-shop';
import { expect, test, vi } from 'vitest';
import { newReleaseId } from '../../release-id';
import { findStanding } from '../standing';
import { HistoryStore } from './history-store';
import { readHistory, recordApproval } from './read-history';

const call = { signal: new AbortController().signal, onEvent: () => {} };

test('lists the newest first, even after a runner whose clock is ahead', async () => {
  const shop = new MemoryShop(['api', 'web']);
  const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_000);
  const first = await shop.deploy({ api: 1 });
  now.mockRestore();
  const second = await shop.deploy({ api: 1, web: 1 });
  expect((await shop.history()).releases).toEqual(
    JSON.parse(JSON.stringify([second.release, first.release])),
  );
  expect((await shop.history({ services: ['api'] })).releases.map(({ id }) => id)).toEqual([
    first.release.id,
  ]);
});

test('a deploy with nothing to do is no release', async () => {
  const shop = new MemoryShop(['api']);
  await shop.deploy({ api: 1 });
  expect(await shop.deploy({ api: 1 })).toMatchObject({
    release: undefined,
    services: [{ outcome: 'unchanged', approved: true }],
  });
  expect((await shop.history()).releases).toHaveLength(1);
});

test('the newest 20 of 1,000 take as many requests as 20 of 20, and the oldest can still be read', async () => {
  const shop = new MemoryShop(['api'], { records: true });
  const store = new HistoryStore(shop.location(), 'staging');
  const { release } = await shop.deploy({ api: 1 });
  const ids = [release.id];
  const requests = [];
  for (const total of [20, 1000]) {
    while (ids.length < total) {
      ids.unshift(newReleaseId('deploy', ids[0]));
      for (const revision of [1, 'end']) await store.write({ ...release, id: ids[0] }, revision, ['api']);
    }
    shop.registry.requests = 0;
    expect((await shop.history()).releases.map(({ id }) => id)).toEqual(ids.slice(0, 20));
    requests.push(shop.registry.requests);
  }
  expect(requests).toEqual([21, 21]);
  expect((await shop.history({ limit: 2000 })).releases.map(({ id }) => id)).toEqual(ids);
  await shop.deploy({ api: 2 });
  await shop.rollback({ to: release.id });
  expect(shop.running()).toEqual({ api: 1 });
});

test('what was stored beside the images is still read once records is set', async () => {
  const shop = new MemoryShop(['api']);
  const old = await shop.deploy({ api: 1 });
  const history = {
    ...shop.location(),
    repositories: { api: 'registry.test/records' },
    formerRepositories: ['registry.test/api'],
  };
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 5000 });
  const next = await shop.deploy({ api: 2 }, { history }).finally(() => vi.useRealTimers());
  const { releases } = await readHistory({ environment: 'staging', history });
  expect(releases.map(({ id }) => id)).toEqual([next.release.id, old.release.id]);
});

test.each(['{', 'null', '{"version":2}', '{"version":1,"services":7}'])(
  'the entry %s is passed over with a warning',
  async (text) => {
    const shop = new MemoryShop(['api']);
    for (const version of [1, 2]) await shop.deploy({ api: version });
    const newest = [...shop.registry.artifacts.keys()].findLast((name) => name.includes('.end.'));
    shop.registry.artifacts.set(newest, Buffer.from(text));
    expect([(await shop.history()).releases.length, shop.warnings()]).toEqual([1, ['HISTORY_UNREADABLE']]);
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 1 });
  },
);

test("manual approvals are kept apart from releases, and from another environment's", async () => {
  const shop = new MemoryShop(['api']);
  const entry = {
    kind: 'approval',
    reason: 'tested by QA',
    services: [{ name: 'api', reference: imageOf('api', 1) }],
  };
  for (const environment of ['staging', 'staging.eu'])
    await recordApproval({ ...entry, environment, history: shop.location(), origin: { by: 'qa' } });
  expect(await shop.history()).toMatchObject({ releases: [], approvals: [{ ...entry, by: 'qa' }] });
});

test('format 1 opens whole, and can be returned to', async () => {
  const stored = JSON.parse(readFileSync(new URL('./stored-history-v1.json', import.meta.url), 'utf8'));
  const shop = new MemoryShop(['api', 'web']);
  for (const [tag, entry] of Object.entries(stored))
    shop.registry.artifacts.set(`registry.test/api:${tag}`, Buffer.from(JSON.stringify(entry)));
  const [approval, rollback, second, first] = Object.values(stored);
  expect(await shop.history()).toEqual({ releases: [rollback, second, first], approvals: [approval] });
  await shop.rollback({ to: second.id });
  expect(shop.running()).toEqual({ api: 2, web: 1 });
});

test('the standing of a service names its release and commit, through a failure and a rollback, and marks drift', async () => {
  const shop = new MemoryShop(['api']);
  const standing = async () => {
    const statuses = new Map([['api', await shop.target('api').status(call)]]);
    return (await findStanding({ environment: 'staging', history: shop.location(), statuses })).get('api');
  };
  await shop.deploy({ api: { version: 1, commit: 'c1' } });
  const { release } = await shop.deploy({ api: { version: 2, commit: 'c2' } }, { origin: { by: 'ci' } });
  await shop.deploy({ api: { version: 'bad', commit: 'c3' } });
  expect(await standing()).toEqual({ release: { id: release.id, at: release.at, by: 'ci', commit: 'c2' } });
  const back = await shop.rollback({ origin: { by: 'on-call' } });
  expect(await standing()).toMatchObject({
    release: { id: back.release.id, by: 'on-call', commit: 'c1' },
    drift: undefined,
  });
  shop.platforms.api.deployElsewhere(imageOf('api', 9));
  expect(await standing()).toEqual({ drift: { release: back.release.id, expected: imageOf('api', 1) } });
});

test('a first install that was undone is not the release of its service', async () => {
  const shop = new MemoryShop(['api']);
  const { release } = await shop.deploy({ api: 'bad' });
  const record = { image: imageOf('api', 'bad'), state: 'rolled-back', release: release.id };
  const statuses = new Map([['api', { instances: [], healthy: false, notes: [], record }]]);
  const standings = await findStanding({ environment: 'staging', history: shop.location(), statuses });
  expect(standings.get('api').release).toBeUndefined();
});

test('a registry that gives no answer is named', async () => {
  const shop = new MemoryShop(['api']);
  shop.registry.listTags = () => {
    throw new HashrollError('TIMEOUT', 'no answer within 10 s');
  };
  await expect(shop.history()).rejects.toMatchObject({
    code: 'TIMEOUT',
    message: "the history in registry.test/api can't be read: no answer within 10 s",
  });
});
