import { expect, test, vi } from 'vitest';
import { promoteImage } from './promote-image';

const digest = `sha256:${'a'.repeat(64)}`;

test.each([
  ['lacks', undefined, ['promoting']],
  ['has', digest, []],
])('a destination that %s the image', async (_, found, announced) => {
  const registry = { resolve: async () => found, copy: vi.fn() };
  const types = [];
  const match = { image: { digest }, repository: 'r.test/api' };
  await promoteImage({ registry, match, to: 'r.test/live', onEvent: ({ type }) => types.push(type) });
  expect(types).toEqual(announced);
  expect(registry.copy).toHaveBeenCalledOnce();
});
