import { HashrollError } from '@hashroll/errors';
import { expect, test, vi } from 'vitest';
import { promoteImage } from './promote-image';

const digest = `sha256:${'a'.repeat(64)}`;

test.each([
  ['lacks', async () => undefined, ['promoting']],
  ['has', async () => digest, []],
  [
    'denies a look for',
    () => Promise.reject(new HashrollError('REGISTRY_UNAUTHORIZED', 'no')),
    ['promoting'],
  ],
])('a destination that %s the image', async (_, resolve, announced) => {
  const registry = { resolve, copy: vi.fn() };
  const types = [];
  const match = { image: { digest }, repository: 'r.test/api' };
  await promoteImage({ registry, match, to: 'r.test/live', onEvent: ({ type }) => types.push(type) });
  expect(types).toEqual(announced);
  expect(registry.copy).toHaveBeenCalledOnce();
});
