import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { OwnerChange } from '@hashroll/deploy';
import { until } from '@hashroll/testkit/daemon';
import { serve } from '@hashroll/testkit/http-server';
import { type ApiServer, lacksApiServer, startApiServer } from '@hashroll/testkit/kubernetes/api-server';
import {
  createHelmShop,
  type HelmShop,
  SHOP_VALUES,
  shopImage,
} from '@hashroll/testkit/kubernetes/helm-shop';
import { tool } from '@hashroll/testkit/machine';
import { startRegistry } from '@hashroll/testkit/registry';
import { writeTree } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { afterAll, beforeAll, type ExpectStatic, test, vi } from 'vitest';
import type { HelmOptions } from './options';

const HELM = { 3: tool('helm3/bin/helm'), 4: tool('helm4/bin/helm') };
const skip = lacksApiServer || !HELM[3] || !HELM[4];
/** Each call of Helm costs a tenth of a second, so the suite takes a sample of the cases and versions. */
const EVERY_CASE = process.env.HASHROLL_EVERY_KILL === '1';

let server: ApiServer;
vi.setConfig({ maxConcurrency: 4, testTimeout: 300_000 });
beforeAll(async () => {
  if (!skip) server = await startApiServer();
});
afterAll(() => server?.stop());

type Major = 3 | 4;

function check(
  name: string,
  sample: readonly Major[],
  run: (shop: HelmShop, expect: ExpectStatic, major: Major) => Promise<void>,
) {
  for (const major of EVERY_CASE ? ([3, 4] as const) : sample)
    test(`Helm ${major} ${name}`, { concurrent: true, skip }, async ({ expect }) =>
      run(await createHelmShop(server, HELM[major] as string), expect, major),
    );
}

const images = (api: number, web: number) => [shopImage('api', api), shopImage('web', web)];
const withImage = (image: string) => ({ template: { spec: { containers: [{ name: 'app', image }] } } });
const notes = async (shop: HelmShop) => (await shop.deployment('web')).spec.template.metadata.annotations;

/** Gives the way to undo it. */
async function release(
  shop: HelmShop,
  versions: Parameters<HelmShop['change']>[0],
  settings?: Partial<HelmOptions>,
) {
  const [owner, change] = [shop.owner(settings), await shop.change(versions)];
  const checkpoint = await owner.checkpoint(change, shop.call);
  await owner.apply(change, shop.call);
  return () => owner.undo(change, checkpoint, shop.call);
}

async function codes(
  shop: HelmShop,
  change: OwnerChange,
  settings?: Partial<HelmOptions>,
): Promise<string[]> {
  const { notices } = await shop.owner(settings).preflight(change, shop.call);
  return notices.map(({ severity, code }) => `${severity} ${code}`);
}

/** Sends SIGKILL to the helm that `work` starts, once that waits for its hook. */
async function killAtHook(shop: HelmShop, work: Promise<unknown>): Promise<void> {
  const ended = work.catch(() => {});
  await shop.hookBegun();
  process.kill(shop.lastWriter(), 'SIGKILL');
  await ended;
}

