import { HashrollError } from '@hashroll/errors';
import { expect, test } from 'vitest';
import { distinctProblems, errorLines } from './report';
import { describeEvidence, rolloutReport } from './rollout-report';

const image = `r.test/api@sha256:${'a'.repeat(64)}`;
const ended = (name, outcome, code, message, more) => ({
  name,
  outcome,
  error: new HashrollError(code, message),
  ...more,
});

test('a failed migration has one cause, and the other services say how it touched them', () => {
  const evidence = [{ subject: 'last output of migrate', lines: ['ERROR: column exists'], reported: true }];
  const services = [
    ended('auth', 'rolled-back', 'RELEASE_FAILED', 'undone, because api failed', {
      state: `${image} is serving again`,
      release: 'R',
    }),
    ended('api', 'failed', 'STEP_FAILED', 'the step migrate exited 1', { evidence }),
    ended('web', 'refused', 'REFUSED_AFTER_FAILURE', 'not started, because of api'),
  ];
  const report = rolloutReport(services);
  expect(report.text.split('\n')).toEqual([
    'auth: undone, because api failed',
    '  r.test/api@sha256:aaaaaaaaaaaa is serving again',
    'api: failed',
    'web: not started, because of api',
    'release R (1 rolled back, 1 failed, 1 not started)',
  ]);
  expect(report.problems.map(({ service }) => service)).toEqual(['api']);
  expect([report.exitCode, report.document]).toEqual([5, { release: 'R', services }]);
});

test('a service that could not be undone is a problem of its own', () => {
  const services = [
    ended('auth', 'failed', 'RELEASE_FAILED', 'undone, because api failed'),
    ended('api', 'rolled-back', 'GATE_FAILED', 'it broke'),
  ];
  const { text, problems } = rolloutReport(services);
  expect([text.split('\n')[0], problems.length]).toEqual(['auth: failed', 2]);
});

test.each([
  [undefined, {}, ['order: auth, then api + web, then jobs']],
  [{ owner: 'Helm' }, {}, ['order: api + web + jobs, in one change']],
  [
    { owner: 'Helm' },
    { steps: [{ name: 'migrate', stage: 'preDeploy', outcome: 'pending' }] },
    ['order: api + web + jobs, in one change', 'order of steps, smoke tests and canaries: api, then jobs'],
  ],
])('a dry run under %j, with %j, gives the order that there is', (via, api, expected) => {
  const services = [
    { name: 'auth', wave: 1, outcome: 'unchanged' },
    { name: 'api', wave: 2, ...api },
    { name: 'web', wave: 2 },
    { name: 'jobs', wave: 3, smoke: ['GET /'] },
  ].map((one) => ({ outcome: 'deployed', dryRun: true, via, ...one }));
  expect(rolloutReport(services).text.match(/^order.*/gm)).toEqual(expected);
});

test('an error that services share is given once', () => {
  const services = ['api', 'web'].map((name) => ended(name, 'refused', 'REFUSED_LOCKED', 'one is under way'));
  const report = rolloutReport(services);
  expect(distinctProblems(report).map(({ service }) => service)).toEqual(['api, web']);
  expect(report.text).toMatch(/In all: 2 refused$/);
});

test('a hint keeps the whole digest, to be copied', () => {
  const error = new HashrollError('TAG_MOVED', `it is ${image}`, { hint: `Approve ${image}` });
  expect(errorLines(error)).toEqual(['it is r.test/api@sha256:aaaaaaaaaaaa', `Approve ${image}`]);
});

test('a log line that repeats is shown once, with its count', () => {
  expect(describeEvidence([{ subject: 'log', lines: ['a', 'b', 'b', 'b', 'a'] }])).toEqual([
    'log:',
    '  | a',
    '  | b (3 times)',
    '  | a',
  ]);
});

test.each([
  [0, 'both versions served for 2.0 s'],
  [undefined, 'both versions served for 2.0 s'],
  [1.5, 'both versions served for 2.0 s (planned: 1.5 s)'],
])('a planned overlap of %s is shown only if it is an estimate', (planned, words) => {
  const mixedSeconds = { planned, measured: 2 };
  const { text } = rolloutReport([
    { name: 'api', outcome: 'deployed', reference: image, seconds: 5, mixedSeconds },
  ]);
  expect(text.split('\n').at(-1)).toBe(`  took 5.0 s; ${words}`);
});

test('a first install speaks of no second version', () => {
  const mixedSeconds = { planned: 0, measured: 0 };
  const { text } = rolloutReport([
    { name: 'api', outcome: 'deployed', reference: image, seconds: 5, mixedSeconds },
  ]);
  expect(text.split('\n').at(-1)).toBe('  took 5.0 s');
});

test.each([
  [{ outcome: 'deployed', dryRun: true }, 'would deploy an image that it would first build'],
  [{ outcome: 'unchanged' }, 'unchanged'],
  [{ outcome: 'rolled-back' }, 'rolled back'],
  [{ outcome: 'rolled-back', dryRun: true, reference: 'r' }, 'would roll back to r'],
])('the headline of %j is %j', (service, headline) => {
  expect(rolloutReport([{ name: 'api', ...service }]).text).toBe(`api: ${headline}`);
});

test('an image that has stayed is not its own previous one, and keeps any earlier approval', () => {
  const { text } = rolloutReport([
    { name: 'api', outcome: 'deployed', reference: image, previous: image },
    { name: 'web', outcome: 'unchanged', reference: image, notApproved: 'db has not passed' },
  ]);
  expect(text.split('\n').filter((line) => line.startsWith(' '))).toEqual([
    '  not approved by this release: db has not passed',
  ]);
});
