import { BREAKER, gate, NEW, OLD, rig } from '@hashroll/testkit/ecs-rig';
import { describe, expect, test } from 'vitest';

test('a deleted old image is a warning first, then a failed rollback, which can be tried again', async () => {
  const configuration = { ...BREAKER, minimumHealthyPercent: 25, maximumPercent: 100 };
  const it = await rig({ configuration }, { registry: { resolve: async () => undefined } });
  it.ecs.state.images = { [OLD]: 'missing', [NEW]: 'crashes' };
  const result = await it.deploy();
  expect(result.notices).toContainEqual(expect.objectContaining({ code: 'PREVIOUS_IMAGE_GONE' }));
  expect(result).toMatchObject({ outcome: 'failed', error: { code: 'ROLLBACK_FAILED' } });
  expect(result.cause).toMatch(/api:2.*not rolled back.*api:1.*CannotPullContainerError/);

  it.ecs.state.images = {};
  expect(await it.rollback()).toMatchObject({ outcome: 'rolled-back', reference: OLD });
  expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
});

test('an old version that no longer starts has its logs shown', async () => {
  const it = await rig();
  await it.deploy();
  it.ecs.state.images[OLD] = 'crashes';
  const { outcome, evidence } = await it.rollback();
  expect([outcome, evidence?.at(-1)?.lines]).toEqual(['failed', ['starting', 'exiting with 1']]);
});

test('a rollback that the breaker undoes is failed', async () => {
  const it = await rig({ configuration: BREAKER });
  let judged = 0;
  const gates = gate(() => {
    it.ecs.state.images[OLD] = 'missing';
    return judged++ === 0;
  });
  expect((await it.deploy({ gates })).outcome).toBe('failed');
  expect(it.ecs.running()).toEqual(Array(4).fill(NEW));
  expect((await it.status()).record?.state).toBe('unfinished');
});

test('a previous revision that was deregistered is registered again', async () => {
  const it = await rig();
  await it.deploy();
  it.ecs.state.definitions[0].status = 'INACTIVE';
  expect(await it.rollback()).toMatchObject({ outcome: 'rolled-back', reference: OLD });
  expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
  expect((await it.rollback()).outcome).toBe('unchanged');
});

test('a previous revision that was deleted is a refusal', async () => {
  const it = await rig();
  await it.deploy();
  it.ecs.state.definitions.shift();
  expect((await it.rollback()).outcome).toBe('refused');
});

describe('a previous revision that names a tag', () => {
  const image = 'registry.test/shop/api:latest';
  const tagged = { image, imageTags: { [image]: OLD } };

  test('is known by the digest that ran, and is returned to as it is', async () => {
    const it = await rig(tagged);
    expect(await it.deploy()).toMatchObject({ outcome: 'deployed', previous: OLD });
    expect(await it.rollback()).toMatchObject({ outcome: 'rolled-back', reference: OLD });
    expect(it.ecs.state.deployments[0].definition.revision).toBe(1);
  });

  test('keeps its digest when that very image is deployed and fails', async () => {
    const it = await rig(tagged);
    await it.deploy();
    await it.rollback();
    it.ecs.state.imageTags[image] = NEW;
    let judged = 0;
    expect((await it.deploy({ image: OLD, gates: gate(() => judged++ === 0) })).outcome).toBe('rolled-back');
    expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
  });

  test.each([
    ['the registry says so', { registry: { resolve: async () => NEW.split('@')[1] } }, 2],
    ['only the tasks show it', {}, 3],
  ])('is pinned when the tag has moved and %s', async (_, options, updates) => {
    const it = await rig(tagged, options);
    await it.deploy();
    it.ecs.state.imageTags[image] = NEW;
    expect((await it.rollback()).outcome).toBe('rolled-back');
    expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
    expect(it.sent('UpdateService')).toHaveLength(updates);
  });
});
