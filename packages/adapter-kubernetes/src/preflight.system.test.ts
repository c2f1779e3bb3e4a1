import { CLI, cliEnvironment, hashroll } from '@hashroll/testkit/cli';
import { createAccount, documentedRules } from '@hashroll/testkit/kubernetes/account';
import { denyUpdates } from '@hashroll/testkit/kubernetes/admission';
import { eventually } from '@hashroll/testkit/kubernetes/app';
import { KUBECTL, lacksOwnCluster } from '@hashroll/testkit/kubernetes/cluster';
import { createOwnedShop, HELMS } from '@hashroll/testkit/kubernetes/owned-shop';
import { useCluster } from '@hashroll/testkit/kubernetes/suite';
import { KUSTOMIZE } from '@hashroll/testkit/kubernetes/sync-loop';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { describe } from 'vitest';
import { parse } from 'yaml';

const { check } = useCluster();

async function expectRefusal({ expect, v2 }, app, settings, cause) {
  const written = async () => {
    const { metadata, spec } = await app.read();
    return [spec, metadata.annotations?.['hashroll.rollout']];
  };
  const before = await written();
  const result = await app.deploy(v2, settings);
  expect(result).toMatchObject({ outcome: 'refused', cause: expect.stringMatching(cause) });
  expect(await written()).toEqual(before);
}

describe.concurrent('the preflight refuses, with nothing changed', () => {
  check('each right of the Role, when it alone is missing', async (it) => {
    const apps = {
      Deployment: await it.start({ replicas: 0 }),
      StatefulSet: await it.start({ kind: 'StatefulSet', replicas: 0 }),
    };
    const rights = documentedRules('rollouts').flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((resource) =>
        verbs.map((verb) => ({ apiGroups, resources: [resource], verbs: [verb] })),
      ),
    );
    for (const [index, right] of rights.entries()) {
      const name = `${right.verbs} ${right.resources}`;
      if (name.includes('daemonsets')) continue;
      const app = /statefulsets|controllerrevisions|delete/.test(name) ? apps.StatefulSet : apps.Deployment;
      const { kubeconfig } = await createAccount(
        it.cluster,
        app.namespace,
        `lacks-${index}`,
        rights.toSpliced(index, 1),
      );
      await expectRefusal(it, app, { kubeconfig }, new RegExp(`may not ${name} in the namespace`));
    }
  });

  check('an unknown workload or container, or a damaged record', async (it) => {
    const containers = ['app', 'proxy'].map((name) => ({ name, image: `${name}:1` }));
    const app = await it.start({ replicas: 0, pod: { containers } });
    await expectRefusal(it, app, { name: 'ap' }, /Deployment \S+\/ap does not exist/);
    await expectRefusal(it, app, { containers: ['api'] }, /no container "api", only app, proxy/);
    await expectRefusal(it, app, {}, /none of its containers runs/);
    await app.patch({ metadata: { annotations: { 'hashroll.rollout': '{' } } });
    await expectRefusal(it, app, { containers: ['app'] }, /hashroll.rollout of app is damaged/);
  });

  check('a paused Deployment', async (it) => {
    const app = await it.start();
    await app.patch({ spec: { paused: true } });
    await expectRefusal(it, app, {}, /paused/);
  });

  check('OnDelete, and a partition', async (it) => {
    const app = await it.start({ kind: 'StatefulSet', spec: { updateStrategy: { type: 'OnDelete' } } });
    await expectRefusal(it, app, { allowDowntime: true }, /OnDelete/);
    await app.patch({ spec: { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 1 } } } });
    await expectRefusal(it, app, { allowDowntime: true }, /partition 1/);
  });

  check('Recreate, unless downtime is allowed', async (it) => {
    const app = await it.start({ spec: { strategy: { type: 'Recreate' } } });
    await expectRefusal(it, app, {}, /Recreate/);
    it.expect((await app.deploy(it.v2, { allowDowntime: true })).outcome).toBe('deployed');
  });

  check("someone else's rollout", async (it) => {
    const app = await it.start();
    await app.setImage(it.unready);
    await expectRefusal(it, app, {}, /rollout is under way/);
    await eventually('its first pod', async () => (await app.pods()).length === 2);
    await expectRefusal(it, app, {}, /rollout is under way: 1 of 1 pods are new/);
  });

  check('what an admission policy would reject', async (it) => {
    const app = await it.start({ replicas: 0 });
    await denyUpdates(it.cluster, app, 'object.spec.template == oldObject.spec.template', 'it is Friday');
    await eventually(
      'the policy',
      async () => (await app.deploy(it.v2, {}, { dryRun: true })).outcome === 'refused',
    );
    await expectRefusal(it, app, {}, /would refuse it: .*it is Friday/);
  });
});

