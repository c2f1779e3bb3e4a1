import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { NODE_24, runAction } from '@hashroll/testkit/action';
import { hashroll } from '@hashroll/testkit/cli';
import { eventually } from '@hashroll/testkit/kubernetes/app';
import { KUBECTL, lacksOwnCluster } from '@hashroll/testkit/kubernetes/cluster';
import { createOwnedShop, HELMS } from '@hashroll/testkit/kubernetes/owned-shop';
import { ask, sendRequests } from '@hashroll/testkit/kubernetes/service';
import { useCluster } from '@hashroll/testkit/kubernetes/suite';
import { KUSTOMIZE } from '@hashroll/testkit/kubernetes/sync-loop';
import { scratch, writeTree } from '@hashroll/testkit/scratch';

// Argo CD and Flux don't run here. Under git, a loop pulls, builds with Kustomize, and applies server-side with pruning.

const EVERY_KILL = process.env.HASHROLL_EVERY_KILL === '1';
const { check } = useCluster(lacksOwnCluster || !HELMS.helm3 || !HELMS.helm4 || !KUSTOMIZE || !NODE_24);

const both = (version) => ({ api: version, web: version });
const smoke = [{ http: { path: '/' } }];

/** A case with a shop. `run` expects an exit code, and `expectAll` that the pods and the owner have these versions. */
function withShop(name, options, body) {
  check(`${options.owner}: ${name}`, async ({ cluster, expect }) => {
    const shop = await createOwnedShop(cluster, options);
    async function run(line, exitCode = 0) {
      const result = await shop.run(line);
      expect(result.exitCode, `${line}\n${result.stderr}\n${result.stdout}`).toBe(exitCode);
      return result;
    }
    async function expectAll(versions) {
      expect({ pods: await shop.serving(), owner: await shop.owned() }).toEqual({
        pods: versions,
        owner: versions,
      });
      expect((await shop.marks()).filter((mark) => mark.includes('hashroll'))).toEqual([]);
      const deployments = (await shop.list('apis/apps/v1/deployments')).map(({ metadata }) => metadata.name);
      expect(deployments).toEqual(options.kinds ? [] : ['api', 'web']);
      expect(shop.sync?.errors ?? []).toEqual([]);
    }
    try {
      await body({ shop, run, expectAll, cluster, expect });
    } finally {
      await shop.remove();
    }
  });
}

const outcomes = ({ json }) => json.services.map(({ outcome }) => outcome);

// The kills come first, since each waits for a lease to expire.
const KILLS = [
  { at: 'the migration', when: /migrate \|/, sample: '' },
  { at: 'the smoke tests', when: /web: running the smoke tests/, sample: 'helm3 rollback' },
  { at: 'the handover', when: /handing api, web to/, sample: '' },
  { at: 'the rollout', when: /: (revision|commit) \w+/, sample: 'git deploy, helm4 rollback' },
  { at: 'the verification', when: /verifying/, sample: '' },
  { at: 'the rollout of a bad version', when: /: (revision|commit) \w+/, bad: true, sample: 'helm4 deploy' },
  { at: 'the start of the undo', when: /web: rolling back/, bad: true, sample: '' },
  {
    at: 'the end of the undo',
    when: /: undo: /,
    bad: true,
    sample: 'git rollback',
  },
];

for (const owner of ['helm3', 'helm4', 'git']) {
  for (const { at, when, bad, sample } of KILLS) {
    for (const next of ['deploy', 'rollback']) {
      if (!EVERY_KILL && !sample.includes(`${owner} ${next}`)) continue;
      withShop(
        `a kill at ${at} is made good by ${next}`,
        { owner, byTag: true },
        async ({ shop, run, expectAll, expect }) => {
          const preDeploy = [{ name: 'migrate', run: ['sh', '-c', 'echo migrating; sleep 1'] }];
          shop.configure({
            api: at === 'the migration' ? { preDeploy } : {},
            web: at === 'the smoke tests' ? { smoke } : {},
          });
          await shop.checkOut('v2', bad ? 'crash' : 'v2');
          expect(await shop.kill('deploy', (line) => when.test(line))).toBe(true);

          await run(next, bad && next === 'deploy' ? 4 : 0);
          await expectAll(both(bad || next === 'rollback' ? 'v1' : 'v2'));
          const { services } = (await run('status')).json;
          expect(services.map(({ healthy, drift }) => [healthy, drift])).toEqual(
            Array(2).fill([true, undefined]),
          );
          if (owner === 'git' && !bad && next === 'deploy') expect(await shop.changes()).toBe(2);
        },
      );
    }
  }
}

