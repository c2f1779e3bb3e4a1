import { setTimeout as sleep } from 'node:timers/promises';
import { HashrollError } from '@hashroll/errors';
import { planFleet } from '@hashroll/rollout';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deploy, rollback } from './index';

const [OLD, NEW] = ['a', 'b'].map((digit) => `r.example.com/api@sha256:${digit.repeat(64)}`);
const reached = { state: 'reached' };
const fails = (message) => () => Promise.reject(new Error(message));
const hangs = (...args) => sleep(60_000, undefined, { signal: args.at(-1).signal });

/** A target that does as `script` says, and notes what it was asked. */
function scripted(script = {}) {
  const calls = [];
  const step =
    (name, fallback) =>
    async (...args) => {
      const call = name === 'advance' ? args[0] : name;
      calls.push(call);
      return script[call] ? script[call](...args) : fallback;
    };
  const rollout = {
    previous: OLD,
    advance: step('advance', reached),
    finish: step('finish', reached),
    diagnose: step('diagnose', [{ subject: 'log', lines: ['boom'] }]),
    rollBack: step('rollBack', reached),
    halt: step('halt', 'one instance runs the new image'),
    close: step('close'),
  };
  const target = {
    name: 'api',
    status: async () => ({
      instances: script.instances ?? [],
      healthy: true,
      notes: [],
      record: script.record,
    }),
    preflight: async () => ({
      previous: OLD,
      state: 'differs',
      plan: undefined,
      notices: [],
      ...script.preflight,
    }),
    begin: step('begin', rollout),
    reopen: step('reopen', rollout),
  };
  const gate = (passes, intervalMs = 60_000) => ({
    name: 'check',
    intervalMs,
    start: () => ({
      async judge() {
        calls.push('judge');
        return { passed: passes(calls), detail: 'as scripted' };
      },
    }),
  });
  const run = (options) => deploy({ target, image: NEW, ...options });
  return { target, calls, gate, run };
}

