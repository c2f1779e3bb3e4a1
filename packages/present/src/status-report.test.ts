import { IMAGES, MemoryPlatform } from '@hashroll/testkit/memory-platform';
import { expect, test } from 'vitest';
import { statusReport } from './status-report';

const call = { signal: new AbortController().signal, onEvent: () => {} };
const ROLLOUT = 'the rollout of registry.test/app@sha256:222222222222';

test.each([
  [
    { state: 'unfinished', phase: 'syncing' },
    'r1',
    `release r1 has not ended: ${ROLLOUT} got as far as syncing`,
  ],
  [{ state: 'rolling-back' }, 'r1', `release r1 has not ended: ${ROLLOUT} is partly rolled back`],
  [{ state: 'unfinished' }, undefined, `${ROLLOUT} is unfinished`],
  [{ state: 'rolled-back' }, undefined, `${ROLLOUT} is rolled back`],
])('a rollout that was left as %j takes one line', async (left, unfinished, line) => {
  const platform = new MemoryPlatform();
  const [next, previous] = [IMAGES.good, IMAGES.initial].map((image) => ({ id: image, image }));
  platform.record = { ...left, next, previous };
  const status = await platform.target().status(call);
  const { text } = statusReport([{ name: 'api', target: 'it', ...status, instances: [], unfinished }]);
  expect(text.split('\n').slice(1)).toEqual([`  ${line}`]);
});
