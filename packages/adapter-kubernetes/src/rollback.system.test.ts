import { denyUpdates } from '@hashroll/testkit/kubernetes/admission';
import { eventually } from '@hashroll/testkit/kubernetes/app';
import { call, gateThat, useCluster } from '@hashroll/testkit/kubernetes/suite';
import { describe } from 'vitest';

const { check } = useCluster();
const hasty = { errorGraceMs: 2000 };
const failAtEnd = () => gateThat((moment) => moment === 'first-batch');

describe.concurrent('the way back', () => {
  check(
    'is the last version that worked, not the previous revision',
    async ({ start, expect, v1, crash, missing }) => {
      const app = await start();
      await app.patch({ metadata: { annotations: { 'kubernetes.io/change-cause': 'the good one' } } });
      const before = await app.read();
      expect((await app.deploy(crash, hasty, { autoRollback: false })).outcome).toBe('failed');
      expect(await app.deploy(missing, hasty)).toMatchObject({ outcome: 'rolled-back', previous: v1 });
      const after = await app.read();
      expect(after.spec).toEqual(before.spec);
      expect(after.metadata.annotations['kubernetes.io/change-cause']).toBe('the good one');
    },
  );

  check("skips someone else's stuck template", async ({ start, expect, v1, crash, missing }) => {
    const app = await start();
    const { template } = (await app.read()).spec;
    const containers = [{ name: 'app', image: missing, env: [{ name: 'BROKEN', value: 'yes' }] }];
    await app.patch({ spec: { template: { spec: { containers } } } });
    await eventually('it to stick', async () =>
      (await app.target().status(call)).notes.join().includes('missing'),
    );
    const result = await app.deploy(crash, hasty);
    expect(result).toMatchObject({ outcome: 'rolled-back', previous: v1 });
    expect(result.notices).toMatchObject([{ code: 'ROLLOUT_STUCK' }]);
    expect((await app.read()).spec.template).toEqual(template);
  });

  check('keeps a tag that has not moved, and its pods', async ({ start, expect, cluster, v1, missing }) => {
    const image = `${cluster.registry.host}/app:v1`;
    const app = await start({ image });
    const [{ metadata }] = await app.pods();
    const result = await app.deploy(missing, { ...hasty, resolveTag: async () => v1.split('@')[1] });
    expect(result).toMatchObject({ outcome: 'rolled-back', previous: v1 });
    expect(await app.serving()).toEqual([image]);
    expect((await app.core('GET', `pods/${metadata.name}`)).metadata.deletionTimestamp).toBeUndefined();
  });

  check('survives a restart, but not an undo', async ({ start, expect, v1, v2 }) => {
    const app = await start();
    await app.deploy(v2);
    await app.kubectl('rollout', 'restart', 'deployment/app');
    expect((await app.target().status(call)).record).toEqual({ image: v2, previous: v1, state: 'done' });
    await app.kubectl('rollout', 'undo', 'deployment/app', '--to-revision=1');
    await app.settled();
    expect((await app.target().status(call)).record).toBeUndefined();
  });

  check('outlasts a second deploy of the same image, which finds a pod unready', async (it) => {
    const app = await it.start();
    await app.deploy(it.v2);
    const { name } = (await app.pods()).find(({ spec }) => spec.containers[0].image === it.v2).metadata;
    await app.kubectl('exec', name, '--', 'rm', '/www/ready');
    await eventually('the failing probe', async () => (await app.serving()).length === 0);
    const again = app.deploy(it.v2);
    await app.warned(/readiness probe/);
    await app.core('DELETE', `pods/${name}`);
    it.expect((await again).outcome).toBe('deployed');
    it.expect(await app.rollback()).toMatchObject({ outcome: 'rolled-back', reference: it.v1 });
    it.expect(await app.serving()).toEqual([it.v1]);
  });

  check('that is broken too needs a person', async ({ start, expect, cluster, v2 }) => {
    const env = [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 'keys', key: 'key' } } }];
    const secrets = { metadata: { name: 'keys' }, stringData: { key: 'value' } };
    const app = await start({ container: { env }, with: { secrets } });
    await app.deploy(v2);
    await app.core('DELETE', 'secrets/keys');
    const result = await app.rollback(hasty);
    expect(result).toMatchObject({
      outcome: 'failed',
      cause: expect.stringContaining('secret "keys" not found'),
    });
    expect(result.state).toBe('ready pods: 0 of the current template and 1 of earlier ones, with 1 wanted');

    await app.core('POST', 'secrets', secrets);
    await app.settled();
    expect((await app.rollback()).error).toBeUndefined();
    expect(await app.serving()).toEqual([cluster.images.app.v1]);
  });
});

