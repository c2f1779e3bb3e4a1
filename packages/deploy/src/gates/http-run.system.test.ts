import { serve } from '@hashroll/testkit/http-server';
import { IMAGES, MemoryPlatform } from '@hashroll/testkit/memory-platform';
import { describe, test } from 'vitest';
import { deploy, httpGate } from '../index';

const answers = (status) => (response) => response.writeHead(status).end();
const good = answers(200);
const failsEvery = (nth) => (response, count) => answers(count % nth ? 200 : 500)(response);

/** As real drivers do after each change. */
function reportingItsFleet(platform) {
  const target = platform.target();
  async function begin(...args) {
    const rollout = await target.begin(...args);
    const advance = rollout.advance.bind(rollout);
    rollout.advance = (until, call) =>
      advance(until, call).finally(() => call.onEvent({ type: 'fleet', instances: platform.instances }));
    return rollout;
  }
  return { ...target, begin };
}

/**
 * Deploys behind a balancer that takes the instances in turn. Each version is a function that answers a request,
 * and `directly` takes the place of both for requests that come past the balancer.
 */
async function deployOver(
  context,
  { old, fresh, directly, size = 2, reach = true, gate, arrange, ...options },
) {
  const platform = new MemoryPlatform();
  const instance = { image: IMAGES.initial, state: 'serving' };
  platform.instances = Array.from({ length: size }, (_, index) => ({ ...instance, name: `${index}` }));
  await arrange?.(platform);
  const counts = new Map();
  function answer(index, response, way) {
    const { image } = platform.instances[index];
    counts.set(way + image, (counts.get(way + image) ?? 0) + 1);
    (image === IMAGES.good ? fresh : old)(response, counts.get(way + image));
  }
  let turn = 0;
  const balancer = await serve((_, response) => answer(turn++ % size, response, 'balancer'));
  context.onTestFinished(balancer.stop);

  const direct = { requests: [], open: 0 };
  async function openTunnel({ name }) {
    const server = await serve((request, response) => {
      direct.requests.push(request);
      return directly ? directly(response) : answer(Number(name), response, 'direct');
    });
    direct.open++;
    return { address: server.host, close: () => server.stop(direct.open--) };
  }
  const access = reach && { reach: reach === true ? openTunnel : reach };
  const events = [];
  const result = await deploy({
    target: { ...reportingItsFleet(platform), access: access || undefined },
    image: IMAGES.good,
    gates: [httpGate({ url: `${balancer.url}/books?a=1`, rate: 200, requests: 20, ...gate })],
    onEvent: (event) => events.push(event),
    ...options,
  });
  context.expect(direct.open).toBe(0);
  return {
    ...result,
    ending: `${result.outcome} ${platform.calls.includes('all') ? 'on all' : 'at the first batch'}`,
    warnings: events.flatMap(({ type, message }) => (type === 'warning' ? message : [])),
    passes: events.flatMap(({ type, detail }) => (type === 'gate-passed' ? detail : [])),
    direct: direct.requests,
    host: balancer.host,
  };
}

describe.concurrent('a healthy service', () => {
  test('under the default limit is asked only through the balancer', async (context) => {
    const result = await deployOver(context, { old: good, fresh: good, gate: { rate: 50 } });
    context.expect(result).toMatchObject({ outcome: 'deployed', warnings: [], direct: [] });
  });

  test('gets enough requests to find a fifth failing on one instance of ten', async (context) => {
    const result = await deployOver(context, { old: good, fresh: failsEvery(5), size: 10, reach: false });
    context.expect(result.ending).toBe('rolled-back at the first batch');
  });

  test('has a bad instance found directly, though its share keeps the balancer within the limit', async (context) => {
    const gate = { maxErrorRate: 0.03 };
    const result = await deployOver(context, { old: good, fresh: failsEvery(3), size: 40, gate });
    context.expect(result.ending).toBe('rolled-back at the first batch');
    context.expect(result.cause).toMatch(/straight to the new version failed \(HTTP 500\)/);
  });

  test('is deployed though its instances fail every request that skips the balancer', async (context) => {
    const options = { old: good, fresh: good, directly: answers(500), gate: { maxErrorRate: 0.2 } };
    context.expect((await deployOver(context, options)).outcome).toBe('deployed');
  });

  test('is rolled back, with the count that it lacks, under a limit too small to show', async (context) => {
    const gate = { maxErrorRate: 1e-7, rate: 50 };
    const result = await deployOver(context, { old: good, fresh: good, gate, waitForDataMs: 0 });
    context.expect(result).toMatchObject({
      error: { code: 'GATE_INCONCLUSIVE' },
      cause: context.expect.stringMatching(/a pass needs at least 1799\d{4} more/),
      notices: [{ code: 'GATE_SLOW', message: context.expect.stringContaining('90000000 requests') }],
    });
  });
});

