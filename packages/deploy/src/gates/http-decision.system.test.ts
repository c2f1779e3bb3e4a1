import { seeded } from '@hashroll/testkit/seeded';
import { describe, expect, test } from 'vitest';
import { judgeBaseline } from './http-baseline';
import { HttpDecision } from './http-decision';
import { RequestStats } from './http-stats';

// Whole deploys, through the gate's own rules and with its defaults. Time is counted in requests, 50 a second.
const RUNS = 10_000;
const RATE = 50;
const MINUTE = 60 * RATE;
const WAIT_FOR_DATA = 10 * MINUTE;

/** Requests that fail at an overall `rate`, `burst` at a time. */
class Stream {
  constructor(stats, rate, { burst, random }) {
    this.stats = stats;
    this.burst = burst;
    this.random = random;
    this.logOfClean = Math.log1p(-rate / (rate + burst * (1 - rate)));
    this.drawGap();
  }

  drawGap() {
    this.clean = this.logOfClean < 0 ? Math.min(Math.log(1 - this.random()) / this.logOfClean, 1e9) | 0 : 1e9;
    this.failing = this.burst;
  }

  /** `count` is 1, or at most `clean`. */
  send(count) {
    const failed = this.clean === 0;
    this.stats.addAnswered(failed ? 'HTTP 500' : undefined, count);
    this.stats.addInOrder(failed, count);
    if (!failed) this.clean -= count;
    else if (--this.failing === 0) this.drawGap();
  }
}

function baselineFails(world) {
  const stats = new RequestStats(world.limit);
  const stream = new Stream(stats, world.old, world);
  const options = { maxErrorRate: world.limit, rate: RATE };
  // A service that is found healthy during a run of successes still is at the run's end.
  for (let left = 10 * RATE; left > 0 && !judgeBaseline(stats, options); ) {
    const count = Math.min(left, Math.max(stream.clean, 1));
    stream.send(count);
    left -= count;
  }
  return stats.excess > 0;
}

/** The streams while the new version has this share, and fails at this rate. */
function streamsAt(decision, world, share, fresh = world.fresh) {
  const balancer = new Stream(decision.balancer, share * fresh + (1 - share) * world.old, world);
  if (!decision.isDirect) return [balancer];
  const direct = [new Stream(decision.newSide, fresh, world), new Stream(decision.oldSide, world.old, world)];
  return [balancer, ...(decision.oldFails ? direct.slice(0, 1) : direct)];
}

/** Skips from failure to failure, since a verdict can only improve between them. */
function watch(decision, streams, length, endsOnPass = false) {
  let decided = decision.decide();
  for (let left = length; left > 0 && decided !== 'fail' && !(endsOnPass && decided === 'pass'); ) {
    let count = left;
    for (const { clean } of streams) count = Math.min(count, Math.max(clean, 1));
    for (const stream of streams) stream.send(count);
    left -= count;
    decided = decision.decide();
  }
  return decided;
}

/** Gives "deployed", or the phase in which it was rolled back. */
function simulate(world) {
  const decision = new HttpDecision({ maxErrorRate: world.limit, requests: 50 });
  if (baselineFails(world)) decision.noteOldFails();
  for (const share of [...world.shares, 1]) {
    const phase = share < 1 ? 'canary' : 'baking';
    decision.beginHold({ phase, share });
    if (!world.reach) decision.giveUpDirect('no way');
    else decision.noteDirectAnswer(world.fresh < 1 || world.old < 1 ? 'success' : 'server error');
    const trueShare = share < 1 ? Math.min(share * world.skew, 1) : 1;
    const isLate = world.calm !== undefined;
    if (isLate) watch(decision, streamsAt(decision, world, trueShare, 0), world.calm);
    const streams = streamsAt(decision, world, trueShare, isLate && share < 1 ? 0 : world.fresh);
    watch(decision, streams, world.hold);
    if (watch(decision, streams, WAIT_FOR_DATA, true) !== 'pass') return phase;
    decision.endHold();
    if (share < 1 && !isLate && watch(decision, streamsAt(decision, world, trueShare), 10 * RATE) === 'fail')
      return 'rolling';
  }
  return 'deployed';
}

function show(counts) {
  if (process.env.HASHROLL_SHOW_ODDS) console.log(JSON.stringify(counts));
}

