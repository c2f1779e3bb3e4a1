import { expect, test } from 'vitest';
import { NO_COPY } from './copy/state';
import { containersFor, toObservation } from './observation';
import { toOwnedObservation } from './owned/observation';
import { toSnapshot } from './snapshot';

test("the status of a workload that another tool deployed is of the service's container, not of a sidecar", () => {
  const containers = [
    { name: 'proxy', image: 'registry.test/proxy:1' },
    { name: 'app', image: 'registry.test/app:1' },
  ];
  const workload = { metadata: {}, spec: { template: { spec: { containers } } } };
  const chosen = (repositories) => containersFor({ purpose: 'status' }, workload, { repositories });
  expect(chosen(['registry.test/app'])).toEqual(['app']);
  expect(chosen([])).toEqual(['proxy']);
});

test('an observation has the images of every other container, and of the last revision with other images', () => {
  const template = (app, agent) => ({
    spec: {
      containers: [
        { name: 'app', image: app },
        { name: 'agent', image: agent },
      ],
      initContainers: [{ name: 'setup', image: 'setup:1' }],
    },
  });
  const owned = (uid, owner) => ({ uid, name: uid, ownerReferences: [{ uid: owner, controller: true }] });
  const spec = { template: template('app:3', 'agent:2') };
  const workload = { kind: 'Deployment', metadata: { uid: 'api', name: 'api' }, spec, status: {} };
  const history = ['app:1', 'app:2', 'app:3', 'app:3'].map((app, revision) => ({
    metadata: owned(`set-${revision}`, 'api'),
    revision,
    spec: { template: template(app, app === 'app:3' ? 'agent:2' : 'agent:1') },
  }));
  const pulled = `agent@sha256:${'1'.repeat(64)}`;
  const status = { containerStatuses: [{ name: 'agent', imageID: pulled }] };
  const pod = { ...template('app:2', 'agent:1'), metadata: owned('old', 'set-1'), status };

  const seen = toObservation(toSnapshot(workload, history, [pod], 0), NO_COPY, ['app'], {});
  expect(new Set(seen.sidecars)).toEqual(new Set([pulled, 'agent:2', 'setup:1']));
  expect(seen.previousRevision).toEqual(['app:2', 'agent:1', 'setup:1']);
});

const DIGEST = `sha256:${'2'.repeat(64)}`;

test.each([
  [`r.test:5000/app:latest@${DIGEST}`, `r.test:5000/app@${DIGEST}`],
  ['r.test:5000/app:1', 'r.test:5000/app:1'],
])("an owner's image %s is known as %s", (image, known) => {
  const spec = { template: { spec: { containers: [{ name: 'app', image }] } } };
  const workload = { kind: 'Deployment', metadata: { uid: 'api', name: 'api' }, spec, status: {} };
  const live = toObservation(toSnapshot(workload, [], [], 0), NO_COPY, ['app'], {});
  expect(toOwnedObservation(live, undefined).current).toMatchObject([{ image: known }]);
});
