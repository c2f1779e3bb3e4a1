import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { renderStrategy } from '@hashroll/rollout';
import { until } from '@hashroll/testkit/daemon';
import { finalVerdict } from '@hashroll/testkit/final-verdict';
import { serve } from '@hashroll/testkit/http-server';
import { describe, expect, test } from 'vitest';
import { sidesOf } from '../../sides';
import { compareGate } from './compare-gate';

const [OLD, NEW] = ['1', '2'].map((digit) => `registry.test/app@sha256:${digit.repeat(64)}`);
const { signal } = new AbortController();
setMaxListeners(0, signal);
const codes = (notices) => notices.map(({ severity, code }) => `${severity} ${code}`);

async function started(context, options, sides, more = {}) {
  const run = compareGate(options).start({ image: NEW, previous: OLD, sides, ...more });
  context.onTestFinished(() => run.stop());
  await run.baseline(signal);
  run.changed();
  return run;
}

test.each([
  [{}, 'exactly one of'],
  [{ path: '/', accessLog: 'a' }, 'exactly one of'],
  [{ path: 'books' }, 'must start with /'],
  [{ path: '/', falseAlarmRate: 1 }, '1% is 0.01'],
  [{ path: '/', maxErrorRate: 0 }, 'a rate of 0'],
  [{ path: '/', rate: 0 }, 'rate must be above 0'],
  [{ path: '/', slowerThanMs: 0 }, 'must be above 0'],
  [{ path: '/', logFormat: 'a' }, 'only with accessLog'],
  [{ accessLog: 'a', status: [200] }, 'only with path'],
  [{ prometheus: { url: 'http://127.0.0.1', requests: 'a', errors: 'b', label: 'a) or (b' } }, 'name of a'],
  [
    { prometheus: { url: 'http://127.0.0.1', requests: 'a', errors: 'b' }, slowerThanMs: 1 },
    'prometheus.slow',
  ],
])('%j is refused', (options, message) => {
  expect(() => compareGate(options)).toThrow(
    expect.objectContaining({ code: 'INVALID_GATE', message: expect.stringContaining(message) }),
  );
});

test.each([{ path: '/' }, { accessLog: 'a' }])(
  '%j is refused on a platform with no access',
  async (options) => {
    const notices = await compareGate(options).preflight(signal, {
      sides: sidesOf(NEW, () => [], undefined),
    });
    expect(codes(notices)).toEqual(['error GATE_INVALID']);
  },
);

test('the cost of a verdict from scrapes is given as a floor', () => {
  const drawn = (options) => {
    const odds = [{ gate: 'compare', ...compareGate(options).odds(0.1, {}) }];
    return renderStrategy({ kind: 'canary', steps: [{ share: 0.1, holdMs: 0, odds }] });
  };
  expect(drawn({ accessLog: 'a' })).toMatch(/about \d+$/);
  expect(drawn({ prometheus: { url: 'http://127.0.0.1', requests: 'a', errors: 'b' } })).toMatch(
    /at least \d+$/,
  );
});