for (const owner of EVERY_KILL ? ['helm3', 'helm4'] : ['helm3']) {
  withShop(
    'a release that a kill left pending is recovered',
    { owner },
    async ({ shop, run, expectAll, expect }) => {
      await shop.checkOut('v2');
      writeTree(shop.cwd, { 'values.yaml': 'hook: 600\n' });
      const isPending = async () =>
        (await shop.list('api/v1/secrets')).some(
          ({ metadata }) => metadata.labels.status === 'pending-upgrade',
        );
      await shop.kill('deploy', undefined, async (pid) => {
        await eventually('the upgrade', isPending);
        // As when the runner dies: hashroll must not see helm end, and helm must get no time to tidy up.
        process.kill(pid, 'SIGSTOP');
        process.kill(Number(readFileSync(join(shop.cwd, 'writer'), 'utf8')), 'SIGKILL');
      });
      expect(await isPending()).toBe(true);

      writeTree(shop.cwd, { 'values.yaml': '{}\n' });
      await run('deploy');
      await expectAll(both('v2'));
    },
  );
}

for (const owner of ['helm3', 'helm4', 'git']) {
  withShop(
    'a good release, a bad one, and the way back',
    { owner, byTag: owner !== 'helm3' },
    async ({ shop, run, expectAll, expect }) => {
      await shop.checkOut('v2');
      const good = await run('deploy');
      expect([outcomes(good), await shop.changes()]).toEqual([['deployed', 'deployed'], 2]);
      expect(await shop.isApproved('web', 'v2')).toBe(true);
      await expectAll(both('v2'));
      if (owner !== 'git') await shop.helm('upgrade', 'shop', 'chart', '--reuse-values');
      const file = await shop.remote?.read('kustomization.yaml');

      await shop.checkOut('v3', 'crash');
      const bad = await run('deploy', 4);
      expect(outcomes(bad)).toEqual(['rolled-back', 'rolled-back']);
      expect(bad.json.services[1].cause).toMatch(/exit/);
      expect(await shop.isApproved('api', 'v3')).toBe(false);
      expect(await shop.remote?.read('kustomization.yaml')).toBe(file);
      await expectAll(both('v2'));

      await run('rollback');
      await expectAll(both('v1'));
      await run(`rollback --to ${good.json.release}`);
      await expectAll(both('v2'));
      expect((await run('history')).json.releases).toMatchObject([
        { to: good.json.release, via: { applied: expect.any(String) } },
        { undoes: good.json.release },
        { outcome: 'rolled-back', via: { undone: expect.any(String) } },
        { outcome: 'deployed' },
      ]);
    },
  );
}

for (const owner of EVERY_KILL ? ['git', 'helm4'] : ['git']) {
  const kinds = { api: 'StatefulSet', web: 'DaemonSet' };
  const options = { owner, kinds, replicas: 2, hasValuesFile: owner === 'git' };
  withShop('a StatefulSet and a DaemonSet, from a values file', options, async (it) => {
    const { shop, run, expectAll, expect } = it;
    await shop.checkOut('v2');
    expect(outcomes(await run('deploy'))).toEqual(['deployed', 'deployed']);
    await expectAll(both('v2'));
    const file = await shop.remote?.read('values.yaml');

    await shop.checkOut('crash');
    const bad = await run('deploy', 4);
    expect(bad.stderr).toContain('deleting pod api-1, which blocks the StatefulSet');
    expect(await shop.remote?.read('values.yaml')).toBe(file);
    await expectAll(both('v2'));

    await run('rollback');
    await expectAll(both('v1'));
  });
}