check('installs, upgrades once, and rolls back to the checkpoint', [3, 4], async (shop, expect) => {
  const { call } = shop;
  const owner = shop.owner({ args: ['--description', 'by CI', '--labels=team=shop'] });
  const first = await shop.change({ api: 1, web: 1 });
  expect(await owner.preflight(first, call)).toMatchObject({ notices: [], state: 'differs' });
  expect(await shop.history()).toEqual([]);
  expect(await owner.apply(first, call)).toEqual({ summary: 'revision 1' });

  const second = await shop.change({ api: 2, web: 2 });
  const checkpoint = await owner.checkpoint(second, call);
  for (const _ of [1, 2]) expect(await owner.apply(second, call)).toEqual({ summary: 'revision 2' });
  expect(await shop.images()).toEqual(images(2, 2));
  for (const _ of [1, 2])
    expect(await owner.undo(second, checkpoint, call)).toMatchObject({ state: 'undone' });
  expect(await shop.images()).toEqual(images(1, 1));
  expect(await shop.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  expect(await shop.helm('history', 'shop')).toContain(`hashroll release ${second.release}: by CI`);
});

check(
  "keeps the other service's image, and takes new defaults and values files",
  [3],
  async (shop, expect) => {
    await shop.helm('install', 'shop', 'chart');
    const values = SHOP_VALUES.replace('note: default', 'note: newer').replaceAll('b0', 'b7');
    writeTree(shop.cwd, { 'chart/values.yaml': values, 'a, "b".yaml': 'motto: from a file' });
    await release(shop, { api: 1 }, { values: ['a, "b".yaml'] });
    expect(await shop.images()).toEqual(images(1, 0));
    expect(await notes(shop)).toEqual({ note: 'newer', motto: 'from a file' });

    await shop.owner().apply(await shop.change({ web: 2 }), shop.call);
    await shop.helm('upgrade', 'shop', 'chart', '--reuse-values', '--set=note=by-hand');
    expect(await shop.images()).toEqual(images(1, 2));
  },
);

check(
  'fails if someone upgrades after the checkpoint, and undoes to their revision',
  [4],
  async (shop, expect) => {
    await shop.helm('install', 'shop', 'chart');
    const [owner, change] = [shop.owner(), await shop.change({ api: 1 })];
    const checkpoint = await owner.checkpoint(change, shop.call);
    await shop.helm('upgrade', 'shop', 'chart', `--set=web.digest=${shopImage('web', 5).split('@')[1]}`);
    await expect(owner.apply(change, shop.call)).rejects.toThrow('someone else made revision 2');
    expect(await owner.undo(change, checkpoint, shop.call)).toMatchObject({ state: 'undone' });
    expect(await shop.images()).toEqual(images(0, 5));
  },
);

check(
  "asks for the status again only if the preflight's revision is not the latest",
  [3],
  async (shop, expect, major) => {
    await shop.helm('install', 'shop', 'chart');
    writeTree(shop.cwd, { logged: { text: '#!/bin/sh\necho $1 >>calls\nexec helm "$@"\n', mode: 0o755 } });
    const statuses = () => readFileSync(join(shop.cwd, 'calls'), 'utf8').match(/^status$/gm)?.length;
    const [owner, change] = [shop.owner({ program: './logged' }), await shop.change({ api: 1 })];
    // Helm 4 applies server-side, so it always needs to know who owns the fields now.
    const calls = major === 3 ? 1 : 2;
    await owner.preflight(change, shop.call);
    expect([await owner.checkpoint(change, shop.call), statuses()]).toEqual(['revision 1', calls]);

    await shop.helm('upgrade', 'shop', 'chart', `--set=web.digest=${shopImage('web', 5).split('@')[1]}`);
    expect([await owner.checkpoint(change, shop.call), statuses()]).toEqual(['revision 2', calls + 1]);
    await owner.apply(change, shop.call);
    expect(await shop.images()).toEqual(images(1, 5));
  },
);

check('takes a newer chart when it goes on with a killed release', [4], async (shop, expect) => {
  const change = await shop.change({ api: 1, web: 1 });
  await shop.owner().apply(change, shop.call);
  writeTree(shop.cwd, { 'chart/values.yaml': SHOP_VALUES.replace('note: default', 'note: newer') });
  expect(await shop.owner().apply(change, shop.call)).toEqual({ summary: 'revision 2' });
  expect((await notes(shop)).note).toBe('newer');
  expect(await shop.owner().undo(change, 'not installed', shop.call)).toMatchObject({ state: 'undone' });
  expect(await shop.images()).toEqual([undefined, undefined]);
});

check('has nothing to do only if the chart is unchanged too', [], async (shop, expect) => {
  const owner = shop.owner();
  await release(shop, { api: 1, web: 1 });
  const again = await shop.change({ api: 1 });
  expect(await owner.preflight(again, shop.call)).toMatchObject({ notices: [], state: 'same' });
  expect(await owner.undo(again, 'revision 1', shop.call)).toMatchObject({ summary: 'nothing to take back' });
  writeTree(shop.cwd, { 'chart/values.yaml': SHOP_VALUES.replace('note: default', 'note: newer') });
  expect(await owner.preflight(again, shop.call)).toMatchObject({ notices: [], state: 'differs' });
});

check(
  'passes any text as text, and heeds no variable that names another cluster',
  [4],
  async (shop, expect) => {
    const text = '{a,b}=c\\, "d" $(e) `f` \'g\'\n--dry-run ü';
    const change = await shop.change({ api: 1 });
    const all = change.images.map((one) => ({
      ...one,
      values: { ...one.values, note: text, motto: '0123', 'a=b,motto': 'injected' },
    }));
    const env = { HELM_KUBECONTEXT: 'other', HELM_KUBETOKEN: 'other', KUBECONFIG: '/dev/null' };
    await shop.owner({ env }).apply({ ...change, images: all }, shop.call);
    expect(await notes(shop)).toEqual({ note: text, motto: '0123' });
  },
);

check('refuses a path that leads nowhere, and an image that comes out wrong', [4], async (shop, expect) => {
  const change = await shop.change({ web: 1 });
  const [repository = '', digest = ''] = shopImage('web', 1).split('@');
  const set = (values: Record<string, string>) => ({
    ...change,
    images: change.images.map((one) => ({ ...one, values })),
  });
  // The chart's default has this very repository, so looking for the text would find it.
  const misspelt = await shop
    .owner()
    .preflight(set({ 'web.repo': repository, 'web.digest': digest }), shop.call);
  expect(misspelt.notices).toMatchObject([
    { code: 'HELM_VALUE_UNUSED', message: expect.stringContaining('web.repo ') },
  ]);
  const elsewhere = { args: ['--set', 'web.repository=registry.test/other'] };
  expect(await codes(shop, set({ 'web.digest': digest }), elsewhere)).toEqual(['error HELM_WRONG_IMAGE']);
  expect(await shop.history()).toEqual([]);
});

check(
  'takes a chart whose schema rejects the probes, or that brings its own CRD',
  [],
  async (shop, expect) => {
    const repository = { enum: ['registry.test/shop/web'] };
    const versions = [
      { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
    ];
    const group = `${shop.namespace}.test`;
    writeTree(shop.cwd, {
      'chart/values.schema.json': JSON.stringify({ properties: { web: { properties: { repository } } } }),
      'chart/crds/till.yaml': JSON.stringify({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: `tills.${group}` },
        spec: { group, scope: 'Namespaced', names: { kind: 'Till', plural: 'tills' }, versions },
      }),
      'chart/templates/till.yaml': `{ apiVersion: ${group}/v1, kind: Till, metadata: { name: till } }`,
    });
    const settings = { args: ['--history-max', '3'] };
    expect(await codes(shop, await shop.change({ api: 1, web: 1 }), settings)).toEqual([]);
    await release(shop, { api: 1, web: 1 }, settings);
    expect(await shop.images()).toEqual(images(1, 1));
  },
);

check('takes the chart of `helm create`, in a new namespace', [], async (shop, expect) => {
  await shop.helm('create', 'made');
  const [repository = '', digest = ''] = shopImage('api', 1).split('@');
  const change = await shop.change({ api: 1 });
  const withTag = (tag: string): OwnerChange => ({
    ...change,
    keeps: [],
    images: change.images.map((one) => ({
      ...one,
      values: { 'image.repository': repository, 'image.tag': tag },
    })),
  });
  const settings = { chart: 'made', namespace: `${shop.namespace}-new`, args: ['--create-namespace'] };
  expect(await codes(shop, withTag(digest), settings)).toEqual(['error HELM_WRONG_IMAGE']);
  const [owner, good] = [shop.owner(settings), withTag(`latest@${digest}`)];
  expect(await codes(shop, good, settings)).toEqual([]);
  await owner.apply(good, shop.call);
  expect(await owner.preflight(good, shop.call)).toMatchObject({ notices: [], state: 'same' });
});

check('refuses what Helm could not install, and names the cause', [], async (shop, expect) => {
  writeTree(shop.cwd, {
    'broken.yaml': 'password: hunter22\n\tnote: a',
    'other/Chart.yaml': 'apiVersion: v2\nname: other\nversion: 1.0.0\n',
    'other/templates/till.yaml': '{ apiVersion: none.test/v1, kind: Till, metadata: { name: till } }',
  });
  const change = await shop.change({ api: 1, web: 1 });
  for (const [settings, cause] of [
    [{ chart: './missing' }, './missing'],
    [{ chart: 'other' }, 'no matches for kind "Till"'],
    [{ values: ['missing.yaml'] }, 'missing.yaml: no such file'],
    [{ values: ['broken.yaml'] }, 'failed to parse broken.yaml'],
    [{ args: ['--no-such-flag'] }, 'unknown flag: --no-such-flag'],
  ] as const) {
    const { notices } = await shop.owner(settings).preflight(change, shop.call);
    expect(notices).toMatchObject([{ code: 'HELM_DRY_RUN_FAILED', message: expect.stringContaining(cause) }]);
  }
  expect(await shop.history()).toEqual([]);
});

check('installs again after an uninstall that kept the history', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  await shop.helm('uninstall', 'shop', '--keep-history');
  expect(await codes(shop, await shop.change({ api: 1, web: 1 }))).toEqual([]);
  const undo = await release(shop, { api: 1, web: 1 });
  expect(await shop.images()).toEqual(images(1, 1));
  expect(await undo()).toMatchObject({ state: 'undone' });
  expect(await shop.images()).toEqual([undefined, undefined]);
});