describe.concurrent('path', () => {
  const options = { path: '/books?token=secret', rate: 1000, maxErrorRate: 0.2 };

  /** Each answer is a function of the request's number. One that gives no status never answers. */
  async function fleetOf(context, answers) {
    const tunnels = { open: 0 };
    const fleet = await Promise.all(
      Object.entries(answers).map(async ([name, answer]) => {
        let count = 0;
        const server = await serve(async (_, response) => {
          const status = await answer(count++);
          if (status) response.writeHead(status).end();
        });
        context.onTestFinished(server.stop);
        const isNew = name.startsWith('new');
        return { name, image: isNew ? NEW : OLD, address: server.host, state: isNew ? 'standby' : 'serving' };
      }),
    );
    const access = {
      async reach({ address }) {
        tunnels.open++;
        return { address, close: async () => void tunnels.open-- };
      },
    };
    return { fleet, access, tunnels, sides: sidesOf(NEW, () => fleet, access) };
  }
  const good = () => 200;
  const failsEvery = (nth) => (count) => (count % nth === 0 ? 500 : 200);

  test.for([
    ['a good version', { old: good, new: good }, true, 'is under the limit of 20%'],
    ['a fix', { old: failsEvery(2), new: good }, true, 'the new version failed 0 of'],
    ['a first install', { new: good }, true, 'the old had none, so the new one was held only to the limit'],
    ['a bad first install', { new: () => 500 }, false, 'went over the limit of 20%'],
    [
      'a failure, with its cause',
      { old: () => 404, new: () => 502 },
      false,
      'requests (HTTP 502), and the old',
    ],
    ['one bad instance', { old: good, new1: good, new2: () => 500 }, false, 'the new version'],
    ['a bad new route', { old: () => 404, new: failsEvery(2) }, false, 'went over the limit of 20%'],
  ])('%s', async ([, answers, passed, detail], context) => {
    const { sides, tunnels } = await fleetOf(context, answers);
    const run = await started(context, options, sides);
    context.expect(await finalVerdict(run)).toEqual({ passed, detail: expect.stringContaining(detail) });
    await run.stop();
    context.expect(tunnels.open).toBe(0);
  });

  test('a fix that still fails passes with a warning', async (context) => {
    const { sides } = await fleetOf(context, { old: () => 500, new: failsEvery(3) });
    const verdict = await finalVerdict(await started(context, options, sides));
    context.expect(verdict).toMatchObject({ passed: true, warning: expect.stringContaining('still fails') });
  });

  test('a status below 500 counts on both sides of a route that both have', async (context) => {
    let asked = 0;
    const limited = (count) => {
      asked++;
      return count % 20 === 19 ? 429 : 200;
    };
    const { sides } = await fleetOf(context, { old: limited, new: limited });
    const run = await started(context, options, sides);
    await until('some requests to be turned down', () => asked > 200);
    context
      .expect((await finalVerdict(run)).detail)
      .toMatch(/and the old [1-9]\d* of \d+; the new one is under/);
  });

  test('requests that hang are not overtaken by those that succeed', async (context) => {
    const { sides } = await fleetOf(context, { old: good, new: (count) => (count % 2 ? 200 : undefined) });
    const run = await started(context, { ...options, rate: 200, slowerThanMs: 300 }, sides);
    context.expect(await finalVerdict(run)).toMatchObject({ passed: false });
  });

  test('requests do not queue in a busy tunnel, where they would time out', async (context) => {
    const waiting = {};
    const oneAtATime = (name) => {
      let queue = Promise.resolve();
      waiting[name] = 0;
      return () => {
        waiting[name]++;
        queue = queue.then(() => sleep(30)).finally(() => waiting[name]--);
        return queue.then(good);
      };
    };
    const { fleet } = await fleetOf(context, { old: oneAtATime('old'), new: oneAtATime('new') });
    const reach = async ({ name, address }) => ({
      address,
      isBusy: () => waiting[name] >= 2,
      async close() {},
    });
    const sides = sidesOf(NEW, () => fleet, { reach });
    const verdict = await finalVerdict(
      await started(context, { ...options, rate: 500, timeoutMs: 3000 }, sides),
    );
    context.expect(verdict).toMatchObject({ passed: true, detail: expect.stringContaining('failed 0 of') });
  });

  test('an instance that is stopped on purpose is not held against the version', async (context) => {
    let refused = 0;
    const stopping = () => {
      refused++;
      return 503;
    };
    const { sides, fleet } = await fleetOf(context, { old: good, new1: good, new2: stopping });
    const run = await started(context, options, sides);
    await until('some requests to be refused', () => refused > 3);
    fleet.pop();
    context
      .expect(await finalVerdict(run))
      .toMatchObject({ passed: true, detail: expect.stringContaining('failed 0 of') });
  });

  test('a 503 counts without a wait once its instance has answered well again', async (context) => {
    let asked = 0;
    // Each wait would take 3 s, in which 150 more requests are sent.
    const flaky = (count) => {
      asked++;
      return count % 3 === 0 ? 503 : 200;
    };
    const { sides } = await fleetOf(context, { old: good, new: flaky });
    const run = await started(context, { path: '/books' }, sides);
    context.expect(await finalVerdict(run)).toMatchObject({ passed: false });
    context.expect(asked).toBeLessThan(130);
  });

  test('with no way to the new instances there is no pass, and the preflight says so', async (context) => {
    const { sides, access } = await fleetOf(context, { old: good, new: good });
    access.reach = () => Promise.reject(new Error('port-forward is forbidden'));
    const notices = await compareGate(options).preflight(signal, { sides });
    context.expect(codes(notices)).toEqual(['error GATE_UNREACHABLE']);
    const run = await started(context, options, sides);
    await until('the cause', async () => (await run.judge(signal)).detail.includes('is forbidden'));
    context.expect(await run.judge(signal)).toMatchObject({ passed: false, inconclusive: true });
  });

  test('the preflight only warns of an old version that fails, and shows no token', async (context) => {
    const { sides } = await fleetOf(context, { old: () => 500 });
    const notices = await compareGate(options).preflight(signal, { sides });
    context.expect(codes(notices)).toEqual(['warning GATE_FAILING']);
    context.expect(JSON.stringify(notices)).not.toContain('secret');
  });
});

