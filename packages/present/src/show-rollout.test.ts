import picocolors from 'picocolors';
import { afterEach, expect, test, vi } from 'vitest';
import { createLogProgress } from './log-progress';
import { rolloutView } from './show-rollout';

const [OLD, NEW] = ['a', 'b'].map((digit) => `r.test/api@sha256:${digit.repeat(64)}`);
const fleet = (...images) => ({
  type: 'fleet',
  instances: images.map((image) => ({ image, state: 'serving' })),
});

afterEach(() => void vi.useRealTimers());

function release(...services) {
  vi.useFakeTimers();
  const lines = [];
  const log = createLogProgress({
    line: (text) => lines.push(text),
    warn: (text, code, hint) => lines.push(`${text} [${code}]`, ...(hint ? [hint] : [])),
  });
  let draw;
  const show = rolloutView({ ...log, panel: (picture) => (draw = picture) });
  const emit = (service, ...events) => events.forEach((event) => void show({ service, event }));
  for (const service of services)
    emit(service, { type: 'start', image: NEW, target: 'it' }, { type: 'waiting' });
  lines.length = 0;
  const frame = { colours: picocolors.createColors(false), spinner: '⠋', width: 79, height: 23 };
  return { lines, emit, table: (size) => draw({ ...frame, ...size }) };
}

test("the table has each service's step, share of the traffic and evidence", () => {
  const { emit, table } = release('auth', 'api', 'web');
  emit('auth', fleet(NEW, NEW), { type: 'waiting', result: { outcome: 'deployed' } });
  emit('api', { type: 'phase', phase: 'canary', share: 0.25 }, fleet(OLD, NEW));
  emit('api', { type: 'gate-judged', gate: 'http http://shop.test/', detail: '0 of 40 requests failed' });
  expect(table()).toEqual([
    '  service  step                       traffic  instances',
    '✓ auth     deployed                   100%     2 new',
    '⠋ api      judging the canary at 25%  25%      1 old, 1 new',
    '    http://shop.test/: 0 of 40 requests failed',
    '  web      waiting',
  ]);

  emit('api', { type: 'rolling-back', to: OLD, cause: 'it broke', code: 'GATE_FAILED' });
  expect(table()[2]).toMatch(/rolling back after GATE_FAILED +~50%/);
  emit('api', { type: 'waiting', result: { outcome: 'failed', error: { code: 'ROLLBACK_FAILED' } } });
  emit('web', { type: 'waiting', result: { outcome: 'refused', error: { code: 'REFUSED_AFTER_FAILURE' } } });
  expect(table().slice(2).join('\n')).toMatch(/^✗ api +failed .*\n {2}web +not started$/);
});

test('one that has passed in an atomic release is not called deployed yet', () => {
  const { emit, table } = release('api');
  emit('api', { type: 'phase', phase: 'verifying' }, { type: 'waiting' });
  expect(table()[1]).toBe('  api      waiting for the others');
});

test('a table that is too large for the terminal keeps what is at work, and no control character', () => {
  const { emit, table } = release(...Array.from({ length: 50 }, (_, index) => `service-${index}`));
  emit('service-49', { type: 'message', text: `running \x1b[2J${'long'.repeat(30)}` });
  const lines = table({ width: 40, height: 10 });
  expect(lines[1]).toMatch(/^⠋ service-49 +running \\x1b/);
  expect([lines.length, Math.max(...lines.map(({ length }) => length))]).toEqual([10, 40]);
});

test('a log says nothing twice, apart from a sign of life each minute', () => {
  const { emit, lines } = release('api');
  emit('api', { type: 'phase', phase: 'baking' }, { type: 'phase', phase: 'baking' }, fleet(NEW));
  vi.advanceTimersByTime(70_000);
  emit('api', { type: 'waiting' });
  vi.advanceTimersByTime(600_000);
  expect(lines).toEqual([
    'api: watching the new version',
    'api: instances: 1 new',
    'api: watching the new version (1 min so far)',
  ]);
});

