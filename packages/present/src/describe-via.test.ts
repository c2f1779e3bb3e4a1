import { expect, test } from 'vitest';
import { describeVia } from './describe-via';

test('a change that failed is named before its undo', () => {
  expect(describeVia({ owner: 'commands', failed: 'COMMAND_FAILED', undone: './set.sh exited 0' })).toEqual([
    'via commands: apply: failed with COMMAND_FAILED; undo: ./set.sh exited 0',
  ]);
});