check('undoes an upgrade that the API server has rejected half of', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  writeTree(shop.cwd, {
    'chart/templates/new.yaml':
      '{ apiVersion: v1, kind: Service, metadata: { name: new }, spec: { ports: [{ port: 99999 }] } }',
  });
  const [owner, change] = [shop.owner(), await shop.change({ api: 1, web: 1 })];
  await expect(owner.apply(change, shop.call)).rejects.toThrow('99999');
  expect(await owner.undo(change, 'revision 1', shop.call)).toMatchObject({ state: 'undone' });
  expect([(await shop.history()).at(-1), await shop.images()]).toEqual(['3 deployed', images(0, 0)]);
});

check('masks secrets in what Helm says', [3], async (shop, expect) => {
  writeTree(shop.cwd, {
    'secret.yaml': 'db: { password: from-the-file }',
    'chart/templates/fail.yaml':
      '{{ fail (cat .Values.db.password (b64enc .Values.db.password) .Values.licence) }}',
  });
  const settings = { values: ['secret.yaml'], args: ['--set', 'licence=from-an-argument'] };
  const { notices } = await shop.owner(settings).preflight(await shop.change({ api: 1 }), shop.call);
  expect(notices).toMatchObject([
    { code: 'HELM_DRY_RUN_FAILED', message: expect.stringMatching(/: \*\*\* \*\*\* \*\*\*$/) },
  ]);
});

