import { expect, test } from 'vitest';
import { rolloutResults } from './rollout-results';

test("the summary gives the owner's one change once", () => {
  const via = { owner: 'helm', applied: 'revision 7' };
  const services = ['api', 'web'].map((name) => ({ name, outcome: 'deployed', reference: 'r', via }));
  const { summary } = rolloutResults(services);
  expect(summary.join('\n').match(/api: deployed|web: deployed|via helm.*/g)).toEqual([
    'api: deployed',
    'web: deployed',
    'via helm: revision 7',
  ]);
});
