import { afterEach, expect, test, vi } from 'vitest';
import { eventView } from './show-event';

afterEach(() => void vi.useRealTimers());

test('retries for one cause give one line in ten seconds', () => {
  vi.useFakeTimers();
  const lines = [];
  const show = eventView({ line: (text) => lines.push(text), status() {} });
  const retry = (message) =>
    show({ source: 'registry', event: { type: 'retry', message, attempt: 1, delayMs: 500 } });

  retry('could not read r.test:5000/api:v1: connect ECONNREFUSED');
  retry('could not list the tags of r.test:5000/web: connect ECONNREFUSED');
  retry('could not read r.test:5000/web:v1: HTTP 503');
  vi.advanceTimersByTime(10_000);
  retry('could not read r.test:5000/web:v2: connect ECONNREFUSED');
  expect(lines).toEqual([
    'could not read r.test:5000/api:v1: connect ECONNREFUSED; trying again in 0.5 s',
    'could not read r.test:5000/web:v1: HTTP 503; trying again in 0.5 s',
    'could not read r.test:5000/web:v2: connect ECONNREFUSED; trying again in 0.5 s',
  ]);
});