check('warns of values that were passed by hand', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart', '--set=note=by-hand');
  const change = await shop.change({ api: 1 });
  expect(await codes(shop, change)).toEqual(['warning HELM_VALUES_DROPPED']);
  expect(await codes(shop, change, { args: ['--reuse-values'] })).toEqual([]);
});

check('takes over from a direct deploy, and undoes to the image that ran', [4], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  await shop.patch('api', 'hashroll', withImage(shopImage('api', 1)));
  expect(await codes(shop, await shop.change({ web: 2 }))).toEqual(['error HELM_IMAGE_OVERWRITTEN']);
  const undo = await release(shop, { api: 2 });
  expect(await shop.images()).toEqual(images(2, 0));
  expect(await undo()).toMatchObject({ state: 'undone' });
  await shop.helm('upgrade', 'shop', 'chart', '--reuse-values', '--set=note=by-hand');
  expect(await shop.images()).toEqual(images(1, 0));
});

check(
  "leaves another manager's field alone, unless that would keep a failed version",
  [4],
  async (shop, expect, major) => {
    await shop.helm('install', 'shop', 'chart');
    const undo = await release(shop, { api: 1, web: 1 });
    await shop.patch('api', 'autoscaler', { replicas: 5 });
    await undo();
    expect(await shop.images()).toEqual(images(0, 0));
    // Helm 3 overwrites such a field in silence.
    if (major === 3) return;

    await shop.patch('api', 'autoscaler', { replicas: 6 });
    // The namespace is then masked in Helm's message, which names the objects by it.
    const args = [`--set=stage=${shop.namespace}`];
    const [owner, change] = [shop.owner({ args }), await shop.change({ api: 2, web: 2 })];
    await expect(owner.apply(change, shop.call)).rejects.toMatchObject({
      hint: expect.stringContaining('--force-conflicts'),
    });
    expect(await shop.images()).toEqual(images(0, 2));
    expect(await owner.undo(change, 'revision 3', shop.call)).toMatchObject({ state: 'undone' });
    expect(await shop.images()).toEqual(images(0, 0));
    expect((await shop.deployment('api')).spec.replicas).toBe(6);
  },
);

