import { setMaxListeners } from 'node:events';
import { freePort, until } from '@hashroll/testkit/daemon';
import { finalVerdict } from '@hashroll/testkit/final-verdict';
import { lacks } from '@hashroll/testkit/machine';
import { startPrometheus } from '@hashroll/testkit/prometheus';
import { beforeAll, describe, expect, test } from 'vitest';
import { sidesOf } from '../../sides';
import { compareGate } from './compare-gate';

const [OLD, NEW] = ['1', '2'].map((digit) => `registry.test/app@sha256:${digit.repeat(64)}`);
const { signal } = new AbortController();
setMaxListeners(0, signal);

describe.skipIf(lacks('prometheus')).concurrent('compare on a real Prometheus', () => {
  /** At each scrape, every pod serves `requests`, of which `errors` fail and `slow` are slow. */
  const pods = [];
  function scrape() {
    return pods
      .flatMap((pod) => {
        const { requests, errors = 0, slow = 0, totals } = pod;
        totals[200] += requests - errors;
        totals[500] += errors;
        totals.slow += slow;
        const labels = `app="${pod.app}",pod=${JSON.stringify(pod.name)},server="${pod.host}:9100"`;
        return [
          `requests_total{${labels},code="200"} ${totals[200]}\n`,
          totals[500] > 0 ? `requests_total{${labels},code="500"} ${totals[500]}\n` : '',
          `slow_total{${labels}} ${totals.slow}\n`,
        ];
      })
      .join('');
  }
  let url;
  beforeAll(async () => {
    const prometheus = await startPrometheus(scrape);
    url = prometheus.url;
    return prometheus.stop;
  });

  let apps = 0;
  async function service(traffic, queries = {}, settings = {}) {
    const app = `app${apps++}`;
    const own = Object.entries(traffic).map(([side, rates], index) => ({
      ...rates,
      app,
      name: `${side}.+"\\|`,
      host: `10.0.0.${index}`,
      image: side === 'new' ? NEW : OLD,
      totals: { 200: 1e6, 500: rates.errorsBefore ?? 0, slow: 0 },
    }));
    pods.push(...own);
    const scraped = `${url}/api/v1/query?query=slow_total{app="${app}"}`;
    await until('a scrape', async () => (await (await fetch(scraped)).text()).includes('"value"'));
    const fleet = own.map(({ name, image, host }) => ({
      name,
      image,
      address: `${host}:80`,
      state: 'serving',
    }));
    const texts = {
      requests: 'requests_total{app="APP"}',
      errors: 'requests_total{app="APP", code=~"5.."}',
      ...queries,
    };
    const filled = Object.fromEntries(
      Object.entries(texts).map(([key, text]) => [key, text.replace('APP', app)]),
    );
    const gate = compareGate({ prometheus: { url, intervalMs: 50, ...filled }, ...settings });
    return { own, gate, context: { image: NEW, previous: OLD, sides: sidesOf(NEW, () => fleet, undefined) } };
  }

  async function started({ gate, context }, { onTestFinished }) {
    const run = gate.start(context);
    onTestFinished(() => run.stop());
    await run.baseline(signal);
    run.changed();
    return run;
  }

  const old = { requests: 900 };
  const good = { requests: 100 };
  test.for([
    ['a good version, with no series for errors', { old, new: good }, {}, true],
    ['errors from before the rollout', { old, new: { ...good, errorsBefore: 1e6 } }, {}, true],
    ['a version that is worse, though under the limit', { old, new: { ...good, errors: 3 } }, {}, false],
    ['the same, by address', { old, new: { ...good, errors: 3 } }, { label: 'server' }, false],
    [
      'a slow version',
      { old, new: { ...good, slow: 20 } },
      { slow: 'slow_total{app="APP"} # over 1 s' },
      false,
    ],
    ['a fix', { old: { ...old, errors: 450 }, new: { ...good, errors: 10 } }, {}, true],
    ['both failing', { old: { ...old, errors: 450 }, new: { ...good, errors: 50 } }, {}, false],
    ['a first install', { new: good }, {}, true],
    ['a bad first install', { new: { ...good, errors: 50 } }, {}, false],
    [
      'a counter that appears with the first error',
      { old, new: good },
      { errors: 'none_total or vector(0)' },
      true,
    ],
  ])('%s', async ([, traffic, queries, passed], context) => {
    const run = await started(await service(traffic, queries), context);
    context.expect(await finalVerdict(run)).toMatchObject({ passed });
  });

  test('errors after a counter was reset count', async (context) => {
    const subject = await service({ old, new: { ...good, errorsBefore: 5000 } });
    const run = await started(subject, context);
    context.expect(await finalVerdict(run)).toMatchObject({ passed: true });
    Object.assign(subject.own[1], { errors: 20, totals: { 200: 0, 500: 0, slow: 0 } });
    run.changed();
    context.expect(await finalVerdict(run)).toMatchObject({ passed: false });
  });

  test('a step does not pass on scrapes from before it', async (context) => {
    const subject = await service({ old, new: { requests: 1000 } });
    const run = await started(subject, context);
    context.expect(await finalVerdict(run)).toMatchObject({ passed: true });
    subject.own[1].errors = 500;
    run.changed();
    context.expect(await finalVerdict(run)).toMatchObject({ passed: false });
  });

  test('no data is no pass', async (context) => {
    const run = await started(await service({ old, new: good }, { requests: 'misspelt_total' }), context);
    context.expect(await run.judge(signal)).toMatchObject({
      inconclusive: true,
      detail: expect.stringContaining('no series whose pod or instance is the name or address of new'),
    });
  });

  test('an errors query that can match nothing is no pass', async (context) => {
    const queries = { errors: 'requests_total{app="APP", status=~"5.."}' };
    const run = await started(await service({ old, new: good }, queries, { timeoutMs: 5000 }), context);
    context
      .expect(await finalVerdict(run))
      .toEqual({ passed: false, detail: expect.stringContaining('no series has') });
  });

  test('a server that is down is no pass', async (context) => {
    const subject = await service(
      { old, new: good },
      { url: `http://127.0.0.1:${await freePort()}` },
      { timeoutMs: 1000 },
    );
    context
      .expect(await subject.gate.preflight(signal, subject.context))
      .toMatchObject([{ code: 'GATE_UNREACHABLE' }]);
    context.expect(await finalVerdict(await started(subject, context))).toMatchObject({ passed: false });
  });

  test.for([
    [{}, []],
    [{ requests: 'sum by (pod) (requests_total{app="APP"})' }, []],
    [{ errors: 'sum(' }, ['error GATE_INVALID']],
    [{ errors: '1' }, ['error GATE_INVALID']],
    [{ requests: 'rate(requests_total[1m])' }, ['error GATE_INVALID']],
    [{ errors: 'requests_total{app="APP", status=~"5.."}' }, ['error GATE_INVALID']],
    [{ errors: 'sum(requests_total{app="APP"})' }, ['error GATE_INVALID']],
    [{ label: 'container' }, ['error GATE_UNREACHABLE']],
    [{ requests: 'only_in_the_new_version_total' }, ['warning GATE_FAILING']],
  ])('the preflight of %j gives %j', async ([queries, expected], context) => {
    const { gate, context: gateContext } = await service({ old }, queries);
    const notices = await gate.preflight(signal, gateContext);
    context.expect(notices.map(({ severity, code }) => `${severity} ${code}`)).toEqual(expected);
  });
});
