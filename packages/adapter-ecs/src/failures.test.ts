import { BREAKER, gate, NEW, OLD, rig } from '@hashroll/testkit/ecs-rig';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

const containing = (text) => expect.stringContaining(text);

describe('the circuit breaker', () => {
  // One task at a time, so that the third failure is the last.
  const configuration = { ...BREAKER, maximumPercent: 125 };

  test('trips at 3 failures of 4 tasks, and its rollback is no success', async () => {
    const it = await rig({ configuration, images: { [NEW]: 'crashes' } });
    const result = await it.deploy();
    expect(result).toMatchObject({ outcome: 'rolled-back', previous: OLD, plan: { failureThreshold: 3 } });
    expect(result.cause).toMatch(/api:2: .*tasks failed to start.*exit code 1/);
    expect(it.warnings('TASK_FAILED')).toHaveLength(3);
    expect(it.warnings('ECS_ROLLING_BACK')).toEqual(['ECS is rolling back api:2']);
    expect(it.messages()).toContain('  exiting with 1');
    expect(result.evidence?.flatMap(({ lines }) => lines)).toContain('exiting with 1');
    expect(it.sent('UpdateService')).toHaveLength(1);
    expect(it.sent('StopServiceDeployment')).toEqual([]);
    expect(it.ecs.state.definitions[0].status).toBe('ACTIVE');
    expect(await it.status()).toMatchObject({ healthy: true, record: { state: 'rolled-back' } });
  });

  test('is rolled-back with automatic rollback off too', async () => {
    const it = await rig({ configuration, images: { [NEW]: 'unhealthy' } });
    expect((await it.deploy({ autoRollback: false })).outcome).toBe('rolled-back');
  });

  test('is rolled-back when all of it happens between two polls', async () => {
    const it = await rig({ configuration, images: { [NEW]: 'crashes' } });
    it.deny('ListServiceDeployments', 'ListTasks');
    it.ecs.secondsPerPoll = 600;
    expect((await it.deploy()).outcome).toBe('rolled-back');
  });

  test('with no completed deployment it is failed', async () => {
    const it = await rig({ configuration, images: { [OLD]: 'crashes', [NEW]: 'crashes' } });
    const result = await it.deploy();
    expect(result).toMatchObject({ outcome: 'failed', previous: undefined, state: containing('FAILED') });
    expect(result.cause).toContain('no version has worked here before');
    expect((await it.rollback()).outcome).toBe('refused');
  });

  test('when it only stops the deployment, hashroll rolls back', async () => {
    const stops = { deploymentCircuitBreaker: { enable: true, rollback: false } };
    const it = await rig({ configuration: stops, images: { [NEW]: 'missing' } });
    expect(await it.deploy()).toMatchObject({
      outcome: 'rolled-back',
      cause: containing('CannotPullContainerError'),
    });
    expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
  });
});

describe('our own count', () => {
  test('trips with the breaker off, and gives reasons, exit codes and logs', async () => {
    const it = await rig({ images: { [NEW]: 'crashes' } });
    const { outcome, evidence } = await it.deploy();
    expect(outcome).toBe('rolled-back');
    expect(evidence?.slice(1)).toEqual([
      {
        subject: 'stopped tasks',
        lines: Array(3).fill(containing('in task exited (api: exit code 1)')),
        reported: true,
      },
      { subject: containing('last log lines of api'), lines: ['starting', 'exiting with 1'], reported: true },
    ]);
  });

  test('log lines that reach CloudWatch late are left for the result to give', async () => {
    const it = await rig({ images: { [NEW]: 'crashes' } });
    it.ecs.intercept = (action) =>
      action === 'GetLogEvents' && it.sent(action).length === 1 ? {} : undefined;
    const { evidence } = await it.deploy();
    expect(it.messages()).not.toContain('  exiting with 1');
    expect(evidence?.at(-1)).toEqual({ subject: expect.any(String), lines: ['starting', 'exiting with 1'] });
  });

  test('trips on tasks that start and exit while failedTasks stays 0', async () => {
    const it = await rig({
      configuration: { ...BREAKER, maximumPercent: 125 },
      images: { [NEW]: 'exits-later' },
    });
    expect(await it.deploy()).toMatchObject({ outcome: 'rolled-back', cause: containing('exit code 2') });
    expect(it.ecs.state.attempts.map(({ target }) => target.failedTasks).filter(Boolean)).toEqual([]);
    expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
  });

  test('is not fooled by a moment in which a crash loop is up and COMPLETED', async () => {
    const it = await rig({ desiredCount: 1, images: { [NEW]: 'exits-later' } });
    let judged = 0;
    const gates = gate(() => {
      if (judged++ === 1) it.ecs.tick(90);
      return true;
    });
    expect(await it.deploy({ gates })).toMatchObject({
      outcome: 'rolled-back',
      cause: containing('of api:2 failed'),
    });
  });

  test('shows a failure on the next poll, and lets one pass', async () => {
    const it = await rig({ configuration: { maximumPercent: 125 }, images: { [NEW]: 'missing-secret' } });
    let shown = [];
    let polls = 0;
    it.midway(
      () => {
        shown = it.warnings('TASK_FAILED');
        it.ecs.state.images = {};
      },
      () => it.ecs.state.deployments[0].failedTasks > 0 && polls++ > 0,
    );
    expect((await it.deploy()).outcome).toBe('deployed');
    expect(shown).toEqual([containing('ResourceInitializationError')]);
  });

  test('leaves out Spot interruptions', async () => {
    const it = await rig();
    it.midway(() => {
      const stop = {
        at: it.ecs.state.now,
        stopCode: 'SpotInterruption',
        stoppedReason: 'Your Spot Task was interrupted.',
      };
      for (const task of it.ecs.state.tasks.slice(4)) Object.assign(task, { stop, lastStatus: 'STOPPED' });
    });
    expect((await it.deploy()).outcome).toBe('deployed');
    expect(it.ecs.state.tasks).toHaveLength(12);
  });
});

