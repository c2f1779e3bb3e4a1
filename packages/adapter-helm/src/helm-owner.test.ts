import { readFileSync } from 'node:fs';
import type { Call, OwnedImage, OwnerChange } from '@hashroll/deploy';
import { scratch } from '@hashroll/testkit/scratch';
import { expect, test } from 'vitest';
import { parseFlags } from './flags';
import { Helm } from './helm';
import { helmOwner } from './helm-owner';
import { descriptionOf, formatLabels, labelsFor } from './labels';
import { Secrets } from './secrets';
import { previousSettings, valueAt } from './values';

const call: Call = { signal: new AbortController().signal, onEvent: () => {} };
const [NEW, OLD] = [`sha256:${'a'.repeat(64)}`, `sha256:${'b'.repeat(64)}`];
const image: OwnedImage = {
  service: 'api',
  reference: `r.test/api@${NEW}`,
  previous: undefined,
  repositories: [],
  values: { image: `r.test/api@${NEW}` },
};
const change: OwnerChange = {
  release: 'r1',
  environment: 'staging',
  kind: 'deploy',
  images: [image],
  keeps: [],
};
const options = { release: 'shop', chart: 'chart', env: {} };
const saying = (version: string) => ({ text: `#!/bin/sh\necho ${version}\n`, mode: 0o755 });

test.each([
  ['--dry-run=server'],
  ['--atomic'],
  ['--rollback-on-failure'],
  ['-n', 'other'],
  ['-inother'],
  ['--kube-context=other'],
  ['-o', 'yaml'],
  ['--'],
  ['--version'],
  ['other-chart'],
  ['--set password=hunter22'],
])('refuses the argument %s', (...args) => {
  expect(() => helmOwner({ ...options, args })).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.not.stringContaining('hunter22') }),
  );
});

test('takes what follows a flag as its value, whatever that looks like', () => {
  expect(parseFlags(['--description', '--dry-run', '-f', 'a.yaml', '-fb.yaml', '--wait'])).toEqual([
    { name: 'description', value: '--dry-run' },
    { name: 'values', value: 'a.yaml' },
    { name: 'values', value: 'b.yaml' },
    { name: 'wait', value: undefined },
  ]);
});

test.each([
  ['./missing', './missing was not found'],
  ['./old', 'helm is v3.12.3+g3a31588, and 3.13 or later is needed'],
])('refuses the program %s', async (program, message) => {
  const owner = helmOwner({ ...options, program, cwd: scratch({ old: saying('v3.12.3+g3a31588') }) });
  expect((await owner.preflight(change, call)).notices).toMatchObject([
    { code: 'HELM_UNAVAILABLE', message },
  ]);
});

test("doesn't let Helm choose a cluster", async () => {
  const cwd = scratch({ helm: saying('v4.2.0'), config: 'contexts: []' });
  const owner = helmOwner({ ...options, program: './helm', cwd, env: { KUBECONFIG: `${cwd}/config` } });
  await expect(owner.preflight(change, call)).rejects.toMatchObject({ code: 'INVALID_KUBECONFIG' });
});

test('knows a missing release although a word of that message counts as a secret', async () => {
  const script = 'case $1 in version) echo v4.2.0 ;; *) echo Error: release: not found >&2; exit 1 ;; esac';
  const cwd = scratch({ helm: { text: `#!/bin/sh\n${script}\n`, mode: 0o755 } });
  const args = ['--set=channel=release'];
  const owner = helmOwner({ ...options, program: './helm', context: 'test', cwd, args });
  expect(await owner.checkpoint(change, call)).toBe('not installed');
});