describe('deploy', () => {
  test('gates judge the first batch before the rest rolls, and again at the end', async () => {
    const { run, gate, calls } = scripted();
    expect(await run({ gates: [gate(() => true)] })).toMatchObject({ outcome: 'deployed', previous: OLD });
    expect(calls).toEqual(['begin', 'first-batch', 'judge', 'all', 'judge', 'finish', 'close']);
  });

  test('a target that its preflight finds scaled to zero has tried nothing', async () => {
    const { run } = scripted({ preflight: { idle: true } });
    expect(await run()).toMatchObject({ outcome: 'deployed', idle: true });
  });

  test('a failed gate stops the rollout, and evidence is taken before the rollback', async () => {
    const { run, gate, calls } = scripted();
    expect(await run({ gates: [gate(() => false)] })).toMatchObject({
      outcome: 'rolled-back',
      error: { code: 'GATE_FAILED' },
      evidence: [{ lines: ['boom'] }],
    });
    expect(calls).toEqual(['begin', 'first-batch', 'judge', 'diagnose', 'rollBack', 'close']);
  });

  test('a gate that fails while the rest rolls, or during the bake, rolls back at once', async () => {
    for (const script of [{ all: hangs }, {}]) {
      const { run, gate, calls } = scripted(script);
      const gates = [gate(() => !calls.includes('all'), 5)];
      expect(await run({ gates, bakeMs: 600_000, canaryMs: 0 })).toMatchObject({ outcome: 'rolled-back' });
      expect(calls).not.toContain('finish');
    }
  });

  test('a gate that throws has not passed', async () => {
    const gates = [{ name: 'broken', intervalMs: 1, start: () => ({ judge: fails('no route') }) }];
    expect(await scripted().run({ gates })).toMatchObject({ cause: 'the gate broken failed: no route' });
  });

  test.each([
    ['a failed batch', { all: fails('not ready') }, 'rolled-back', 'ROLLOUT_FAILED'],
    ['a failed verification', { finish: fails('wrong image') }, 'rolled-back', 'ROLLOUT_FAILED'],
    ['a stage that hangs', { all: hangs }, 'rolled-back', 'ROLLOUT_TIMEOUT'],
    ['missing evidence', { all: fails('x'), diagnose: fails('y') }, 'rolled-back', 'ROLLOUT_FAILED'],
    ['a failed rollback', { all: fails('x'), rollBack: fails('y') }, 'failed', 'ROLLBACK_FAILED'],
    [
      'a rollback that is undone',
      { all: fails('x'), rollBack: () => ({ state: 'rolled-back' }) },
      'failed',
      'ROLLBACK_FAILED',
    ],
    [
      'a rollback that the platform undoes',
      { all: fails('x'), rollBack: () => ({ state: 'rolled-back', cause: 'y' }) },
      'failed',
      'ROLLBACK_FAILED',
    ],
    ['a rollback that hangs', { all: fails('x'), rollBack: hangs }, 'failed', 'ROLLBACK_FAILED'],
  ])('%s is no success', async (_, script, outcome, code) => {
    const { run, calls } = scripted(script);
    expect(await run({ timeoutMs: 50 })).toMatchObject({ outcome, error: { code } });
    expect(calls.at(-1)).toBe('close');
  });

  test("a service that is undone for another's failure gives no logs", async () => {
    const all = () => Promise.reject(new HashrollError('RELEASE_FAILED', 'undone, because web failed'));
    expect(await scripted({ all }).run()).toMatchObject({ outcome: 'rolled-back', evidence: [] });
  });

  test("a failed rollback adds the old version's evidence, and repeats none", async () => {
    const [events, logOfNew, logOfOld] = ['events', 'new', 'old'].map((subject) => ({
      subject,
      lines: ['boom'],
    }));
    const diagnose = () => [events, calls.includes('halt') ? logOfOld : logOfNew];
    const { run, calls } = scripted({ all: fails('x'), rollBack: fails('y'), diagnose });
    expect((await run()).evidence).toEqual([
      events,
      logOfNew,
      { subject: 'old, after the failed rollback', lines: ['boom'] },
    ]);
  });

  test.each(['rolled-back', 'superseded'])('a platform that says %s is left alone', async (state) => {
    const { run, calls } = scripted({ all: () => ({ state, cause: 'why' }) });
    expect(await run()).toMatchObject({ outcome: state, cause: 'why' });
    expect(calls).toEqual(['begin', 'all', 'close']);
  });

  test('without automatic rollback, a failure says what is left', async () => {
    const { run, calls } = scripted({ all: fails('not ready') });
    expect(await run({ autoRollback: false })).toMatchObject({
      outcome: 'failed',
      state: expect.stringContaining('one instance runs the new image'),
    });
    expect(calls).not.toContain('rollBack');
  });

  test('a rollback names the instances that are still out of service', async () => {
    const rollBack = ({ onEvent }) => {
      onEvent({
        type: 'fleet',
        instances: [
          { name: 'a', state: 'serving' },
          { name: 'b', state: 'stopped' },
        ],
      });
      return reached;
    };
    expect((await scripted({ all: fails('x'), rollBack }).run()).state).toBe(
      `${OLD} is serving again, but b is stopped`,
    );
  });

  test('an interruption rolls back, and does not stop the rollback', async () => {
    const stop = new AbortController();
    const { run } = scripted({
      all: (...args) => Promise.all([hangs(...args), stop.abort()]),
      rollBack: ({ signal }) => sleep(1, reached, { signal }),
    });
    expect(await run({ signal: stop.signal })).toMatchObject({
      outcome: 'rolled-back',
      error: { code: 'INTERRUPTED' },
      state: `${OLD} is serving again`,
    });
  });

  test('a listener that keeps throwing does not stop the rollback', async () => {
    const { run, calls } = scripted();
    const onEvent = () => {
      if (calls.includes('all')) throw new Error('the log is full');
    };
    expect(await run({ onEvent })).toMatchObject({ outcome: 'rolled-back', cause: 'the log is full' });
  });

  const downtime = planFleet({ instances: 1 });
  test.each([
    [{ plan: downtime }, {}, 'refused'],
    [{ notices: [{ severity: 'error', code: 'PAUSED', message: 'paused' }] }, {}, 'refused'],
    [{ state: 'verified', plan: downtime }, {}, 'unchanged'],
    [{ state: 'running' }, {}, 'unchanged'],
    [{ plan: downtime, allowDowntime: true }, { dryRun: true }, 'deployed'],
  ])('the preflight alone decides, and nothing begins (%#)', async (preflight, options, outcome) => {
    const { run, calls } = scripted({ preflight });
    expect(await run(options)).toMatchObject({ outcome });
    expect(calls).toEqual([]);
  });

  test('an image that runs but never passed the gates must pass them', async () => {
    const { run, gate } = scripted({ preflight: { state: 'running' } });
    expect(await run({ gates: [gate(() => false)] })).toMatchObject({ outcome: 'failed' });
    expect(await run({ gates: [gate(() => true)] })).toMatchObject({ outcome: 'unchanged' });
  });

  test('an image that stops running while it is judged is not unchanged', async () => {
    // Each reading of the clock is a minute on, which is how long the image has to settle.
    let minutes = 0;
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => minutes++ * 60_000);
    onTestFinished(() => clock.mockRestore());
    for (const withGate of [true, false]) {
      const preflight = { state: 'running' };
      const { run, gate } = scripted({ preflight });
      const onEvent = ({ phase }) => phase === 'baking' && Object.assign(preflight, { state: 'differs' });
      const judged = withGate ? { gates: [gate(() => true)] } : { bakeMs: 1 };
      expect(await run({ ...judged, onEvent })).toMatchObject({
        outcome: 'failed',
        cause: expect.stringContaining('no longer runs'),
      });
    }
  });

  test('a held lock is a refusal, and a tag is no image to deploy', async () => {
    const { run } = scripted({ begin: () => Promise.reject(new HashrollError('REFUSED_LOCKED', 'held')) });
    expect(await run()).toMatchObject({ outcome: 'refused', cause: 'held' });
    await expect(run({ image: 'r.example.com/api:v1' })).rejects.toMatchObject({ code: 'INVALID_REFERENCE' });
  });

  test('the mixed window counts only while both versions serve', async () => {
    const rolling =
      (state) =>
      async (_, { onEvent }) => {
        const fleet = (...instances) => onEvent({ type: 'fleet', instances });
        fleet({ image: OLD, state }, { image: NEW, state: 'serving' });
        await sleep(20);
        fleet({ image: NEW, state: 'serving' });
        return reached;
      };
    expect((await scripted({ all: rolling('serving') }).run()).mixedSeconds.measured).toBeGreaterThan(0);
    expect((await scripted({ all: rolling('stopped') }).run()).mixedSeconds.measured).toBe(0);
  });
});