check('undoes a first install by uninstalling it', [3], async (shop, expect) => {
  const undo = await release(shop, { api: 1, web: 1 });
  for (const _ of [1, 2]) expect(await undo()).toMatchObject({ state: 'undone' });
  expect([await shop.history(), await shop.images()]).toEqual([[], [undefined, undefined]]);
});

check('never uninstalls what it has adopted', [], async (shop, expect) => {
  const api = `/apis/apps/v1/namespaces/${shop.namespace}/deployments?fieldManager=kubectl`;
  const { template } = withImage(shopImage('api', 1));
  const labels = { app: 'api' };
  const spec = { selector: { matchLabels: labels }, template: { ...template, metadata: { labels } } };
  await server.api('POST', api, { metadata: { name: 'api' }, spec });
  const undo = await release(shop, { api: 2 }, { args: ['--take-ownership'] });
  expect(await shop.images()).toEqual(images(2, 0));
  expect(await undo()).toMatchObject({ state: 'undone' });
  expect(await shop.images()).toEqual(images(1, 0));
});

check('reports a hook that fails, and undoes what was written before it', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  const [owner, change] = [shop.owner({ args: ['--set=hook=post-upgrade'] }), await shop.change({ api: 1 })];
  await Promise.all([
    expect(owner.apply(change, shop.call)).rejects.toThrow(/helm upgrade failed: .* hooks failed/),
    shop.endHook('Failed'),
  ]);
  await owner.undo(change, 'revision 1', shop.call);
  expect([await shop.history(), await shop.images()]).toEqual([
    ['1 superseded', '2 failed', '3 deployed'],
    images(0, 0),
  ]);
});

check('stops with a hashroll that is killed, and leaves nothing pending', [3], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  const input = JSON.stringify([
    shop.options({ args: ['--set=hook=pre-upgrade'] }),
    await shop.change({ api: 1 }),
  ]);
  const script = `const [options, change] = ${input};
    const { helmOwner } = await import(${JSON.stringify(fileURLToPath(new URL('index.ts', import.meta.url)))});
    await helmOwner(options).apply(change, { signal: new AbortController().signal, onEvent() {} });`;
  const client = execa(process.execPath, ['--import=tsx', '--input-type=module'], {
    input: script,
    reject: false,
  });
  await shop.hookBegun();
  client.kill('SIGKILL');
  await until('Helm to give up', async () => (await shop.history()).includes('2 failed'));
  expect(await shop.images()).toEqual(images(0, 0));
});

check('recovers its own pending upgrade in the next release', [4], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  const killed = await shop.change({ api: 1, web: 1 });
  await killAtHook(shop, shop.owner({ args: ['--set=hook=post-upgrade'] }).apply(killed, shop.call));
  expect(await shop.history()).toEqual(['1 deployed', '2 pending-upgrade']);
  expect(await codes(shop, killed)).toEqual(['warning HELM_PENDING']);
  await release(shop, { api: 2 });
  expect(await shop.images()).toEqual(images(2, 0));
});