withShop('a version that fails every request costs clients none', { owner: 'helm4' }, async (it) => {
  const { shop, run, expectAll, cluster, expect } = it;
  const { spec } = (await shop.list('api/v1/services')).find(({ metadata }) => metadata.name === 'web');
  const url = `http://127.0.0.1:${await cluster.node.forward(spec.clusterIP, 80)}/`;
  await eventually('the Service to answer', async () => (await ask(url, 1000)) === 'v1');
  shop.configure({ web: { smoke } });
  await shop.checkOut('v2', 'broken');
  const stop = sendRequests(url);
  const { json } = await run('deploy', 4).finally(stop);

  expect(json.services[1].error.code).toBe('SMOKE_FAILED');
  expect([Object.keys(await stop()), await shop.changes()]).toEqual([['v1'], 1]);
  await expectAll(both('v1'));
});

withShop(
  'a migration and a canary come before the commit',
  { owner: 'git' },
  async ({ shop, run, expectAll, expect }) => {
    const preDeploy = [{ name: 'migrate', run: ['sh', '-c', 'echo migrated'] }];
    const strategy = { canary: { steps: ['50%'], hold: '0' } };
    shop.configure({
      api: { preDeploy, strategy, gates: [{ command: ['true'] }] },
      web: { dependsOn: ['api'] },
    });
    await shop.checkOut('v2', 'v1');
    const result = await run('deploy');
    expect(result.stderr).toMatch(/\| migrated.*judging the canary at 50%.*handing api, web to/s);
    expect(outcomes(result)).toEqual(['deployed', 'unchanged']);
    await expectAll({ api: 'v2', web: 'v1' });
  },
);