check('a passed deadline fails its own rollout, but neither the rollback nor the next', async (it) => {
  const app = await it.start();
  const { cause } = await app.deploy(
    it.missing,
    { errorGraceMs: 200_000, strategy: { progressDeadlineSeconds: 5 } },
    { autoRollback: false },
  );
  it.expect(cause).toMatch(/^no progress within the deadline of 5 s: /);
  await app.patch({ spec: { progressDeadlineSeconds: 600 } });
  it.expect(JSON.stringify((await app.read()).status)).toContain('ProgressDeadlineExceeded');
  it.expect((await app.rollback()).error).toBeUndefined();
  it.expect((await app.deploy(it.v2)).outcome).toBe('deployed');
});

check(
  'a restart during the bake is a failure, though the pod has recovered',
  async ({ start, expect, v2 }) => {
    const app = await start();
    const crashOnce = gateThat(async (moment) => {
      if (moment === 'first-batch') return;
      const { name } = (await app.pods()).find(({ spec }) => spec.containers[0].image === v2).metadata;
      await app.kubectl('exec', name, '--', 'sh', '-c', 'kill 1').catch(() => {});
      await eventually(
        'the restart',
        async () => (await app.core('GET', `pods/${name}`)).status.containerStatuses[0].restartCount > 0,
      );
    });
    expect(await app.deploy(v2, {}, crashOnce)).toMatchObject({
      outcome: 'rolled-back',
      cause: expect.stringMatching(/1 restart\) after the rollout/),
    });
  },
);

