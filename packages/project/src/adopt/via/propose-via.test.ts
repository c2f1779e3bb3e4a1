import { commit } from '@hashroll/testkit/git';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { diagnoseServices, initProject } from '../../index';

const env = { PATH: process.env.PATH };
const SOURCES = { 'api/Dockerfile': 'FROM scratch\n', 'web/Dockerfile': 'FROM scratch\n' };
const config = (environments = '{ staging: {}, production: { from: staging } }') => ({
  'hashroll.yaml': `services:
  api: { image: r.test/shop/api, context: api }
  web: { image: r.test/shop/web, context: web }
environments: ${environments}`,
});
const chart = (values, name = 'shop') => ({
  'deploy/chart/Chart.yaml': `name: ${name}\n`,
  'deploy/chart/values.yaml': values,
});
const OVERLAYS = {
  'k8s/base/kustomization.yaml': 'resources: [all.yaml, https://r.test/remote.yaml]',
  'k8s/base/all.yaml': 'containers: [{ image: "r.test/shop/api:1" }, { image: web }]',
  'k8s/staging/kustomization.yaml': 'resources: [../base/]',
  'k8s/prod-eu/kustomization.yml': 'bases: [../base]\ncomponents: [../debug]',
  'k8s/debug/kustomization.yaml': 'kind: Component',
  'k8s/dev/kustomization.yaml': 'resources: [../base]',
};

async function findings(cwd, options) {
  const services = await diagnoseServices({ cwd, env, offline: true, ...options });
  return services.map((service) => service.findings.filter(({ code }) => code === 'VIA_MISSING'));
}

const PARTS = { 'image.repository': '{repository}', 'image.digest': '{digest}' };

test.each([
  ['api: { image: "r.test/shop/api:1" }', 'shop', { 'api.image': '{reference}' }],
  ['api: { image: "" }\ncache: { image: redis }', 'shop', { 'api.image': '{reference}' }],
  ['image: { repository: r.test/shop/api, tag: "1", digest: "" }', 'shop', PARTS],
  ['image: { registry: r.test, repository: shop/api, digest: "" }', 'shop', { 'image.digest': '{digest}' }],
  [
    'image: { repository: nginx, tag: "" }',
    'api',
    { 'image.repository': '{repository}', 'image.tag': 'latest@{digest}' },
  ],
  ['a: { image: old.test/api, tag: v1 }', 'shop', { 'a.image': '{repository}', 'a.tag': 'latest@{digest}' }],
  [
    'a.b: { image: r.test/shop/api }\njobs: [{ image: r.test/shop/api }]\napi: { image: busybox }',
    'shop',
    { 'a\\.b.image': '{reference}', 'jobs[0].image': '{reference}' },
  ],
])('doctor proposes a set for the values %j', async (values, name, set) => {
  const cwd = scratch({ ...SOURCES, ...config(), ...chart(values, name), 'deploy/staging.yaml': '' });
  const [[finding, ...more], forWeb] = await findings(cwd);
  expect([finding.severity, finding.file, more, forWeb]).toEqual(['info', 'deploy/chart/Chart.yaml', [], []]);
  const files = [...(values.includes('[') ? ['deploy/chart/values.yaml'] : []), 'deploy/staging.yaml'];
  expect(finding.cure.match(/(?<=, add ).*/g).map((line) => parse(line))).toEqual([
    { via: { helm: { release: name, chart: 'deploy/chart', values: files } } },
    { set },
  ]);
  expect(finding.cure.includes('image.registry and the repository beside it')).toBe(
    values.includes('registry'),
  );
});

test("doctor gives each environment its own overlay, and never shows the remote's login", async () => {
  const top = scratch();
  writeTree(`${top}/shop`, { ...SOURCES, ...config(), ...OVERLAYS });
  await commit(top);
  await execa('git', ['remote', 'add', 'origin', 'https://ci:secret@git.test/shop.git'], { cwd: top });
  const [api, web] = await findings(`${top}/shop`);
  expect(web).toEqual(api);
  expect(api.map(({ cure }) => cure.split('\n')[0])).toEqual([
    'Under environments.staging, add via: { git: { repository: https://git.test/shop.git, branch: BRANCH, file: shop/k8s/staging/kustomization.yaml } }',
    expect.stringMatching(/^Under environments.production, .* shop\/k8s\/prod-eu\/kustomization.yml/),
  ]);
  expect(api[0].cure).toMatch(
    /image of web under another name.* newName: r.test\/shop\/web\n.*hashroll render/,
  );
});

