import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HashrollError } from '@hashroll/errors';
import { imageOf, killAt, MemoryShop } from '@hashroll/testkit/memory-shop';
import { scratch } from '@hashroll/testkit/scratch';
import { describe, expect, test, vi } from 'vitest';

const env = { PATH: process.env.PATH };
const run = (program, rest = {}) => ({ name: 'migrate', run: [program], ...rest });
const comparing = (verdict) => async () => verdict && { changes: [], at: () => verdict };
const output = (shop) => shop.events.flatMap(({ event }) => (event.type === 'output' ? event.line : []));

/** A name of its own, since commands of all tests share this machine. */
const script = (text, rest = {}) => ({
  name: `script ${Math.random()}`,
  command: ['sh', '-c', text],
  env,
  ...rest,
});

describe.concurrent('a step', { timeout: 30_000 }, () => {
  test.each([
    ['differs', 1, 'passed'],
    ['unknown', 1, 'passed'],
    [undefined, 1, 'passed'],
    ['same', 0, 'skipped'],
  ])('whose files are %s starts %i tasks', async (verdict, starts, outcome) => {
    const shop = new MemoryShop(['api']);
    const { services } = await shop.deploy({
      api: { version: 1, compare: comparing(verdict), preDeploy: [run('true', { when: ['db/'] })] },
    });
    expect(services).toMatchObject([{ outcome: 'deployed', steps: [{ outcome }] }]);
    expect(shop.tasks).toMatchObject(Array(starts).fill({ image: imageOf('api', 1), isRemoved: true }));
  });

  test('does not run in a dry run, or for a service that is unchanged', async () => {
    const shop = new MemoryShop(['api']);
    const wanted = { api: { version: 1, preDeploy: [run('true')], postDeploy: [run('true')] } };
    for (const [options, starts] of [
      [{ dryRun: true }, 0],
      [{}, 2],
      [{}, 2],
    ]) {
      await shop.deploy(wanted, options);
      expect(shop.tasks).toHaveLength(starts);
    }
  });

  test("that passes after the rollout is followed by the service's result", async () => {
    const shop = new MemoryShop(['api']);
    await shop.deploy({ api: { version: 1, postDeploy: [run('true')] } });
    expect(shop.events.slice(-3).map(({ event }) => event)).toMatchObject([
      { text: 'migrate passed' },
      { type: 'waiting', result: { outcome: 'deployed' } },
      { type: 'end' },
    ]);
  });

  test.each([
    ['a command', [script('echo frozen; exit 1')], 'refused'],
    ['a run', [run('false')], 'failed'],
    ['a command after a run', [run('true'), script('exit 1')], 'failed'],
  ])('that fails before the rollout, as %s, keeps the service as it is', async (_, preDeploy, outcome) => {
    const shop = new MemoryShop(['auth', 'api']);
    const { services } = await shop.deploy({ auth: 1, api: { version: 1, preDeploy } }, { atomic: true });
    expect(services).toMatchObject([{ outcome: 'rolled-back' }, { outcome, error: { code: 'STEP_FAILED' } }]);
    expect([shop.running(), shop.platforms.api.calls, shop.approved.size]).toEqual([
      { auth: 0, api: 0 },
      [],
      0,
    ]);
  });

  test('that fails after the rollout withholds the approval until it has passed, whatever when says', async () => {
    const shop = new MemoryShop(['api']);
    const wanted = (program, verdict) => ({
      api: { version: 1, compare: comparing(verdict), postDeploy: [run(program, { when: ['db'] })] },
    });
    for (const verdict of ['differs', 'same']) {
      expect((await shop.deploy(wanted('false', verdict))).services).toMatchObject([
        { outcome: 'failed', approved: false },
      ]);
      expect(shop.running()).toEqual({ api: 1 });
    }
    expect((await shop.deploy(wanted('true', 'same'))).services).toMatchObject([
      { outcome: 'unchanged', approved: true },
    ]);
    await shop.deploy(wanted('true', 'same'));
    expect(shop.tasks).toHaveLength(3);
    await shop.rollback();
    expect(shop.running()).toEqual({ api: 0 });
  });

  test('that failed after the rollout is not forgotten through an outage or a rollback', async () => {
    const shop = new MemoryShop(['api']);
    const wanted = (version, program) => ({ api: { version, postDeploy: [run(program)] } });
    await shop.deploy(wanted(1, 'false'));
    shop.registry.state = 'down';
    await shop.deploy(wanted(1, 'false'));
    shop.registry.state = 'up';
    await shop.deploy(wanted(2, 'true'));
    await shop.rollback();
    await shop.deploy(wanted(1, 'false'));
    expect([[...shop.approved], shop.tasks.length]).toEqual([['api 2'], 3]);
  });

  test('that outlived an interrupt is not started again after a refused deploy in between', async () => {
    const shop = new MemoryShop(['api']);
    const wanted = (check) => ({ api: { version: 1, preDeploy: [script(check), run('sleep')] } });
    const stop = new AbortController();
    await shop.deploy(wanted('true'), {
      signal: stop.signal,
      hook: (what) => what === 'follow migrate' && stop.abort(),
    });
    shop.tasks[0].result = { passed: true };
    await shop.deploy(wanted('false'));
    await shop.deploy(wanted('true'));
    expect([shop.running(), shop.tasks.length]).toEqual([{ api: 1 }, 1]);
  });

  test('after the rollout waits for all of an atomic release', async () => {
    const shop = new MemoryShop(['api', 'web']);
    await shop.deploy({ api: { version: 1, postDeploy: [run('true')] }, web: 'bad' }, { atomic: true });
    expect(shop.tasks).toEqual([]);
  });

  test('that could not run refuses the whole release beforehand', async () => {
    const shop = new MemoryShop(['api', 'web', 'docs']);
    const { services } = await shop.deploy({
      api: 1,
      web: { version: 1, postDeploy: [{ name: 'purge', command: ['./missing'], env }] },
      docs: { version: 1, preDeploy: [run('true')], target: shop.platforms.docs.target() },
    });
    expect(services.map(({ cause }) => cause)).toEqual([
      'not started, because of web',
      "memory: the step purge can't be run: there is no such file",
      "memory: the step migrate can't be run: this platform can't run a program in an image",
    ]);
  });

  test('is stopped at its time-out', async () => {
    const shop = new MemoryShop(['api']);
    const { services } = await shop.deploy({
      api: { version: 1, preDeploy: [run('sleep', { timeoutMs: 200 })] },
    });
    expect(services).toMatchObject([
      { outcome: 'failed', cause: expect.stringContaining('within 0.2 s, and was stopped') },
    ]);
    expect(shop.tasks[0].result).toBeDefined();
  });

  test.each(['up', 'read-only'])(
    'outlives an interrupt, and the next deploy attaches to it, with the registry %s',
    async (state) => {
      const shop = new MemoryShop(['api']);
      shop.registry.state = state;
      const wanted = { api: { version: 1, preDeploy: [run('sleep')] } };
      const stop = new AbortController();
      const interrupt = (what) =>
        what === 'follow migrate' && stop.abort(new HashrollError('INTERRUPTED', 'SIGTERM'));
      expect((await shop.deploy(wanted, { signal: stop.signal, hook: interrupt })).services).toMatchObject([
        { outcome: 'failed', steps: [{ outcome: 'started' }] },
      ]);
      const finish = (what) =>
        what === 'follow migrate' && Object.assign(shop.tasks[0], { result: { passed: true } });
      expect((await shop.deploy(wanted, { hook: finish })).services).toMatchObject([{ outcome: 'deployed' }]);
      expect(shop.tasks).toHaveLength(1);
    },
  );

  test('that a killed release left running for another image ends before the new one starts', async () => {
    const shop = new MemoryShop(['api']);
    const { hook, killed } = killAt((what) => what === 'follow migrate');
    void shop.deploy({ api: { version: 1, preDeploy: [run('sleep')] } }, { hook });
    await killed;
    const seen = [];
    function finish(what) {
      if (/^(start|follow)/.test(what)) seen.push(what);
      if (what === 'follow migrate') shop.tasks[0].result = { passed: true };
    }
    await shop.deploy({ api: { version: 2, preDeploy: [run('true')] } }, { hook: finish });
    expect(seen).toEqual(['follow migrate', 'start migrate', 'follow migrate']);
  });
});