check('one restart of a sidecar during the bake is a warning', async ({ start, expect, cluster, v1, v2 }) => {
  const proxy = await cluster.images.push('proxy:1', "trap 'exit 0' TERM; sleep 1000 & wait");
  const readinessProbe = { httpGet: { path: '/ready', port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 };
  const containers = [
    { name: 'app', image: v1, readinessProbe },
    { name: 'proxy', image: proxy },
  ];
  const app = await start({ pod: { containers } });
  const restartProxy = gateThat(async (moment) => {
    if (moment === 'first-batch') return;
    const { name } = (await app.pods()).find(({ spec }) => spec.containers[0].image === v2).metadata;
    await app.kubectl('exec', name, '-c', 'proxy', '--', 'sh', '-c', 'kill 1').catch(() => {});
    await eventually(
      'the restart',
      async () => (await app.core('GET', `pods/${name}`)).status.containerStatuses[1].restartCount > 0,
    );
  });
  expect((await app.deploy(v2, {}, restartProxy)).outcome).toBe('deployed');
  expect(app.warnings('SIDECAR_RESTARTED')).toEqual([expect.stringContaining('container proxy of pod')]);
  expect(await app.target().status(call)).toMatchObject({ sidecars: [proxy], previousRevision: [v1, proxy] });
});

check(
  'a crash in a long canary hold is rolled back then, with no gate',
  async ({ start, expect, v1, v2 }) => {
    const app = await start({ replicas: 2, spec: { minReadySeconds: 2 } });
    const deploying = app.deploy(v2, {}, { canaryMs: 3_600_000 });
    await app.reached('canary');
    const { name } = (await app.pods()).find(({ spec }) => spec.containers[0].image === v2).metadata;
    await app.kubectl('exec', name, '--', 'sh', '-c', 'kill 1').catch(() => {});
    expect(await deploying).toMatchObject({ outcome: 'rolled-back', cause: expect.stringContaining(name) });
    expect(await app.serving()).toEqual([v1, v1]);
  },
);

check('a pod that stops being ready in a long bake has its grace, and is then rolled back', async (it) => {
  const app = await it.start();
  const deploying = app.deploy(it.v2, { startGraceMs: 20_000 }, { bakeMs: 3_600_000 });
  await app.reached('baking');
  const { name } = (await app.pods()).find(({ spec }) => spec.containers[0].image === it.v2).metadata;
  await app.kubectl('exec', name, '--', 'rm', '/www/ready');
  it.expect((await deploying).cause).toMatch(/^container app of pod \S+ has not passed its readiness probe/);
});

check('an admission rule that rejects the record does not block the way back', async (it) => {
  const app = await it.start();
  await app.deploy(it.v2);
  const record = "metadata.annotations['hashroll.rollout']";
  await denyUpdates(it.cluster, app, `object.${record} == oldObject.${record}`, 'no new record');
  await eventually(
    'the policy',
    async () => (await app.deploy(it.v3, {}, { dryRun: true })).outcome === 'refused',
  );
  it.expect((await app.rollback()).error).toBeUndefined();
  it.expect(await app.serving()).toEqual([it.v1]);
  it.expect(app.warnings('NOT_RECORDED')[0]).toContain('no new record');
});

for (const kind of ['StatefulSet', 'DaemonSet'] as const) {
  describe.concurrent(`a ${kind}`, () => {
    check('is deployed, and rolled back on request', async ({ start, expect, v1, v2 }) => {
      const app = await start({ kind, replicas: 2 });
      const all = async (image) => (await app.pods()).map(() => image);
      expect(await app.deploy(v2, { allowDowntime: true })).toMatchObject({
        outcome: 'deployed',
        previous: v1,
      });
      expect(await app.serving()).toEqual(await all(v2));
      expect((await app.deploy(v2)).outcome).toBe('unchanged');
      expect((await app.rollback()).error).toBeUndefined();
      expect(await app.serving()).toEqual(await all(v1));
    });

    check('has a broken pod named and replaced', async ({ start, expect, v1, crash }) => {
      const app = await start({ kind, replicas: 2 });
      const result = await app.deploy(crash, { ...hasty, allowDowntime: true });
      expect(result).toMatchObject({ outcome: 'rolled-back', cause: expect.stringContaining('exit code 3') });
      expect(await app.serving()).toEqual((await app.pods()).map(() => v1));
    });
  });
}

check('a DaemonSet that surges is judged by its gates', async ({ start, expect, v1, v2 }) => {
  const app = await start({ kind: 'DaemonSet' });
  const result = await app.deploy(v2, { strategy: { maxSurge: 1, maxUnavailable: 0 } }, failAtEnd());
  expect(result).toMatchObject({ outcome: 'rolled-back', error: { code: 'GATE_FAILED' } });
  expect(new Set(await app.serving())).toEqual(new Set([v1]));
});

check(
  'a StatefulSet that is stuck on a broken pod can be fixed forward',
  async ({ start, expect, v2, missing }) => {
    const app = await start({ kind: 'StatefulSet', replicas: 2 });
    expect((await app.deploy(missing, hasty, { autoRollback: false })).outcome).toBe('failed');
    expect((await app.deploy(v2)).outcome).toBe('deployed');
    expect(await app.serving()).toEqual([v2, v2]);
  },
);

check('an old version that no longer starts has its logs shown', async ({ start, expect, cluster, v2 }) => {
  const needsSchema = '[ $SCHEMA = 41 ] || { echo "unknown schema $SCHEMA"; exit 1; }';
  const app = await start({
    image: await cluster.images.push('app:picky', `${needsSchema}; ${cluster.images.serve('picky')}`),
    with: { configmaps: { metadata: { name: 'db' }, data: { SCHEMA: '41' } } },
    container: { envFrom: [{ configMapRef: { name: 'db' } }] },
  });
  await app.core('PATCH', 'configmaps/db', { data: { SCHEMA: '42' } });
  const logs = ({ evidence }) => evidence.filter(({ subject }) => subject.includes('log lines'));
  expect(logs(await app.deploy(v2, hasty, failAtEnd()))).toEqual([
    { subject: expect.stringMatching(/last log lines$/), lines: ['v2 is listening'] },
    { subject: expect.stringMatching(/, after the failed rollback$/), lines: ['unknown schema 42'] },
  ]);
  expect(logs(await app.rollback(hasty))).toMatchObject([{ lines: ['unknown schema 42'] }]);
});