test("a rollback leaves its cause to the result, and a step's output keeps its digests", () => {
  const { emit, lines } = release('api');
  emit('api', { type: 'output', step: 'migrate', line: NEW });
  emit('api', { type: 'rolling-back', to: OLD, cause: 'it broke', code: 'GATE_FAILED' });
  expect(lines).toEqual([
    `api migrate | ${NEW}`,
    'api: rolling back to r.test/api@sha256:aaaaaaaaaaaa after GATE_FAILED',
  ]);
});

test('a warning of several preflights is spelt out once', () => {
  const { emit, lines } = release('api', 'web');
  const notices = [
    { severity: 'warning', code: 'NGINX_WEIGHTS', message: 'weights differ', hint: 'Check them.' },
  ];
  for (const service of ['api', 'web']) emit(service, { type: 'preflight', preflight: { notices } });
  expect(lines).toEqual([
    'api: weights differ [NGINX_WEIGHTS]',
    'Check them.',
    'web: as for api [NGINX_WEIGHTS]',
  ]);
});

test("a warning keeps its hint, and a plan's finding its cure", () => {
  const { emit, lines } = release('api');
  const findings = [
    { severity: 'warning', code: 'BREAKER_OFF', message: 'off', cure: { text: 'enable it' } },
  ];
  emit('api', { type: 'preflight', preflight: { notices: [], plan: { findings } } });
  emit('api', { type: 'warning', code: 'STEP_NETWORK', message: 'cut off', hint: 'Label\nit.' });
  expect(lines).toEqual([
    'api: off [BREAKER_OFF]',
    'To cure it, enable it.',
    'api: cut off [STEP_NETWORK]',
    'Label\\nit.',
  ]);
});

test('a silent migration is named once, and then gets a sign of life each minute', () => {
  const { emit, lines } = release('api');
  emit('api', { type: 'message', text: 'running migrate' });
  vi.advanceTimersByTime(130_000);
  expect(lines).toEqual(
    ['', ' (1 min so far)', ' (2 min so far)'].map((time) => `api: running migrate${time}`),
  );
});

test('a service is not shown as done while its postDeploy step runs', () => {
  const { emit, table } = release('api');
  const deployed = { type: 'waiting', result: { outcome: 'deployed' } };
  emit('api', { type: 'phase', phase: 'verifying' }, deployed, { type: 'message', text: 'running purge' });
  expect(table()[1]).toMatch(/^⠋ api +running purge$/);
  emit('api', { type: 'message', text: 'purge passed' }, deployed);
  expect(table()[1]).toMatch(/^✓ api +deployed$/);
});

test('on a narrow terminal the step gives way to the traffic', () => {
  const { emit, table } = release('checkout');
  emit('checkout', { type: 'phase', phase: 'canary', share: 0.25 }, fleet(OLD, NEW));
  expect(table({ width: 39 })).toEqual([
    '  service   step               traffic…',
    '⠋ checkout  judging the cana…  25%    …',
  ]);
  expect(table({ width: 10, height: 0 })).toEqual(['  … 1 ser…']);
});

test('a terminal, which logs no steps, keeps the line where a rollback begins', () => {
  const line = vi.fn();
  const show = rolloutView({ line, step() {} });
  show({ service: 'api', event: { type: 'rolling-back', to: OLD, cause: 'it broke', code: 'GATE_FAILED' } });
  expect(line.mock.calls).toEqual([[`api: rolling back to ${OLD} after GATE_FAILED`]]);
});

test('a service that was not changed only stops', () => {
  const { lines, emit } = release('api');
  emit('api', {
    type: 'rolling-back',
    to: OLD,
    cause: 'web failed',
    code: 'RELEASE_FAILED',
    unchanged: true,
  });
  expect(lines).toEqual(['api: stopping after RELEASE_FAILED']);
});
