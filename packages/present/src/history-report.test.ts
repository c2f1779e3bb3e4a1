import { expect, test } from 'vitest';
import { historyReport } from './history-report';

test('a gate that was let through with too little data is shown', () => {
  const gates = [
    { name: 'http', outcome: 'passed' },
    { name: 'compare', outcome: 'inconclusive' },
  ];
  const services = [{ name: 'api', outcome: 'deployed', gates }];
  const releases = [{ id: '1', kind: 'deploy', outcome: 'deployed', at: '2026-01-01T00:00:00Z', services }];
  expect(historyReport({ releases, approvals: [] }, 'staging').text).toContain(
    '1 gate passed, 1 gate let through with too little data',
  );
});

test.each([
  ['deployed', 'failed and partly undone'],
  ['rolled-back', 'failed and undone'],
  ['unchanged', 'failed and undone'],
])('a failed release whose other service is %s is called %s', (outcome, title) => {
  const services = [
    { name: 'api', outcome },
    { name: 'web', outcome: 'rolled-back' },
  ];
  const releases = [
    { id: '1', kind: 'deploy', outcome: 'rolled-back', at: '2026-01-01T00:00:00Z', services },
  ];
  expect(historyReport({ releases, approvals: [] }, 'staging').text).toContain(`1  ${title}  `);
});