test("doctor never proposes one environment's overlay for another, whatever their names", async () => {
  const overlay = { 'k8s/sandbox/kustomization.yaml': 'images: [{ name: r.test/shop/api }]' };
  const cwd = scratch({ ...SOURCES, ...config('{ production: {}, sandbox: {} }'), ...overlay });
  expect((await findings(cwd))[0]).toMatchObject([
    { message: expect.stringContaining('sandbox has no via') },
  ]);
  expect(await findings(cwd, { environment: 'production' })).toEqual([[], []]);
});

test('doctor passes over an environment that has a via or another platform', async () => {
  const via = '{ commands: { apply: [a], undo: [b] } }';
  const ecs = '{ api: { ecs: { cluster: a, service: b } } }';
  const environments = `{ staging: { via: ${via} }, production: { targets: ${ecs} } }`;
  const values = 'api: { image: api }\nweb: { image: web }';
  const cwd = scratch({ ...SOURCES, ...config(environments), ...chart(values) });
  expect(await findings(cwd, { environment: 'staging' })).toEqual([[], []]);
  expect(await findings(cwd)).toMatchObject([
    [],
    [{ message: expect.stringContaining('production has no via') }],
  ]);
});

test('a chart is found in .helm, but not in a cache', async () => {
  const files = ['.helm', '.cache/api'].flatMap((folder) => [
    [`${folder}/Chart.yaml`, 'name: api'],
    [`${folder}/values.yaml`, '\ufeffimage: api\r\n'],
  ]);
  const [api] = await findings(scratch({ ...SOURCES, ...config(), ...Object.fromEntries(files) }));
  expect(api.map(({ file }) => file)).toEqual(['.helm/Chart.yaml']);
});

test('a broken or foreign chart is named, and stops nothing', async () => {
  const tree = {
    ...SOURCES,
    ...chart('a: [{{'),
    'deploy/chart/charts/api/Chart.yaml': 'name: api',
    'deploy/chart/charts/api/values.yaml': 'image: api',
    'lib/Chart.yaml': 'name: lib\ntype: library',
    'flux/kustomization.yaml': 'apiVersion: kustomize.toolkit.fluxcd.io/v1',
    'loop/kustomization.yaml': 'resources: [., /dev/zero, 1]\nimages: 1',
  };
  const said = expect.stringMatching(/recognised in deploy\/chart\/Chart.yaml(\. |$)/);
  expect((await findings(scratch({ ...tree, ...config() })))[0]).toMatchObject([{ message: said }]);
  expect((await initProject({ cwd: scratch(tree) })).notes).toEqual([said]);
});

test.each([
  ['chart', chart('api: { image: api }\nweb: { image: { repository: web, digest: "" } }'), 'helm'],
  ['kustomization', OVERLAYS, 'git'],
])("init's comments for a %s are a valid config once they are uncommented", async (kind, tree, owner) => {
  const cwd = scratch({ ...SOURCES, ...tree });
  const { text, notes } = await initProject({ cwd, env, registry: 'r.test/shop' });
  expect(notes[0]).toMatch(new RegExp(`^the ${kind} \\S+ deploys api, web`));
  expect(parse(text).environments.staging).toEqual({ atomic: true });

  const filledIn = text
    .replace(/^ {4}# (?=via:|targets:| )/gm, '    ')
    .replace(/NAME(SPACE)?/g, 'shop')
    .replace(/\bURL\b/g, 'https://git.test/shop.git');
  writeTree(cwd, { 'hashroll.yaml': filledIn });
  for (const { via, targets } of Object.values(parse(filledIn).environments))
    expect([Object.keys(via), Object.keys(targets)]).toEqual([[owner], ['api', 'web']]);
  expect(await findings(cwd)).toEqual([[], []]);
});
