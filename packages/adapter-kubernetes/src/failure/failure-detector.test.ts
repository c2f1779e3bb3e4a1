import { expect, test } from 'vitest';
import { FailureDetector } from './failure-detector';
import { problemOf } from './pod-problem';
import { problemsOf } from './problems';

function pod(uid, status, container = {}) {
  return {
    metadata: { name: uid, uid },
    spec: { containers: [{ name: 'app', ...container }] },
    status: {
      conditions: [{ type: 'Ready', status: status.ready ? 'True' : 'False' }],
      containerStatuses: [{ name: 'app', restartCount: 0, ...status }],
    },
  };
}
const waiting = (reason, message = reason) => pod('new', { state: { waiting: { reason, message } } });
const healthy = (uid) => pod(uid, { ready: true, state: { running: {} } }, { readinessProbe: {} });
const unready = (container) =>
  pod('new', { state: { running: {} } }, { readinessProbe: { tcpSocket: { port: 80 } }, ...container });
const timedOut = (lastUpdateTime) => ({
  conditions: [{ reason: 'ProgressDeadlineExceeded', lastUpdateTime }],
});

/** Looks once a second with the default graces, and gives the second and the text of the verdict. */
function verdictOf(at, kind = 'Deployment') {
  let detector: FailureDetector | undefined;
  for (let second = 0; second <= 1000; second++) {
    const { pods, status = {}, paused } = at(second);
    const spec = { paused, progressDeadlineSeconds: kind === 'Deployment' ? 600 : undefined };
    const workload = { kind, metadata: {}, spec, status };
    const snapshot = { workload, newPods: pods, oldPods: [], terminating: [], failed: [], now: 0 };
    detector ??= new FailureDetector({}, snapshot);
    const { verdict } = detector.judge(snapshot, problemsOf(snapshot, new Map(), 0), second * 1000);
    if (verdict) return `${second}: ${verdict}`;
  }
  return undefined;
}

test.each([
  ['an invalid name', [waiting('InvalidImageName')], 0],
  ['a missing image', [waiting('ErrImagePull', 'manifest unknown')], 30],
  ['a missing Secret', [waiting('CreateContainerConfigError')], 30],
  ['an error on one node only', [waiting('CreateContainerConfigError'), healthy('other')], 180],
  ['a registry outage', [waiting('ErrImagePull', '503 Service Unavailable')], 181],
  ['a slow cache', [waiting('CreateContainerConfigError', 'failed to sync secret cache')], 181],
  ['a failing probe', [unready({})], 181],
  ['a slow starter', [unready({ startupProbe: { failureThreshold: 30, periodSeconds: 10 } })], 481],
])('%s has its grace', (_, pods, second) => {
  expect(verdictOf(() => ({ pods }))).toMatch(new RegExp(`^${second}: `));
});

test('a back-off does not hide that the image is missing', () => {
  const pods = (second) => [
    second < 2 ? waiting('ErrImagePull', 'not found') : waiting('ImagePullBackOff', 'Back-off pulling image'),
  ];
  expect(verdictOf((second) => ({ pods: pods(second) }))).toMatch(/^30: .*missing: not found/);
});

test('progress restarts the grace', () => {
  const pods = (second) => [
    unready({}),
    ...Array.from({ length: second / 100 }, (_, index) => healthy(`${index}`)),
  ];
  expect(verdictOf((second) => ({ pods: pods(second) }))).toBeUndefined();
});

test("a start that is slow for no known reason is left to the controller's deadline", () => {
  const pods = [waiting('ContainerCreating')];
  expect(verdictOf((second) => ({ pods, status: second < 700 ? {} : timedOut('now') }))).toMatch(
    /^700: no progress/,
  );
});

test('our own clock stands in where the controller has none running', () => {
  const pods = [waiting('ContainerCreating')];
  expect(verdictOf(() => ({ pods, status: timedOut('earlier') }))).toMatch(/^600: no progress/);
  expect(verdictOf(() => ({ pods, paused: true }))).toMatch(/^600: no progress/);
  expect(verdictOf(() => ({ pods }), 'DaemonSet')).toMatch(/^600: no progress/);
});

test.each([
  ['Normal', 'Pulling', 'Pulling image "app"', true],
  ['Warning', 'FailedAttachVolume', 'Multi-Attach error', true],
  ['Normal', 'Pulled', 'Container image "app" already present on machine', false],
  ['Normal', 'Created', 'Created container: app', false],
])('a slow start after the %s event %s', (type, reason, message, isCause) => {
  const problem = problemOf(waiting('ContainerCreating'), [{ type, reason, message, involvedObject: {} }]);
  expect(problem.message).toBe(isCause ? `pod new is not ready: ${message}` : 'pod new is not ready');
});