describe.each([
  ['baking', { bakeMs: 3_600_000 }],
  ['canary', { canaryMs: 3_600_000 }],
])('early in an hour of %s with no gate,', (wanted, hold) => {
  const during = (action) => ({ ...hold, onEvent: ({ phase }) => phase === wanted && action() });

  test('one crash is rolled back then', async () => {
    const it = await rig({ configuration: { maximumPercent: 125 } });
    const crash = () => {
      const task = it.ecs.state.tasks.find(({ healthy, deployment }) => healthy && deployment.image === NEW);
      task.stop = {
        at: it.ecs.state.now,
        stopCode: 'EssentialContainerExited',
        stoppedReason: 'exited',
        exitCode: 3,
      };
    };
    expect(await it.deploy(during(crash))).toMatchObject({
      outcome: 'rolled-back',
      cause: containing('exit code 3'),
    });
    expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
  });

  test("someone else's deployment ends the run then", async () => {
    const it = await rig();
    expect((await it.deploy(during(() => it.ecs.deploy(OLD)))).outcome).toBe('superseded');
    expect(it.sent('UpdateService')).toHaveLength(1);
  });
});

test('an alarm during a canary hold ends it, and ECS is left to roll back', async () => {
  const alarms = { enable: true, rollback: true, alarmNames: ['5xx'] };
  const it = await rig({ configuration: { strategy: 'CANARY', alarms } });
  const onEvent = ({ phase }) => phase === 'canary' && it.ecs.state.ringingAlarms.push('5xx');
  expect(await it.deploy({ canaryMs: 3_600_000, onEvent })).toMatchObject({
    outcome: 'rolled-back',
    cause: containing('in ALARM: 5xx'),
  });
  expect(it.sent('UpdateService')).toHaveLength(1);
  expect(it.ecs.running()).toEqual(Array(4).fill(OLD));
});

describe('a stall', () => {
  test('from a deadlock that an autoscaler brings about ends without waiting for the time limit', async () => {
    const it = await rig({ configuration: { minimumHealthyPercent: 75, maximumPercent: 125 } });
    it.ecs.intercept = (action) => {
      if (action !== 'UpdateService') return;
      it.ecs.state.desiredCount = 2;
      it.ecs.tick(30);
    };
    const result = await it.deploy();
    expect(result).toMatchObject({
      outcome: 'rolled-back',
      error: { hint: containing('maximumPercent to 150') },
    });
    expect(it.warnings('DEADLOCK')).toHaveLength(1);
  });

  test('from capacity that never comes is rolled back at the default time limit, with the event', async () => {
    const it = await rig({ instances: [{ cpu: 1024, memory: 2048 }], managedScaling: true });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    // Each poll moves hashroll's timers on as far as the simulator's clock.
    let minutes = 0;
    it.ecs.secondsPerPoll = 50;
    it.ecs.intercept = (action) => {
      if (action !== 'DescribeServices' || it.events.some(({ type }) => type === 'rolling-back')) return;
      minutes += 50 / 60;
      vi.advanceTimersByTime(50_000);
    };
    const result = await it.deploy({ timeoutMs: undefined });
    expect(result).toMatchObject({ outcome: 'rolled-back', error: { code: 'ROLLOUT_TIMEOUT' } });
    expect(minutes).toBeGreaterThanOrEqual(30);
    expect(minutes).toBeLessThan(35);
    expect(result.evidence?.[0].lines).toEqual([containing('unable to place a task')]);
  });
});