describe.concurrent('a service that is failing already', () => {
  test('is warned of once, if the preflight has seen it', async (context) => {
    const { outcome, notices, warnings } = await deployOver(context, { old: failsEvery(1), fresh: good });
    const codes = notices.map(({ code }) => code);
    context.expect([outcome, codes, warnings]).toEqual(['deployed', ['GATE_FAILING'], []]);
  });

  test('says so, and its fix is judged directly, with the same request', async (context) => {
    const gate = { headers: { 'X-Key': 'k' } };
    const result = await deployOver(context, { old: failsEvery(5), fresh: good, gate });
    context.expect(result.outcome).toBe('deployed');
    context.expect(result.warnings[0]).toMatch(/failing already: 1 of \d+ requests failed \(HTTP 500\)/);
    context.expect(result.passes[0]).toMatch(/^0 of \d+ requests straight to the new version failed/);
    context
      .expect(result.direct[0])
      .toMatchObject({ url: '/books?a=1', headers: { host: result.host, 'x-key': 'k' } });
  });

  test.for([
    ['a direct 404', { directly: answers(404) }, 'got HTTP 404'],
    ['a direct redirect', { directly: answers(301) }, 'got HTTP 301'],
    ['a tunnel that breaks', { directly: (response) => response.destroy() }, 'got ECONNRESET'],
    ['a missing right', { reach: () => Promise.reject(new Error('forbidden')) }, 'forbidden'],
    ['a platform with no way to instances', { reach: false }, 'no way to single instances'],
  ])('gets its fix in spite of %s, and says when that is judged', async ([, options, reason], context) => {
    const result = await deployOver(context, { old: answers(503), fresh: good, ...options });
    context.expect(result.outcome).toBe('deployed');
    context.expect(result.passes[0]).toMatch(new RegExp(`^not judged until .* all the traffic.*${reason}`));
    context.expect(result.passes[1]).toMatch(/^0 of \d+ requests failed/);
  });

  test.for([
    [{}, 'rolled-back at the first batch'],
    [{ reach: false }, 'rolled-back on all'],
    [{ directly: good }, 'rolled-back on all'],
  ])('does not let a bad version through (%#)', async ([options, ending], context) => {
    const result = await deployOver(context, { old: answers(503), fresh: answers(500), ...options });
    context.expect([result.ending, result.error.code]).toEqual([ending, 'GATE_FAILED']);
  });

  async function killedAfterFirstBatch(platform) {
    const call = { signal: new AbortController().signal, onEvent() {} };
    const rollout = await platform.target().begin(IMAGES.good, call);
    await rollout.advance('first-batch', call);
    await rollout.close();
  }

  test.for([
    [{ old: good, fresh: answers(500), reach: false }, 'rolled-back at the first batch'],
    [{ old: good, fresh: answers(404) }, 'rolled-back at the first batch'],
    [{ old: answers(503), fresh: good }, 'deployed on all'],
  ])('is not taken for the old version after a killed deploy (%#)', async ([options, ending], context) => {
    const result = await deployOver(context, { ...options, arrange: killedAfterFirstBatch });
    context.expect(result.ending).toBe(ending);
    context.expect(result.warnings.join()).toContain('The new version serves');
  });

  test('gets its fix though the baseline missed its failures', async (context) => {
    let isRolling = false;
    const old = (response) => (isRolling ? answers(500) : good)(response);
    const fresh = (response) => {
      isRolling = true;
      good(response);
    };
    const result = await deployOver(context, { old, fresh, gate: { maxErrorRate: 0.2 } });
    context.expect([result.outcome, result.warnings]).toEqual(['deployed', []]);
    context.expect(result.passes[0]).toContain('the old version is failing');
  });
});
