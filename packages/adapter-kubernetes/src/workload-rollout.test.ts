import { expect, onTestFinished, test, vi } from 'vitest';
import { WorkloadRollout } from './workload-rollout';

const template = { metadata: {}, spec: { containers: [] } };
const pod = (spec) => ({ metadata: { name: 'new', uid: 'new' }, spec: { containers: [], ...spec } });
const [PENDING, SCHEDULED] = [pod({}), pod({ nodeName: 'node' })];

/** Shows the first batch these new pods, a poll each. Gives the waits between the polls, and the pause among them. */
async function firstBatch(polls, msPerPoll = 0) {
  const seen = [];
  const workload = { kind: 'Deployment', metadata: {}, spec: { template }, status: {} };
  const rest = { observed: true, oldPods: [SCHEDULED], terminating: [], failed: [], desired: 1, now: 0 };
  const left = [...polls];
  const clock = vi.spyOn(performance, 'now');
  clock.mockImplementation(() => (polls.length - left.length) * msPerPoll);
  onTestFinished(() => clock.mockRestore());
  const client = {
    kind: 'Deployment',
    eventsOf: async () => [],
    pollIntervalMs: (askedMs) => seen.push(askedMs) && 0,
    async snapshot() {
      if (left.length === 0) throw new Error('no more polls');
      return { ...rest, workload, newPods: left.shift() };
    },
  };
  const first = { snapshot: { workload }, containers: [] };
  const rollout = new WorkloadRollout(client, {}, first, { template }, async () => []);
  rollout.writer.change = async ({ paused }) => void (paused && seen.push('pause'));
  const call = { signal: new AbortController().signal, onEvent() {} };
  await expect(rollout.rollFirstBatch(call)).rejects.toThrow('no more polls');
  return seen;
}

test('it polls fast until a new pod has a node, and then pauses', async () => {
  expect(await firstBatch([[], [PENDING], [PENDING], [SCHEDULED]])).toEqual([100, 100, 100, 100, 'pause']);
});

test('a long wait for a node is polled at the usual pace', async () => {
  const seen = await firstBatch([...Array(15).fill([PENDING]), [SCHEDULED]], 5000);
  expect([seen[10], ...seen.slice(-2)]).toEqual([100, 400, 'pause']);
});
