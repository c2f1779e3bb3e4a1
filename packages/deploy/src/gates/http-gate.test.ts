import { serveForTest } from '@hashroll/testkit/connect';
import { freePort, until } from '@hashroll/testkit/daemon';
import { serve } from '@hashroll/testkit/http-server';
import { IMAGES, MemoryPlatform } from '@hashroll/testkit/memory-platform';
import { expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../index';
import { httpGate } from './http-gate';

const { signal } = new AbortController();
const OLD = 'registry.test/app:1';

async function probe(answer, options) {
  let count = 0;
  const server = await serve((request, response) => answer(response, ++count, request));
  const run = httpGate({ url: server.url, rate: 200, requests: 20, ...options }).start({ previous: OLD });
  onTestFinished(() => Promise.all([run.stop(), server.stop()]));
  return { run, served: () => count };
}
const status = (choose) => (response, count) => response.writeHead(choose(count)).end();

test.each([
  ['all succeed', status(() => 204), {}, true],
  ['one fails', status((count) => (count === 5 ? 500 : 200)), {}, false],
  [
    'a tenth fail, of a fifth allowed',
    status((count) => (count % 10 ? 200 : 500)),
    { maxErrorRate: 0.2 },
    true,
  ],
  ['half fail, of a fifth allowed', status((count) => (count % 2 ? 200 : 500)), { maxErrorRate: 0.2 }, false],
  ['all are redirected', status(() => 302), {}, false],
  ['all have a listed status', status(() => 401), { status: [401] }, true],
  ['one hangs', (response, count) => count === 5 || response.end(), { timeoutMs: 300 }, false],
  ['bodies are cut short', (response) => response.write('x', () => response.destroy()), {}, false],
])('the verdict when %s', async (_, answer, options, passed) => {
  const { run } = await probe(answer, options);
  expect(await run.judge(signal)).toMatchObject({ passed });
});

test('failures of the old version are counted, but not held against the new one', async () => {
  const { run, served } = await probe(status((count) => (count <= 3 ? 502 : 200)));
  await until('three failures', () => run.traffic().lost === 3);
  expect(await run.judge(signal)).toMatchObject({ passed: true });
  await run.stop();
  expect(run.traffic()).toEqual({ sent: served(), lost: 3, idleCloses: 0 });
});

test.each([
  ['a first install loses none of them', undefined, false],
  ['the fix for an outage reports them', OLD, true],
])('when requests fail before the first hold, %s', async (_, previous, isOutage) => {
  let answer = 502;
  const server = await serveForTest((_, response) => response.writeHead(answer).end());
  const run = httpGate({ url: server.url, rate: 200, requests: 20 }).start({ previous });
  onTestFinished(run.stop);
  expect((await run.baseline(signal)) !== undefined).toBe(isOutage);

  answer = 200;
  run.changed({ phase: 'baking' });
  while (!(await run.judge(signal)).passed);
  const { sent, lost } = run.traffic();
  expect(sent).toBeGreaterThanOrEqual(20);
  expect(lost > 0).toBe(isOutage);

  answer = 500;
  await until('a later failure to count', () => run.traffic().lost > lost);
});

test.each([
  [undefined, true, "; this is a first install, so the balancer's answers don't count yet"],
  [undefined, false, 'as this is a first install and the platform has no way'],
  [OLD, true, "; the old version is failing, so the balancer's answers don't count yet"],
  [OLD, false, 'as the old version is failing and the platform has no way'],
])(
  'a verdict blames an old version only if there is one: %s, direct: %s',
  async (previous, isDirect, words) => {
    const balancer = await serveForTest((_, response) => response.writeHead(502).end());
    const instance = await serveForTest((_, response) => response.end());
    const reach = async () => ({ address: new URL(instance.url).host, close: async () => {} });
    const fresh = [];
    const sides = {
      access: isDirect ? { reach } : undefined,
      instances: (side) => (side === 'new' ? fresh : []),
    };
    const run = httpGate({ url: balancer.url, rate: 200, requests: 20 }).start({ previous, sides });
    onTestFinished(run.stop);
    await run.baseline(signal);

    fresh.push({ name: 'app-1', state: 'serving' });
    run.changed({ phase: 'canary' });
    expect((await run.judge(signal)).detail).toContain(words);
  },
);

test.each([
  ['began to serve during the baseline', false],
  ['had replaced every instance by then', true],
])('under a watch, failures count against a new version that %s', async (_, isComplete) => {
  const platform = new MemoryPlatform({ changes: false });
  if (isComplete) platform.deployElsewhere(IMAGES.good);
  // It fails for as long as both versions could serve, and would pass the bake.
  let phase;
  let hasBegun = false;
  const { url } = await serveForTest((_, response) => {
    if (hasBegun) platform.instances[0] = { ...platform.instances[0], image: IMAGES.good };
    response.writeHead(hasBegun && phase !== 'baking' ? 500 : 200).end();
  });
  const onEvent = (event) => {
    hasBegun ||= event.type === 'preflight';
    phase = event.phase ?? phase;
  };
  const gates = [httpGate({ url, rate: 200, requests: 20 })];
  const result = await deploy({ target: platform.target(), image: IMAGES.good, gates, onEvent });
  expect([result.outcome, result.rejected, phase]).toEqual(['failed', true, 'canary']);
});

test.each([
  ['an outage', IMAGES.good],
  ['broken instances of the same image', IMAGES.initial],
])('the fix for %s is not blamed for it', async (_, image) => {
  const platform = new MemoryPlatform();
  platform.crash(IMAGES.initial);
  const { url } = await serveForTest((_, response) =>
    response.writeHead(platform.calls.includes('all') ? 200 : 500).end(),
  );
  const gates = [httpGate({ url, rate: 200, requests: 20 })];
  expect(await deploy({ target: platform.target(), image, gates })).toMatchObject({ outcome: 'deployed' });
});

test('a failure is not held up by a request that hangs, nor by the count that a pass needs', async () => {
  const hanging = [];
  const answer = (response, count) => (count === 1 ? hanging.push(response) : response.writeHead(500).end());
  const { run } = await probe(answer, { requests: 1e6, maxErrorRate: 0.01, timeoutMs: 600_000 });
  expect(await run.judge(signal)).toEqual({ passed: false, detail: expect.stringContaining('HTTP 500') });
  hanging[0].end();
});

test('a pass waits for a request from before its hold, and fails with it', async () => {
  let hanging;
  const { run, served } = await probe((response, count) => {
    if (count === 1) hanging = response;
    else response.end();
  });
  run.changed({ phase: 'canary' });
  await until('a request to hang', () => hanging);
  run.changed({ phase: 'baking' });
  const verdict = run.judge(signal);
  await until('twice the requests that a pass needs', () => served() > 40);
  hanging.destroy();
  expect(await verdict).toMatchObject({ passed: false });
});

test('each hold needs requests of its own', async () => {
  const { run } = await probe(status(() => 200));
  await run.judge(signal);
  const before = run.traffic().sent;
  run.changed({ phase: 'baking' });
  expect(await run.judge(signal)).toMatchObject({ passed: true });
  expect(run.traffic().sent - before).toBeGreaterThanOrEqual(20);
});

test('the baseline of a service that hangs ends before its requests time out', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const server = await serve(() => {});
  const run = httpGate({ url: server.url, rate: 1, timeoutMs: 600_000 }).start({ previous: OLD });
  const baseline = run.baseline(signal);
  vi.advanceTimersByTime(10_000);
  expect(await baseline).toMatch(/failing already: .*no answer in 5 s/);
  await Promise.all([run.stop(), server.stop()]);
});