describe.concurrent('accessLog', () => {
  const [A, B] = ['10.0.0.1:80', '10.0.0.2:80'];
  const options = { accessLog: '/var/log/nginx/api.log' };
  const line = (address, status, ago = 0) =>
    JSON.stringify({
      time: ((Date.now() - ago) / 1000).toFixed(3),
      upstream_addr: address,
      upstream_status: status,
    });

  function logOf(atOnce = []) {
    const fleet = [
      { name: 'a', address: A, image: NEW, state: 'serving' },
      { name: 'b', address: B, image: OLD, state: 'serving' },
    ];
    const listeners = new Set();
    const access = {
      async followLog(_, listener) {
        listeners.add(listener);
        for (const text of atOnce) listener.onLine(text);
        return { close: async () => void listeners.delete(listener) };
      },
    };
    async function write(count, lineAt) {
      await nextTurn();
      for (let index = 0; index < count; index++) for (const one of listeners) one.onLine(lineAt(index));
    }
    return { fleet, access, listeners, write, sides: sidesOf(NEW, () => fleet, access) };
  }

  test('too few requests are no pass, and it says what is needed', async (context) => {
    const { sides, write, listeners } = logOf();
    const run = await started(context, options, sides);
    const detail = async () => (await run.judge(signal)).detail;
    context.expect(await detail()).toContain('nothing was written to /var/log/nginx/api.log');
    await write(500, () => line('10.0.0.1:8080', '500'));
    context
      .expect(await detail())
      .toContain(`none of 500 lines of /var/log/nginx/api.log names an instance, such as ${A}`);
    await write(500, (index) => line(index % 10 ? B : A, '200'));
    context.expect(await run.judge(signal)).toEqual({
      passed: false,
      inconclusive: true,
      detail: expect.stringMatching(/failed 0 of 50 requests, and the old 0 of 450; it needs \d+ more/),
    });
    await write(500, (index) => line(index % 10 ? B : A, '200'));
    context.expect(await run.judge(signal)).toMatchObject({ passed: true });
    await run.stop();
    context.expect(listeners.size).toBe(0);
  });

  test.for([
    [1, undefined],
    [1000, true],
  ])(
    'errors that a retry hides from clients count, among %d comparisons',
    async ([comparisons, inconclusive], context) => {
      const { sides, write } = logOf();
      const run = await started(context, options, sides, { comparisons });
      await write(200, (index) =>
        index % 50 ? line(index % 10 ? B : A, '200') : line(`${A}, ${B}`, '502, 200'),
      );
      const verdict = await run.judge(signal);
      context.expect([verdict.passed, verdict.inconclusive]).toEqual([false, inconclusive]);
    },
  );

  test('a burst on one instance is one event, although another answers in between', async (context) => {
    const C = '10.0.0.3:80';
    const { sides, fleet, write } = logOf();
    fleet.push({ name: 'c', address: C, image: NEW, state: 'serving' });
    const run = await started(context, options, sides);
    await write(10_000, (index) => {
      if (index % 20 === 0) return line(A, index < 200 ? '500' : '200');
      return line(index % 10 ? B : C, '200');
    });
    context
      .expect(await run.judge(signal))
      .toMatchObject({ passed: true, detail: expect.stringContaining('failed 10 of 1000') });
  });

  test('buffered errors of the instance that had the address before are not held against the new', async (context) => {
    const { sides, fleet, write } = logOf();
    fleet[0] = { ...fleet[0], image: OLD };
    const run = await started(context, options, sides);
    await write(100, () => line(B, '200'));
    fleet[0] = { ...fleet[0], image: NEW, state: 'starting' };
    await write(300, (index) => (index % 2 ? line(A, '500') : line(B, '200')));
    fleet[0] = { ...fleet[0], state: 'serving' };
    await write(300, (index) => (index % 2 ? line(A, '500', 3_600_000) : line(B, '200')));
    await write(300, (index) => line(index % 2 ? A : B, '200'));
    context
      .expect(await run.judge(signal))
      .toMatchObject({ passed: true, detail: expect.stringContaining('failed 0 of') });
  });

  test('buffered lines from before a step do not pass it', async (context) => {
    const { sides, write } = logOf();
    const run = await started(context, options, sides);
    await write(300, (index) => line(A, '200', index === 0 ? 0 : 3_600_000));
    context.expect(await run.judge(signal)).toMatchObject({ inconclusive: true });
  });

  test('lines that can be read do not pass a version whose others cannot', async (context) => {
    const { sides, write } = logOf();
    const run = await started(context, options, sides);
    await write(1000, (index) => line(A, '200').slice(0, index % 250 ? undefined : -4));
    context.expect(await run.judge(signal)).toMatchObject({ passed: true });
    await write(100, () => `${A} failed`);
    context
      .expect(await run.judge(signal))
      .toMatchObject({ passed: false, detail: expect.stringContaining('set logFormat') });
  });

  test('a log that is lost is followed again, and fails the gate if it stays lost', async (context) => {
    const { sides, access, listeners, write } = logOf();
    const lose = () => [...listeners][0].onError(new Error('ssh ended'));
    const run = await started(context, { ...options, timeoutMs: 1 }, sides);
    await write(200, () => line(A, '200'));
    lose();
    await until('the loss', async () => !(await run.judge(signal)).passed);
    await until('a pass', async () => (await run.judge(signal)).passed);
    access.followLog = () => Promise.reject(new Error('no route'));
    lose();
    await nextTurn();
    context
      .expect(await finalVerdict(run))
      .toEqual({ passed: false, detail: expect.stringContaining("can't be read") });
  });

  test.for([
    ['a good log', {}, line(B, '500'), []],
    ['a quiet log', {}, '', ['warning GATE_NO_TRAFFIC']],
    ['JSON without the variables', {}, '{"status":200}', ['error GATE_INVALID']],
    ['an address with no status', {}, `GET / ${B}`, ['error GATE_INVALID']],
    ['slowerThan with no times', { slowerThanMs: 500 }, line(B, '200'), ['error GATE_INVALID']],
  ])('the preflight of %s', async ([, more, text, expected], context) => {
    const { sides, listeners } = logOf(Array(5).fill(text));
    const notices = await compareGate({ ...options, ...more }).preflight(signal, { sides });
    context.expect([codes(notices), listeners.size]).toEqual([expected, 0]);
  });

  test('the preflight refuses a log that cannot be read', async (context) => {
    const { sides, access } = logOf();
    access.followLog = () => Promise.reject(new Error('Permission denied'));
    context
      .expect(await compareGate(options).preflight(signal, { sides }))
      .toMatchObject([
        { severity: 'error', code: 'GATE_INVALID', message: expect.stringContaining('Permission denied') },
      ]);
  });
});