/** The share of deploys with each ending, over fleets of 2 to 100, uneven shares, and holds of all lengths. */
function endings(scenario) {
  const random = seeded(16);
  const pick = (values) => values[Math.floor(random() * values.length)];
  const counts = { deployed: 0, canary: 0, rolling: 0, baking: 0 };
  for (let run = 0; run < RUNS; run++) {
    const limit = pick(scenario.limits ?? [0.005, 0.01, 0.05]);
    const firstBatch = 1 / pick([2, 3, 4, 10, 20, 40, 100]);
    const world = {
      limit,
      random,
      burst: 1,
      shares: pick([[firstBatch], [firstBatch], [0.05, 0.1, 0.25, 0.5], []]),
      skew: 0.5 + random(),
      hold: random() < 0.02 ? 10 * MINUTE : pick([0, 0, 5 * RATE, MINUTE]),
      reach: random() < 0.5,
      ...scenario.world(limit),
    };
    counts[simulate(world)]++;
  }
  show(counts);
  return Object.fromEntries(Object.entries(counts).map(([ending, count]) => [ending, count / RUNS]));
}

describe.each([1, 5])('with failures %i at a time', (burst) => {
  test('a service at half the limit is rolled back in under 1% of deploys', () => {
    const world = (limit) => ({ burst, old: limit / 2, fresh: limit / 2 });
    expect(endings({ world }).deployed).toBeGreaterThan(0.99);
  });

  test('a version at three times the limit passes in under 1%', () => {
    expect(endings({ world: (limit) => ({ burst, old: 0, fresh: 3 * limit }) }).deployed).toBeLessThan(0.01);
  });

  test('that holds with no bake and no earlier hold, where it has the best chance', () => {
    const world = (limit) => ({ burst, old: 0, fresh: 3 * limit, shares: [], hold: 0 });
    expect(endings({ world, limits: [0.001, 0.01, 0.2] }).deployed).toBeLessThan(0.01);
  });

  test('an hour of calm in each hold does not hide a last minute at three times the limit', () => {
    const world = (limit) => ({ burst, old: 0, fresh: 3 * limit, calm: 60 * MINUTE, hold: MINUTE });
    expect(endings({ world }).deployed).toBeLessThan(0.01);
  });

  test('in an outage, a version at three times the limit passes in under 1%', () => {
    const world = (limit) => ({ burst, old: 0.2, fresh: 3 * limit, hold: 0 });
    expect(endings({ world, limits: [0.01, 0.05] }).deployed).toBeLessThan(0.01);
  });
});

test.each([1, 10])(
  'a service right at the limit, failing %i at a time, is called bad in under 1 of 100 holds',
  (burst) => {
    const world = { burst, random: seeded(16) };
    let alarms = 0;
    for (let run = 0; run < RUNS; run++) {
      const decision = new HttpDecision({ maxErrorRate: 0.01, requests: 50 });
      decision.beginHold({ phase: 'baking' });
      if (watch(decision, [new Stream(decision.balancer, 0.01, world)], 3 * MINUTE) === 'fail') alarms++;
    }
    show({ alarms });
    expect(alarms / RUNS).toBeLessThan(0.01);
  },
);

test.each([0.2, 1])('the fix for a version that fails %d passes', (old) => {
  const world = (limit) => ({ old, fresh: limit / 2, hold: 0 });
  expect(endings({ world, limits: [0, 0.005, 0.01] }).deployed).toBeGreaterThan(0.99);
});

test('so does the fix for one at three times the limit, where instances can be reached', () => {
  const world = (limit) => ({ old: 3 * limit, fresh: 0, reach: true });
  expect(endings({ world }).deployed).toBeGreaterThan(0.99);
});

test.each([
  [0, false],
  [0.01, true],
])('a version that fails a fifth stops at one instance of 40 (limit %d, reach %s)', (limit, reach) => {
  const world = () => ({ old: limit / 2, fresh: 0.2, shares: [1 / 40], skew: 1, hold: 0, reach });
  expect(endings({ world, limits: [limit] }).canary).toBeGreaterThan(0.99);
});

// The table in docs/reference/gates.md.
test.each([
  [0, { 0.05: 1, 0.2: 1, 1: 1 }],
  [0.05, { 0.2: 69, 1: 21 }],
  [0.01, { 0.05: 18, 0.2: 12, 1: 11 }],
  [0.001, { 0.05: 4, 0.2: 4, 1: 11 }],
])('under a limit of %d, the median failures before a verdict are %o', (maxErrorRate, expected) => {
  const world = { burst: 1, random: seeded(16) };
  function failuresUntilStopped(rate) {
    const decision = new HttpDecision({ maxErrorRate, requests: 50 });
    decision.beginHold({ phase: 'baking' });
    const stream = new Stream(decision.balancer, rate, world);
    let failures = 0;
    while (decision.decide() !== 'fail') {
      if (stream.clean === 0) failures++;
      stream.send(Math.max(stream.clean, 1));
    }
    return failures;
  }
  const median = (rate) =>
    Array.from({ length: 1001 }, () => failuresUntilStopped(Number(rate))).sort((a, b) => a - b)[500];
  expect(Object.fromEntries(Object.keys(expected).map((rate) => [rate, median(rate)]))).toEqual(expected);
});