test.each([
  [{ maxErrorRate: 0.01 }, 0.05, []],
  [{ maxErrorRate: 0.001 }, 0.05, ['9000 requests, or 180 s at its rate, to pass a limit of 0.1%']],
  [{ maxErrorRate: 0.001, rate: 200 }, 0.05, []],
  [{ rate: 1 }, 0.01, ['2500 requests, or 2500 s at its rate, to judge a step of 1%']],
])('the preflight warns if %j is too slow for a step of %d', async (options, share, messages) => {
  const { url } = await serveForTest((_, response) => response.end());
  const strategy = { kind: 'canary', steps: [{ share }] };
  expect(await httpGate({ url, ...options }).preflight(signal, { strategy })).toMatchObject(
    messages.map((message) => ({ code: 'GATE_SLOW', message: expect.stringContaining(message) })),
  );
});

test.each([
  [{ maxErrorRate: 0.001 }, { waitForDataMs: 1_800_000 }, []],
  [{ maxErrorRate: 0.01 }, { waitForDataMs: 10_000 }, ['900 requests, or 18 s at its rate']],
  [{ maxErrorRate: 0.01 }, { waitForDataMs: 10_000, bakeMs: 170_000 }, []],
  [{ rate: 1 }, { waitForDataMs: 10_000 }, ['50 requests, or 50 s at its rate, to pass a hold']],
  [{}, { waitForDataMs: 10_000, strategy: { steps: [{ share: 0.01, holdMs: 0 }] } }, ['a step of 1%']],
  [{}, { waitForDataMs: 10_000, strategy: { steps: [{ share: 0.01, holdMs: 40_000 }] } }, []],
])('whether %j is too slow depends on %j', async (options, context, messages) => {
  const { url } = await serveForTest((_, response) => response.end());
  expect(await httpGate({ url, ...options }).preflight(signal, context)).toMatchObject(
    messages.map((message) => ({
      code: 'GATE_SLOW',
      message: expect.stringContaining(message),
      hint: expect.stringContaining('waitForData, which is 10 s'),
    })),
  );
});