describe.concurrent('a command', { timeout: 30_000 }, () => {
  test('gets its arguments as text and the release in its variables, and its output is passed on', async () => {
    const shop = new MemoryShop(['api']);
    const text =
      'printf "%s\\r\\n" "$1"; echo é >/dev/stderr; printf "$HASHROLL_SERVICE $HASHROLL_ENVIRONMENT $HASHROLL_RELEASE $HASHROLL_IMAGE $HASHROLL_PREVIOUS"';
    const step = { ...script(''), command: ['sh', '-c', text, 'sh', `$(id) "it's" *`] };
    const { release } = await shop.deploy({ api: { version: 1, preDeploy: [step] } });
    expect(output(shop)).toEqual([
      `$(id) "it's" *`,
      'é',
      `api staging ${release.id} ${imageOf('api', 1)} ${imageOf('api', 0)}`,
    ]);
  });

  test('is stopped at its time-out with all that it started', async () => {
    const cwd = scratch();
    const step = script('sleep 600 & echo $! >pid; wait', { cwd, timeoutMs: 3000 });
    const { services } = await new MemoryShop(['api']).deploy({ api: { version: 1, preDeploy: [step] } });
    expect(services).toMatchObject([{ outcome: 'refused', cause: expect.stringContaining('was stopped') }]);
    const cmdline = `/proc/${Number(readFileSync(join(cwd, 'pid'), 'utf8'))}/cmdline`;
    await vi.waitFor(() => expect(existsSync(cmdline) ? readFileSync(cmdline, 'utf8') : '').toBe(''));
  });
});