describe('rollback', () => {
  const record = { image: NEW, previous: OLD, state: 'done' };

  test('it returns to what ran before', async () => {
    const { target, calls } = scripted({ record });
    expect(await rollback({ target })).toEqual({ outcome: 'rolled-back', reference: OLD, previous: NEW });
    expect(calls).toEqual(['reopen', 'rollBack', 'close']);
  });

  test.each([
    [{ ...record, state: 'rolled-back' }, {}, 'unchanged'],
    [{ ...record, previous: undefined }, {}, 'refused'],
    [undefined, {}, 'refused'],
    [record, { dryRun: true }, 'rolled-back'],
  ])('it changes nothing where it need not or cannot (%#)', async (found, options, outcome) => {
    const { target, calls } = scripted({ record: found });
    expect(await rollback({ target, ...options })).toMatchObject({ outcome });
    expect(calls).toEqual([]);
  });

  test('it runs again while an instance still serves the image that was removed', async () => {
    const instances = [{ name: 'skipped', image: NEW, state: 'serving' }];
    const { target, calls } = scripted({ record: { ...record, state: 'rolled-back' }, instances });
    expect(await rollback({ target })).toMatchObject({ outcome: 'rolled-back' });
    expect(calls).toContain('rollBack');
  });

  test.each([fails('no image'), () => ({ state: 'rolled-back', cause: 'the breaker' })])(
    'a rollback that does not hold has failed (%#)',
    async (rollBack) => {
      expect(await rollback(scripted({ record, rollBack }))).toMatchObject({
        outcome: 'failed',
        evidence: [{ lines: ['boom'] }],
      });
    },
  );
});