check(
  'only the images, the change cause and the named settings change',
  async ({ start, expect, v1, v2, cluster }) => {
    const idle = ['sleep', '1000'];
    const containers = [
      { name: 'proxy', image: cluster.images.pause },
      { name: 'app', image: v1 },
      { name: 'worker', image: v1, command: idle },
    ];
    const initContainers = [{ name: 'migrate', image: v1, command: ['true'] }];
    const selector = {
      matchExpressions: [
        { key: 'app', operator: 'In', values: ['app', 'other'] },
        { key: 'no', operator: 'DoesNotExist' },
      ],
    };
    const app = await start({
      spec: { selector },
      pod: { containers, initContainers, terminationGracePeriodSeconds: 1 },
    });
    const before = await app.read();
    const changeCause = 'ticket "42": $(date)\n~/';
    expect(await app.deploy(v2, { strategy: { maxSurge: '2' }, changeCause })).toMatchObject({
      outcome: 'deployed',
      previous: v1,
    });

    const { spec, metadata } = await app.read();
    const expected = JSON.parse(JSON.stringify(before.spec).replaceAll(v1, v2));
    expected.strategy.rollingUpdate.maxSurge = 2;
    expect(spec).toEqual(expected);
    expect(metadata.annotations['kubernetes.io/change-cause']).toBe(changeCause);
    expect((await app.deploy(v1, { containers: ['app'] }, { dryRun: true })).notices).toMatchObject([
      { code: 'CONTAINER_LEFT', message: expect.stringContaining('worker, migrate') },
    ]);
  },
);

const lacksTools = lacksOwnCluster || !HELMS.helm3 || !HELMS.helm4 || !KUSTOMIZE;

