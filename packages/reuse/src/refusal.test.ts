import { expect, test } from 'vitest';
import { refusal } from './refusal';

test('an image that has not passed is named by a short digest', async () => {
  const registry = { getImage: async () => undefined, resolve: async () => `sha256:${'a'.repeat(64)}` };
  const { code, hint } = await refusal({
    registry,
    repository: 'r.test/api',
    fingerprint: `v1-${'b'.repeat(32)}`,
    gate: { kind: 'approved', environment: 'staging' },
  });
  expect([code, hint.split('\n')[0]]).toEqual([
    'REFUSED_NOT_APPROVED',
    'An image of these inputs exists (sha256:aaaaaaaaaaaa), but it has not passed staging.',
  ]);
});

test('an approval that was moved to other inputs is not blamed on retention', async () => {
  const image = { digest: `sha256:${'c'.repeat(64)}`, labels: {}, platforms: ['linux/amd64'] };
  const { hint } = await refusal({
    registry: { getImage: async () => image, resolve: async () => undefined },
    repository: 'r.test/api',
    service: 'api',
    fingerprint: `v1-${'b'.repeat(32)}`,
    gate: { kind: 'approved', environment: 'staging' },
  });
  expect(hint.split('\n')).toEqual([
    "The approval's tag names an image of other inputs (sha256:cccccccccccc). Find out who moved it.",
    'Build this commit and deploy it to staging first.',
  ]);
});

const APPROVE = 'or record that it passed: hashroll approve api --env';

test.each([
  ['an untried image', {}, `Deploy this commit to staging first, ${APPROVE} staging`],
  ['no image', { isBuilt: false }, 'Build this commit and deploy it to staging first.'],
  [
    'a failed image',
    { release: 'r1' },
    'It failed its gates in release r1. Fix the cause, and deploy to staging again.',
  ],
  ['a typo', { from: 'stagin' }, 'The config declares no environment "stagin". Did you mean "staging"?'],
  ['an undeclared environment', { from: 'qa' }, `Deploy this commit to qa first, ${APPROVE} qa`],
])('the way out for %s', async (_, { isBuilt = true, release, from = 'staging' }, line) => {
  const digest = isBuilt ? `sha256:${'a'.repeat(64)}` : undefined;
  const { hint } = await refusal({
    registry: { getImage: async () => undefined, resolve: async () => digest },
    repository: 'r.test/api',
    service: 'api',
    fingerprint: `v1-${'b'.repeat(32)}`,
    gate: { kind: 'approved', environment: from },
    environments: ['staging', 'production'],
    findRejection: async () => release,
  });
  expect(hint.split('\n').at(-1)).toBe(line);
});