test('makes one dry run, which begins before the preflight', async () => {
  const manifest = '{"version":1,"info":{"status":"pending-install"},"manifest":""}';
  const script = `echo $1 >>calls
    case $1 in version) echo v4.2.0 ;; upgrade) echo '${manifest}' ;; *) echo Error: release: not found >&2; exit 1 ;; esac`;
  const cwd = scratch({ helm: { text: `#!/bin/sh\n${script}\n`, mode: 0o755 } });
  const calls = () => readFileSync(`${cwd}/calls`, 'utf8').trim().split('\n').sort();
  const owner = helmOwner({ ...options, program: './helm', context: 'test', cwd });
  await owner.beginPreflight?.(change, call);
  expect(calls()).toEqual(['upgrade', 'version']);
  expect((await owner.preflight(change, call)).notices).toMatchObject([{ code: 'HELM_VALUE_UNUSED' }]);
  expect(calls()).toEqual(['status', 'upgrade', 'version']);
});

test('shows an upgrade without its secrets', () => {
  const args = [
    '--set',
    'pin=123,b=4',
    '--password',
    'abc',
    '--repo=https://me:pw@charts.test',
    '--no-hooks',
  ];
  const helm = new Helm({ ...options, args, values: ['https://values.test/a.yaml?sig=abc'] });
  expect(helm.show({ settings: { image: 'api' }, forceConflicts: false })).toBe(
    'helm upgrade --install shop chart --values=https://values.test/a.yaml?*** --set=pin=*** --password=*** ' +
      '--repo=https://***@charts.test --no-hooks --set-string=image=api',
  );
});

test('shows the image of a service named auth, and no secret under set', () => {
  const cwd = scratch({ 'a.yaml': 'auth: { image: { repository: r.test/auth }, salt: pepper-1 }' });
  const settings = {
    'auth.image.repository': 'r.test/auth',
    'images.auth': `r.test/auth@${NEW}`,
    'db.password': 'hunter22',
    motto: 'pepper-1',
  };
  const shown = new Helm({ ...options, cwd, values: ['a.yaml'] }).show({ settings, forceConflicts: false });
  expect(shown.split(' --set-string=').slice(1)).toEqual([
    'auth.image.repository=r.test/auth',
    `images.auth=r.test/auth@${NEW}`,
    'db.password=***',
    'motto=***',
  ]);
});

test('masks each value of a flag, secret values of a file, and a quoted patch', () => {
  const secrets = new Secrets();
  const cwd = scratch({
    'a.yaml': 'env: [{ name: API_TOKEN, value: 12345678 }]\nregion: eu-west-1',
    key: 'in-a-file\n',
  });
  for (const flag of parseFlags([
    '--set=a=first\\,one,b=second',
    '--set-json={"c":"nested"}',
    '--set-file=d=key',
    '-fa.yaml',
  ]))
    secrets.addFlag(flag, cwd);
  expect(
    secrets.mask('first,one second nested in-a-file 12345678 eu-west-1 Invalid value: "{\\"data\\":1}": no'),
  ).toBe('*** *** *** *** *** eu-west-1 Invalid value: ***: no');
});

test('marks a revision in the stored format', () => {
  expect([descriptionOf(change), ...formatLabels(labelsFor(change, 7, 'upgrade')).split(',')]).toEqual([
    'hashroll release r1',
    'hashroll.helm/environment=aa78b7fa4e2af7ec',
    'hashroll.helm/release=r1',
    'hashroll.helm/revision=7',
    'hashroll.helm/action=upgrade',
  ]);
});

test('reads paths as --set writes them', () => {
  const values = { a: { 'b.c': [{ d: 'found' }] } };
  expect(['a.b\\.c[0].d', 'a.b.c', 'a.constructor'].map((path) => valueAt(values, path))).toEqual([
    'found',
    undefined,
    undefined,
  ]);
});

test('names the previous image in the same paths, where they can express it', () => {
  const split = { repository: 'r.test/api', tag: `latest@${NEW}` };
  expect(previousSettings({ ...image, previous: 'r.test/api-old:1' })).toEqual({ image: 'r.test/api-old:1' });
  expect(previousSettings({ ...image, values: split, previous: `old.test/api@${OLD}` })).toEqual({
    repository: 'old.test/api',
    tag: `latest@${OLD}`,
  });
  expect(previousSettings({ ...image, values: split, previous: 'r.test/api:1' })).toBeUndefined();
});