describe.skipIf(lacksTools).concurrent('the preflight warns of whoever owns the image', () => {
  const manifest = (name, image) => {
    const labels = { app: name };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } };
    const spec = { replicas: 0, selector: { matchLabels: labels }, template };
    const metadata = { name, labels: { 'helm.sh/chart': 'book-shop-1.0.0-rc.1' } };
    return JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec });
  };
  const warningOf = ({ notices }) => notices.find(({ code }) => code === 'IMAGE_OWNED')?.message ?? 'none';

  /** The warning is the same once a deploy has taken the field from its owner. */
  async function expectWarning({ expect, v1, v2 }, app, name, pattern) {
    const first = await app.deploy(v2, { name });
    expect([first.outcome, warningOf(first)]).toEqual(['deployed', expect.stringMatching(pattern)]);
    expect(warningOf(await app.deploy(v1, { name }, { dryRun: true }))).toBe(warningOf(first));
  }

  for (const [helm, program] of Object.entries(HELMS)) {
    check(`a release of ${helm}, but not under --watch`, async (it) => {
      const app = await it.start({ replicas: 0 });
      const chart = scratch({
        'Chart.yaml': 'apiVersion: v2\nname: book-shop\nversion: 1.0.0-rc.1',
        'templates/api.yaml': manifest('api', it.v1),
      });
      const env = { HOME: scratch(), KUBECONFIG: it.cluster.kubeconfig };
      await execa(program, ['install', 'shop', chart, '--namespace', app.namespace], { env });
      const watched = await app.deploy(it.v1, { name: 'api', watchOnly: true }, { dryRun: true });
      it.expect(warningOf(watched)).toBe('none');
      const via = `via: { helm: { release: shop, chart: PATH/book-shop, namespace: ${app.namespace} } }`;
      await expectWarning(it, app, 'api', via);
    });
  }

  for (const owner of ['helm3', 'helm4']) {
    check(`and the via that it shows takes over from a direct deploy, with ${owner}`, async (it) => {
      const shop = await createOwnedShop(it.cluster, { owner });
      async function deploy(version) {
        await shop.checkOut(version, 'v1');
        const { exitCode, stderr } = await shop.run('deploy api');
        it.expect([exitCode, await shop.serving()], stderr).toEqual([0, { api: version, web: 'v1' }]);
        return /^warning: api: the Helm release .* via: (.*) \[IMAGE_OWNED]$/m.exec(stderr)?.[1];
      }
      try {
        shop.configure({ via: false });
        const { helm } = parse((await deploy('v2')).replace('PATH', 'chart'));
        // This is the form that doctor proposes for a chart with no value for a digest.
        shop.configure({ via: helm, api: { set: { 'api.image': '{repository}:latest@{digest}' } } });
        it.expect(await deploy('v3')).toBeUndefined();
      } finally {
        await shop.remove();
      }
    });
  }

  for (const [command, pattern] of [
    ['apply', /^kubectl apply owns .* via: { commands/],
    ['apply --server-side', /^kubectl apply owns/],
    ['apply --server-side --field-manager=pulumi', /^the field manager pulumi owns/],
    ['create --field-manager=Terraform', /^the field manager Terraform owns/],
    ['apply --field-manager=argocd-controller', /^Argo CD owns .* via: { git/],
    ['create --save-config', /^none/],
  ]) {
    check(`after kubectl ${command}`, async (it) => {
      const app = await it.start({ replicas: 0 });
      await it.cluster.kubectl(
        [...command.split(' '), '-n', app.namespace, '-f', '-'],
        manifest('api', it.v1),
      );
      await expectWarning(it, app, 'api', pattern);
    });
  }

  check(
    'in the CLI, after kustomize build | hashroll render | kubectl apply',
    async ({ cluster, expect }) => {
      const shop = await createOwnedShop(cluster, { owner: 'helm4', isInstalled: false });
      const { cwd, env, namespace } = shop;
      const repositories = ['api', 'web'].map(
        (name) => `${name}.image=${cluster.registry.host}/${namespace}/${name}`,
      );
      const configMap = (name) => JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
      writeTree(cwd, {
        'k8s/all.yaml': await shop.helm('template', 'chart', '--set', repositories.join()),
        'k8s/kustomization.yaml': 'resources: [all.yaml]',
        'a.json': `\ufeff${configMap('a')}`,
        'b.json': configMap('b'),
      });
      await cluster.api('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
      shop.configure({ via: false });
      await shop.checkOut('v2');
      async function apply(before, files) {
        const line = `${before} "$1" "$2" render ${files} --env ${namespace} | "$3" apply -n ${namespace} -f - -o name`;
        const args = ['-o', 'pipefail', '-c', line, KUSTOMIZE, process.execPath, CLI, KUBECTL];
        return (await execa('bash', args, { cwd, env: cliEnvironment(env), extendEnv: false })).stdout.split(
          '\n',
        );
      }
      try {
        expect(await apply('"$0" build k8s |', '')).toHaveLength(4);
        await shop.run('deploy --watch');
        expect(await shop.serving()).toEqual({ api: 'v2', web: 'v2' });
        expect(await shop.isApproved('api', 'v2')).toBe(true);
        // kubectl finds every object in files that were joined.
        expect(await apply('', 'a.json b.json')).toEqual(['configmap/a', 'configmap/b']);
        expect(await apply('', 'a.json k8s/all.yaml b.json')).toHaveLength(6);

        await shop.checkOut('v3');
        const { stderr } = await hashroll(['deploy', '--env', namespace, '--dry-run'], { cwd, env });
        expect(stderr).toMatch(/^warning: (?:api|web): kubectl apply owns the image.* via: { commands/m);
      } finally {
        await shop.remove();
      }
    },
  );

  check('not of kubectl set image, nor of a manager of other fields', async (it) => {
    const app = await it.start({ replicas: 0 });
    const apply = (manager, container) => {
      const spec = { template: { spec: { containers: [{ name: 'app', ...container }] } } };
      const object = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'app' }, spec };
      const flags = ['--server-side', '--force-conflicts', `--field-manager=${manager}`, '-n', app.namespace];
      return it.cluster.kubectl(['apply', ...flags, '-f', '-'], JSON.stringify(object));
    };
    await app.kubectl('set', 'image', 'deployment/app', `app=${it.unready}`);
    await apply('sizer', { resources: { limits: { memory: '64Mi' } } });
    await app.settled();
    await expectWarning(it, app, 'app', /^none/);
    await apply('updater', { image: it.v1 });
    await app.settled();
    await expectWarning(it, app, 'app', /^the field manager updater owns/);
  });

  check('by the marks that Argo CD, Flux and operators leave', async (it) => {
    const app = await it.start({ replicas: 0 });
    const helm = { 'meta.helm.sh/release-name': 'shop' };
    const flux = (group) => ({
      [`${group}.toolkit.fluxcd.io/name`]: 'shop',
      [`${group}.toolkit.fluxcd.io/namespace`]: 'ops',
    });
    const tracking = (name) => ({
      'argocd.argoproj.io/tracking-id': `shop:apps/Deployment:${app.namespace}/${name}`,
    });
    const { uid } = (await app.core('GET', 'serviceaccounts/default')).metadata;
    const owner = { apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', uid, controller: true };
    for (const [metadata, pattern] of [
      [{ labels: flux('helm'), annotations: helm }, /^the Flux HelmRelease ops\/shop .* via: { git/],
      [{ labels: flux('kustomize') }, /^the Flux Kustomization ops\/shop/],
      [
        { labels: flux('kustomize'), annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' } },
        /^none/,
      ],
      [{ annotations: { ...helm, ...tracking('app') } }, /^the Argo CD application shop .* via: { git/],
      [{ annotations: tracking('another') }, /^none/],
      [{ labels: { 'app.kubernetes.io/instance': 'shop', 'app.kubernetes.io/managed-by': 'Helm' } }, /^none/],
      [{ annotations: helm, ownerReferences: [owner] }, /^the controller of the ServiceAccount default/],
    ]) {
      await app.patch({ metadata: { labels: null, annotations: null } });
      await app.patch({ metadata });
      it.expect(warningOf(await app.deploy(it.v2, {}, { dryRun: true }))).toMatch(pattern);
    }
  });
});