withShop('a competing commit is kept', { owner: 'git' }, async ({ shop, run, expectAll, expect }) => {
  const { remote } = shop;
  const flags = scratch();
  // The gate fails once the colleague has pushed.
  const gate = ['sh', '-c', 'touch "$0/judging"; until [ -e "$0/pushed" ]; do sleep 0.2; done; false', flags];
  shop.configure({ web: { gates: [{ command: gate }] } });
  await shop.checkOut('v2');
  const [ours, theirs] = await Promise.all(['v2', 'v3'].map((version) => shop.image('api', version)));
  const deploying = run('deploy', 4);
  await eventually('the gate', async () => existsSync(join(flags, 'judging')));
  const text = (await remote.read('kustomization.yaml')).replace(ours.split('@')[1], theirs.split('@')[1]);
  await remote.push({ 'kustomization.yaml': `${text}# Theirs.\n` });
  writeTree(flags, { pushed: '' });

  const result = await deploying;
  expect(outcomes(result)).toEqual(['superseded', 'rolled-back']);
  expect(result.json.services[1].via.undone).toMatch(/someone else has changed api.*commit \w+/);
  expect(await remote.read('kustomization.yaml')).toMatch(/^# The shop.*# ours.*# Theirs/s);
  await shop.settled();
  await expectAll({ api: 'v3', web: 'v1' });
});

withShop('a dry run, a refused push and a sync that never comes', { owner: 'git' }, async (it) => {
  const { shop, run, expectAll, expect } = it;
  await shop.sync.stop();
  await shop.checkOut('v2', 'v1');
  const { cwd, env, namespace } = shop;
  const dry = await hashroll(['deploy', '--dry-run', '--env', namespace], { cwd, env });
  expect(dry.stdout, dry.stderr).toMatch(/^api: would deploy .*^via .*, it would:\n {2}\S/ms);
  expect((await shop.list('api/v1/configmaps')).map(({ metadata }) => metadata.name).join()).not.toContain(
    'hashroll',
  );

  shop.remote.hook('pre-receive', 'echo main is protected; exit 1');
  const refused = await run('deploy', 3);
  expect(refused.json.services[0].cause).toMatch(/^no workload was changed: .*main is protected/);
  expect(refused.stderr).not.toContain('rolling back');
  expect(await shop.changes()).toBe(1);

  shop.remote.hook('pre-receive', 'true');
  shop.configure({ api: { timeout: '15s' } });
  const { json, stderr } = await run('deploy', 4);
  const [{ cause, error }] = json.services;
  expect(stderr).toContain('A slow sync may still apply it');
  expect(error.code).toBe('NOT_SYNCED');
  expect(cause).toContain(`has ${await shop.image('api', 'v2')} (commit `);
  expect(cause).toContain(`the workload has ${await shop.image('api', 'v1')}`);
  await expectAll(both('v1'));
});

withShop(
  'the Action proposes with no cluster, and watches once that is merged',
  { owner: 'git' },
  async (it) => {
    const { shop, expectAll, expect } = it;
    const { cwd, env, namespace: environment, remote } = shop;
    await shop.checkOut('v2', 'v1');
    shop.configure({ via: { pushTo: 'review' }, api: { gates: [{ command: ['true'] }] } });
    const inputs = { command: 'deploy', environment, services: 'api' };
    const proposed = await runAction(inputs, { cwd });
    expect(proposed.exitCode, proposed.log).toBe(0);
    expect(proposed.outputs).toMatchObject({ outcome: 'proposed', reference: await shop.image('api', 'v2') });
    expect(proposed.outputs.release).toBeUndefined();
    expect(proposed.summary).toMatch(/^via .*: commit \w+ on review/m);
    expect(proposed.log).toContain("goes without the target's gates");
    expect(await shop.isApproved('api', 'v2')).toBe(false);
    await expectAll(both('v1'));

    const watching = runAction({ ...inputs, watch: 'true', 'wait-seconds': '280' }, { cwd, env });
    await remote.push({ 'kustomization.yaml': await remote.read('kustomization.yaml', 'review') });
    const { outputs, log } = await watching;
    expect(outputs, log).toMatchObject({ outcome: 'deployed', release: expect.stringMatching(/^\d{8}-/) });
    expect(await shop.isApproved('api', 'v2')).toBe(true);
    await expectAll({ api: 'v2', web: 'v1' });
  },
);

withShop('a first install, also of the namespace', { owner: 'helm4', isInstalled: false }, async (it) => {
  const { shop, run, expectAll, expect } = it;
  const via = { args: ['--create-namespace'] };
  await shop.checkOut('v1');
  shop.configure({ via, api: { preDeploy: [{ name: 'migrate', run: ['true'] }] } });
  expect((await run('deploy', 3)).stderr).toContain('which does not exist yet');

  shop.configure({ via, web: { smoke } });
  await shop.checkOut('v1', 'broken');
  expect((await run('deploy', 4)).json.services[1].error.code).toBe('SMOKE_FAILED');
  expect(await shop.changes()).toBe(0);
  await shop.checkOut('v1');
  expect((await run('deploy')).stderr).toMatch(/smoke tests run after the install.*smoke test .* passed/s);
  await expectAll(both('v1'));
});

withShop('a chart that breaks a service whose image stays is undone', { owner: 'helm3' }, async (it) => {
  const { shop, run, expectAll, expect } = it;
  await shop.checkOut('v2', 'v1');
  shop.configure({ api: { strategy: { blueGreen: {} } }, web: { kubernetes: { maxSurge: 2 } } });
  expect((await run('deploy', 3)).stderr).toMatch(
    /would write the Service's selector.*maxSurge would write/s,
  );
  shop.configure({ api: { set: { 'api.imgae': '{reference}' } } });
  expect((await run('deploy', 3)).stderr).toContain('api.imgae');
  shop.configure({ via: { program: 'no-such-helm' } });
  expect((await run('deploy', 3)).stderr).toContain('no-such-helm was not found');
  expect(await shop.changes()).toBe(1);

  shop.configure({});
  writeTree(shop.cwd, { 'values.yaml': 'webCommand: missing\n' });
  expect(outcomes(await run('deploy', 4))).toEqual(['rolled-back', 'rolled-back']);
  await expectAll(both('v1'));
});

withShop(
  '--watch waits for the image, and status tells of its gates',
  { owner: 'helm4' },
  async ({ shop, run, expect }) => {
    shop.configure({ via: false, web: { gates: [{ command: ['test', '-e', 'fine'] }] } });
    await shop.checkOut('v1', 'v2');
    await run('deploy web --watch', 3);
    const watching = run('deploy web --watch --wait 5m', 5);
    await shop.helm(
      'upgrade',
      'shop',
      'chart',
      '--reuse-values',
      '--set',
      `web.image=${await shop.image('web', 'v2')}`,
    );
    const { release } = (await watching).json;
    await shop.settled();
    expect((await run('status web')).json.services).toMatchObject([{ healthy: false, rejectedIn: release }]);

    writeTree(shop.cwd, { fine: '' });
    await run('deploy web --watch');
    expect((await run('status web')).json.services).toMatchObject([{ healthy: true }]);
  },
);

withShop(
  '--watch runs the smoke tests on a new pod, and refuses a canary',
  { owner: 'helm3' },
  async (it) => {
    const { shop, run, expect } = it;
    async function watch(version, exitCode) {
      await shop.checkOut('v1', version);
      const watching = run('deploy web --watch --wait 5m', exitCode);
      await shop.helm(
        'upgrade',
        'shop',
        'chart',
        '--reuse-values',
        `--set=web.image=${await shop.image('web', version)}`,
      );
      return watching;
    }
    shop.configure({ web: { strategy: { canary: { steps: ['50%'] } } } });
    await shop.checkOut('v1');
    expect((await run('deploy web --watch', 3)).stderr).toContain('there can be no canary strategy');

    shop.configure({ web: { smoke } });
    expect((await watch('broken', 5)).json.services[0].cause).toMatch(/^the smoke test .* failed on web-/);
    expect((await watch('v2', 0)).stderr).toMatch(
      /a new pod that serves already.*smoke test .* passed on web-/s,
    );
    expect([await shop.isApproved('web', 'broken'), await shop.isApproved('web', 'v2')]).toEqual([
      false,
      true,
    ]);
    expect(await shop.list('apis/apps/v1/deployments')).toHaveLength(2);
  },
);

// These take long, and the same rules are tested on platforms in memory.
if (EVERY_KILL) {
  withShop('an interrupt during a hook is undone', { owner: 'helm4' }, async (it) => {
    const { shop, run, expectAll, expect } = it;
    await shop.checkOut('v2');
    writeTree(shop.cwd, { 'values.yaml': 'hook: 600\n' });
    const isKilled = await shop.kill('deploy', undefined, async (pid) => {
      await eventually('the hook', async () => (await shop.list('api/v1/pods')).length > 2);
      process.kill(pid, 'SIGTERM');
      await eventually('its end', async () => !existsSync(`/proc/${pid}`));
    });
    expect(isKilled).toBe(false);
    expect(await shop.helm('status', 'shop')).toContain('STATUS: deployed');
    await expectAll(both('v1'));
    expect((await run('history')).json.releases).toMatchObject([{ outcome: 'rolled-back' }]);
  });

  withShop('a direct deploy came before, and its service is down', { owner: 'helm4' }, async (it) => {
    const { shop, run, expect } = it;
    shop.configure({ via: false });
    await shop.checkOut('v2', 'crash');
    await run('deploy --no-rollback', 5);
    shop.configure({ web: { smoke } });
    await shop.checkOut('v3');
    await run('deploy');
    await shop.helm('upgrade', 'shop', 'chart', '--reuse-values');
    expect([await shop.serving(), await shop.owned()]).toEqual([both('v3'), both('v3')]);
    await run('rollback');
    expect(await shop.serving()).toEqual({ api: 'v2', web: 'v1' });
  });

  for (const owner of ['helm3', 'git']) {
    withShop(
      'a running deploy keeps a second one out, and gives way to a rollback',
      { owner },
      async (it) => {
        const { shop, run, expectAll, expect } = it;
        shop.configure({ api: { bake: '10m' } });
        await shop.checkOut('v2');
        const first = run('deploy', 6);
        await eventually('the rollout', async () => Object.values(await shop.serving()).join() === 'v2,v2');
        expect((await run('deploy', 3)).stderr).toContain('under way');
        await run('rollback');
        await first;
        await expectAll(both('v1'));
        expect(await shop.isApproved('web', 'v2')).toBe(false);
      },
    );
  }

  withShop('a killed release is reverted by hand, and deployed again', { owner: 'git' }, async (it) => {
    const { shop, run, expectAll, expect } = it;
    const file = await shop.remote.read('kustomization.yaml');
    shop.configure(both({ timeout: '90s' }));
    await shop.checkOut('v2');
    expect(await shop.kill('deploy', (line) => /: commit \w+/.test(line))).toBe(true);
    await shop.remote.push({ 'kustomization.yaml': file });
    await run('deploy');
    await expectAll(both('v2'));
    expect(await shop.changes()).toBe(4);
    await run('rollback');
    await expectAll(both('v1'));
  });

  withShop('a refused revert is finished as its hint says', { owner: 'git' }, async (it) => {
    const { shop, run, expectAll, expect } = it;
    shop.remote.hook('pre-receive', 'read -r _ new _; ! git log -1 --format=%s "$new" | grep -q ^Revert');
    await shop.checkOut('v2', 'crash');
    const { stderr } = await run('deploy', 5);
    expect(stderr).toMatch(`To finish the undo: hashroll rollback --env ${shop.namespace}\n`);
    shop.remote.hook('pre-receive', 'true');
    await run('rollback');
    await expectAll(both('v1'));
  });

  withShop('a deploy of another image follows a kill', { owner: 'helm4' }, async (it) => {
    const { shop, run, expectAll, expect } = it;
    await shop.checkOut('v2', 'crash');
    expect(await shop.kill('deploy', (line) => /: revision \d/.test(line))).toBe(true);
    await shop.checkOut('v3');
    await run('deploy');
    await expectAll(both('v3'));
    await run('rollback');
    await expectAll(both('v1'));
  });
}

check('commands: two services in the same pods', async ({ start, cluster, expect }) => {
  const { images, registry } = cluster;
  const push = async (name, tag, script) => images.push(`beside-${name}:${tag}`, script);
  const [side, nextSide, crash] = await Promise.all([
    push('side', '1', 'exec sleep 1001'),
    push('side', '2', 'exec sleep 1002'),
    push('side', '3', 'exit 3'),
  ]);
  const { v1, v2 } = images.app;
  const readinessProbe = { httpGet: { path: '/ready', port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 };
  const containers = [
    { name: 'app', image: v1, readinessProbe },
    { name: 'side', image: side },
  ];
  const app = await start({ pod: { containers, terminationGracePeriodSeconds: 1 } });
  const setImages = (variable) => ['sh', '-c', `"$0" set image deployment/app $${variable}`, KUBECTL];
  const kubernetes = { deployment: 'app', errorGrace: '3s', port: 8080 };
  const config = {
    services: { app: { image: `${registry.host}/app` }, side: { image: `${registry.host}/beside-side` } },
    environments: {
      [app.namespace]: {
        via: {
          commands: { apply: setImages('HASHROLL_IMAGES'), undo: setImages('HASHROLL_PREVIOUS_IMAGES') },
        },
        targets: { app: { kubernetes, smoke }, side: { kubernetes } },
      },
    },
  };
  const cwd = scratch({ 'hashroll.yaml': JSON.stringify(config) });
  const run = async (exitCode, ...args) => {
    const result = await hashroll([...args, '--env', app.namespace], {
      cwd,
      env: { KUBECONFIG: app.kubeconfig },
    });
    expect(result.exitCode, result.stderr).toBe(exitCode);
    return (await app.read()).spec.template.spec.containers.map(({ image }) => image);
  };

  expect(await run(0, 'deploy', 'app', '--image', v2)).toEqual([v2, side]);
  expect(await run(4, 'deploy', 'side', '--image', crash)).toEqual([v2, side]);
  expect(await run(0, 'deploy', 'side', '--image', nextSide)).toEqual([v2, nextSide]);
  expect(await run(0, 'rollback', 'app', 'side')).toEqual([v1, side]);
});

// With no pods, only the workload's template says what it needs.
for (const options of [{ owner: 'git' }, { owner: 'helm4', replicas: 0 }]) {
  withShop('prune keeps what the owner has set, and the way back', options, async ({ shop, run, expect }) => {
    const [v1, v2, v3] = await Promise.all(['v1', 'v2', 'v3'].map((version) => shop.image('api', version)));
    async function prune(...flags) {
      await shop.checkOut('crash');
      const args = ['prune', 'api', '--older-than=0', '--keep-releases=0', '--json', ...flags];
      const { exitCode, stderr, json } = await hashroll(args, shop);
      expect(exitCode, stderr).toBe(0);
      return [v1, v2, v3].map((image) => json.images.find(({ reference }) => reference === image).reason);
    }
    expect(await prune()).toEqual(['running', 'unused', 'unused']);
    await shop.checkOut('v2');
    await run('deploy api');
    await shop.settled();
    const [old, ...others] = await prune('--delete');
    // An old pod may still be on its way out.
    expect([['way-back', 'running'].includes(old), ...others]).toEqual([true, 'running', 'unused']);
    await run('rollback');
    expect((await shop.owned()).api).toBe('v1');
  });
}