check('undoes its own pending upgrade, and then its own pending rollback', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart', '--set=hook=pre-rollback');
  const [owner, change] = [shop.owner({ args: ['--set=hook=post-upgrade'] }), await shop.change({ api: 1 })];
  const removeHook = () => server.api('DELETE', `/api/v1/namespaces/${shop.namespace}/pods/hook`);
  await killAtHook(shop, owner.apply(change, shop.call));
  await removeHook();
  await killAtHook(shop, owner.undo(change, 'revision 1', shop.call));
  await removeHook();
  expect(await shop.history()).toEqual(['1 deployed', '2 pending-upgrade', '3 pending-rollback']);
  await Promise.all([owner.undo(change, 'revision 1', shop.call), shop.endHook('Succeeded')]);
  expect([(await shop.history()).at(-1), await shop.images()]).toEqual(['4 deployed', images(0, 0)]);
});

check('finishes a pending rollback in the next release', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart', '--set=hook=pre-rollback');
  const undo = await release(shop, { api: 1, web: 1 });
  await killAtHook(shop, undo());
  const change = await shop.change({ api: 2 });
  // With no sign of a killed release it could be a person's, so this would wait for five minutes.
  const stop = new AbortController();
  await expect(
    shop.owner().checkpoint(change, { signal: stop.signal, onEvent: () => stop.abort() }),
  ).rejects.toThrow(/abort/);
  expect(await shop.history()).toHaveLength(3);
  expect(await shop.owner().checkpoint({ ...change, followsKill: true }, shop.call)).toBe('revision 4');
  expect(await shop.images()).toEqual(images(0, 0));
});

check('undoes a release and then the killed one beneath it, with no chart', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  const undos = [await release(shop, { api: 1 }), await release(shop, { api: 2 })];
  rmSync(join(shop.cwd, 'chart'), { recursive: true });
  for (const undo of undos.reverse()) expect(await undo()).toMatchObject({ state: 'undone' });
  expect(await shop.images()).toEqual(images(0, 0));
});

check('recovers its own pending install', [], async (shop, expect) => {
  await killAtHook(shop, release(shop, { api: 1, web: 1 }, { args: ['--set=hook=pre-install'] }));
  expect(await shop.history()).toEqual(['1 pending-install']);
  await release(shop, { api: 2, web: 2 });
  expect([await shop.history(), await shop.images()]).toEqual([['1 deployed'], images(2, 2)]);
});

check("leaves someone's pending upgrade alone until it is abandoned", [3], async (shop, expect) => {
  await shop.owner().apply(await shop.change({ api: 1, web: 1 }), shop.call);
  const theirs = [
    '--reuse-values',
    '--set=hook=post-upgrade',
    `--set=web.digest=${shopImage('web', 5).split('@')[1]}`,
  ];
  await killAtHook(shop, shop.helm('upgrade', 'shop', 'chart', ...theirs));
  await expect(release(shop, { api: 2 })).rejects.toMatchObject({ code: 'REFUSED_PREFLIGHT' });
  expect(await shop.history()).toEqual(['1 deployed', '2 pending-upgrade']);
  await release(shop, { api: 2 }, { recoverAfterMs: 0 });
  expect(await shop.images()).toEqual(images(2, 5));
});

check("never uninstalls someone's abandoned install", [], async (shop, expect) => {
  await killAtHook(shop, shop.helm('install', 'shop', 'chart', '--set=hook=post-install'));
  const { uid } = (await shop.deployment('web')).metadata;
  expect(await codes(shop, await shop.change({ api: 1 }))).toEqual(['error HELM_PENDING']);
  await release(shop, { api: 1 }, { recoverAfterMs: 0 });
  expect([(await shop.deployment('web')).metadata.uid, await shop.images()]).toEqual([uid, images(1, 0)]);
});

check("doesn't revert someone's later image", [4], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  const undo = await release(shop, { api: 1 });
  await shop.helm('upgrade', 'shop', 'chart', `--set=api.image=${shopImage('api', 5)}`);
  expect(await undo()).toMatchObject({ state: 'superseded', cause: expect.stringContaining('revision 3') });
  expect(await shop.images()).toEqual(images(5, 0));
});