test("the preflight of a deploy knows that deploy's waitForData and bake", async () => {
  const { url } = await serveForTest((_, response) => response.end());
  async function codesWith(settings) {
    const gates = [httpGate({ url, maxErrorRate: 0.01 })];
    const target = new MemoryPlatform().target();
    const { notices } = await deploy({ target, image: IMAGES.good, gates, dryRun: true, ...settings });
    return notices.map(({ code }) => code);
  }
  expect(await codesWith({ waitForDataMs: 10_000 })).toContain('GATE_SLOW');
  expect(await codesWith({ waitForDataMs: 10_000, bakeMs: 170_000 })).not.toContain('GATE_SLOW');
});

test('kept-alive connections that close while idle are counted apart from lost requests', async () => {
  const used = new WeakSet();
  function closeOnReuse(response, _, { socket }) {
    if (used.has(socket)) return socket.destroy();
    used.add(socket);
    response.end();
  }
  const { run } = await probe(closeOnReuse, { keepAlive: true, rate: 50 });
  expect(await run.judge(signal)).toMatchObject({ passed: true });
  expect(run.traffic().idleCloses).toBeGreaterThan(0);
});

test("a gate's name holds no secret", () => {
  expect(httpGate({ url: 'http://user:pass@127.0.0.1/a?token=x' }).name).toBe('http http://127.0.0.1/a');
});

test.each([
  { url: 'example.com' },
  { maxErrorRate: 5 },
  { rate: 0 },
  { requests: 0 },
  { headers: { a: 'b\nc' } },
])('%j is refused before a rollout starts', (options) => {
  expect(() => httpGate({ url: 'http://127.0.0.1', ...options })).toThrow(
    expect.objectContaining({ code: 'INVALID_GATE' }),
  );
});

test.each([
  ['200', status(() => 200), undefined],
  ['503', status(() => 503), /HTTP 503.*may be the fix/],
  ['404', status(() => 404), /HTTP 404.*Check its url/],
  ['401', status(() => 401), /HTTP 401.*Check its headers/],
  ['301', status(() => 301), /HTTP 301.*no redirect/],
  ['nothing', () => {}, /no answer in time.*may be the fix/],
  ['by hanging up', (response) => response.destroy(), /ECONNRESET.*may be the fix/],
])('a server that answers %s never refuses the deploy that may change that', async (_, answer, message) => {
  const { url } = await serveForTest((_, response) => answer(response));
  expect(await httpGate({ url, timeoutMs: 2000 }).preflight(signal)).toEqual(
    message ? [{ severity: 'warning', code: 'GATE_FAILING', message: expect.stringMatching(message) }] : [],
  );
});

test('a wrong port or scheme is an error in the preflight, with no secret in it', async () => {
  const { host } = await serveForTest((_, response) => response.end());
  for (const [url, cause] of [
    [`http://me:secret@127.0.0.1:${await freePort()}/?token=secret`, 'ECONNREFUSED'],
    [`https://${host}`, 'EPROTO'],
  ]) {
    const notices = await httpGate({ url }).preflight(signal);
    expect(notices).toMatchObject([
      { severity: 'error', code: 'GATE_UNREACHABLE', message: expect.stringContaining(cause) },
    ]);
    expect(JSON.stringify(notices)).not.toContain('secret');
  }
});