check(
  "waits for someone's later upgrade, and takes only its own images out of it",
  [],
  async (shop, expect) => {
    await shop.helm('install', 'shop', 'chart');
    const change = await shop.change({ api: 1 });
    await shop.owner().apply(change, shop.call);
    const theirs = shop.helm(
      'upgrade',
      'shop',
      'chart',
      '--reuse-values',
      '--set=note=theirs,hook=pre-upgrade',
    );
    await shop.hookBegun();
    const call = { ...shop.call, onEvent: () => void shop.endHook('Succeeded') };
    expect(await shop.owner().undo(change, 'revision 1', call)).toMatchObject({ state: 'undone' });
    await theirs;
    expect([await shop.images(), (await notes(shop)).note]).toEqual([images(0, 0), 'theirs']);
  },
);

check('undoes by an upgrade once the checkpoint has been pruned', [], async (shop, expect) => {
  await shop.helm('install', 'shop', 'chart');
  const undo = await release(shop, { api: 1, web: 1 });
  for (const _ of [1, 2]) await shop.helm('upgrade', 'shop', 'chart', '--reuse-values', '--history-max=1');
  expect(await shop.history()).toEqual(['3 superseded', '4 deployed']);
  expect(await undo()).toMatchObject({ state: 'undone' });
  expect(await shop.images()).toEqual(images(0, 0));
});

check('rolls back with no chart at hand, if a revision has just those images', [3], async (shop, expect) => {
  const owner = shop.owner();
  for (const version of [1, 2])
    await owner.apply(await shop.change({ api: version, web: version }), shop.call);
  rmSync(join(shop.cwd, 'chart'), { recursive: true });
  expect(await codes(shop, await shop.change({ api: 1 }, 'rollback'))).toEqual(['error HELM_DRY_RUN_FAILED']);
  const back = await shop.change({ api: 1, web: 1 }, 'rollback');
  expect(await owner.apply(back, shop.call)).toEqual({ summary: 'revision 3, a rollback to 1' });
  expect(await shop.images()).toEqual(images(1, 1));
  await owner.undo(back, 'revision 2', shop.call);
  expect(await shop.images()).toEqual(images(2, 2));
});

check('rolls back with the chart where that saves a change made by hand', [], async (shop, expect) => {
  for (const api of [1, 2]) await release(shop, { api });
  await shop.helm('upgrade', 'shop', 'chart', '--reuse-values', '--set=note=by-hand');
  await shop.owner({ values: ['missing.yaml'] }).apply(await shop.change({ api: 1 }, 'rollback'), shop.call);
  expect([await shop.images(), (await notes(shop)).note]).toEqual([images(1, 0), 'by-hand']);
});

check('keeps the image of another project that shares the release', [3], async (shop, expect) => {
  const owner = shop.owner({ args: ['--reuse-values'] });
  const alone = async (...of: Parameters<HelmShop['change']>) => ({
    ...(await shop.change(...of)),
    keeps: [],
  });
  for (const versions of [{ api: 1 }, { api: 2 }, { web: 1 }])
    await owner.apply(await alone(versions), shop.call);
  expect(await codes(shop, await alone({ api: 3 }))).toEqual(['warning HELM_VALUES_DROPPED']);
  await owner.apply(await alone({ api: 1 }, 'rollback'), shop.call);
  expect(await shop.images()).toEqual(images(1, 1));
});

check('takes a chart from a repository or a registry', [], async (shop, expect) => {
  const registry = await startRegistry();
  const repository = await serve((request, response) =>
    response.end(readFileSync(`${shop.cwd}/repo${request.url}`)),
  );
  try {
    await shop.helm('package', 'chart', '--destination=repo');
    await shop.helm('repo', 'index', 'repo');
    await shop.helm('push', 'repo/shop-1.0.0.tgz', `oci://${registry.host}/charts`, '--plain-http');
    const sources = [
      { chart: 'shop', version: '1.0.0', args: ['--repo', repository.url] },
      { chart: `oci://${registry.host}/charts/shop`, version: '1.0.0', args: ['--plain-http'] },
    ];
    for (const [index, source] of sources.entries()) {
      expect(await codes(shop, await shop.change({ api: index + 1 }), source)).toEqual([]);
      await release(shop, { api: index + 1 }, source);
      expect(await shop.images()).toEqual(images(index + 1, 0));
    }
  } finally {
    await Promise.all([registry.stop(), repository.stop()]);
  }
});
