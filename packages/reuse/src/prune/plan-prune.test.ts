import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { TOMBSTONE_TYPE } from '../signing/store';
import { INPUTS_TYPE } from '../stored-inputs';
import { planPrune } from './plan-prune';

const DAY = 86_400_000;
const NOW = Date.UTC(2026, 5);
const hex = (name) => createHash('sha256').update(name).digest('hex');
const digest = (name) => `sha256:${hex(name)}`;
const fingerprint = (name) => `v1-${hex(name).slice(0, 32)}`;
const marker = (name) => `hr-${fingerprint(name)}`;
const daysAgo = (days) => new Date(NOW - days * DAY).toISOString();

/** Manifests by name. Unless it says otherwise, each is an old image that hashroll built. */
function contents(repository, described, journal = []) {
  const [manifests, tags, pushes] = [new Map(), new Map(), new Map()];
  for (const [name, one] of Object.entries(described)) {
    const { of = name, own = [marker(of)], tags: more = [], children = [], layers = [], labels } = one;
    for (const tag of [...own, ...more]) tags.set(tag, digest(name));
    if (one.push) pushes.set(digest(name), one.push);
    manifests.set(digest(name), {
      digest: digest(name),
      size: 1,
      blobs: layers.map((layer) => ({ digest: digest(`layer ${layer}`), size: layer })),
      children: children.map(digest),
      platforms: children.map(digest),
      referrers: [],
      subject: one.subject && digest(one.subject),
      artifactType: one.artifactType,
      labels: { ...(of && { fp: fingerprint(of) }), ...labels },
      created: 'created' in one ? one.created : daysAgo(100),
    });
  }
  return { repository: `r.test/${repository}`, manifests, tags, pushes, journal };
}

const observed = (name, more) => ({ name, targets: ['api', 'web'], ...more });

function plan(repositories, options = {}) {
  const names = new Map(
    Object.values(repositories)
      .flatMap(Object.keys)
      .concat('gone')
      .map((name) => [hex(name), name]),
  );
  const nameOf = (reference) =>
    reference.replace(/^r\.test\/(api@)?|sha256:/g, '').replace(/\w{64}/, (one) => names.get(one));
  const { removals, kept } = planPrune({
    contents: Object.entries(repositories).map(([name, described]) =>
      contents(name, described, options.journal),
    ),
    repositories: Object.keys(repositories).map((name) => ({
      name: `r.test/${name}`,
      services: ['api'],
      notChosen: [],
      unobserved: [],
      ...options.about?.[name],
    })),
    environments: [observed('staging'), observed('production')],
    ...{ label: 'fp', uses: [], fingerprints: [], keep: [], keepReleases: 1, commitDates: new Map() },
    ...{ olderThanMs: 30 * DAY, now: NOW, lateReason: () => undefined },
    ...options,
  });
  const each = (verdicts, value) =>
    Object.fromEntries(verdicts.map(({ result }) => [nameOf(result.reference), value(result)]));
  return {
    reasons: each([...removals, ...kept], ({ reason }) => reason),
    details: each(kept, ({ detail }) => detail),
    order: removals.map(({ result }) => nameOf(result.reference)),
    parts: each(removals, ({ parts }) => parts.map(nameOf)),
    bytes: each(removals, ({ bytes }) => bytes),
  };
}

const use = (role, name, environment = 'staging', days = undefined) => ({
  role,
  image: `elsewhere.test/api@${digest(name)}`,
  environment,
  service: 'api',
  at: days && NOW - days * DAY,
});
const candidate = (name) => [`${marker(name)}.build-0123456789ab`];
const approved = (name, environment = 'staging') => ({ tags: [`${marker(name)}-${environment}`] });
const part = (more) => ({ own: [], of: '', ...more });

test.each([
  ['unused', {}],
  ['unused', {}, { uses: [use('retired', 'a', 'staging', 40)] }],
  ...['running', 'way-back', 'pending', 'proposed', 'released'].map((role) => [
    role,
    {},
    { uses: [use(role, 'a')] },
  ]),
  ['running', { tags: ['1.2'] }, { uses: [{ ...use('running', 'a'), image: 'mirror.test:5000/api:1.2' }] }],
  ['running', { tags: ['latest'] }, { uses: [{ ...use('running', 'a'), image: 'mirror.test:5000/api' }] }],
  ['checkout', {}, { fingerprints: [fingerprint('a')] }],
  ['tag', { tags: ['v1.2'] }, { keep: ['x', 'v?.*'] }],
  ['unused', { tags: ['v102', 'dev1.2'] }, { keep: ['v1.2'] }],
  ['foreign', { of: '', own: [], tags: ['theirs'] }],
  ['foreign', { own: [], tags: ['inherited'] }],
  ['foreign', { own: [marker('b')] }],
  ['approved', approved('a', 'qa')],
  ['shared', {}, { about: { api: { services: ['api', 'web'], notChosen: ['web'] } } }],
  ['unobserved', {}, { about: { api: { unobserved: ['production'] } } }],
  ['unobserved', {}, { environments: [{ name: 'production', targets: [] }] }],
  ['unused', {}, { environments: [{ name: 'production', from: 'staging', targets: [] }] }],
  ['unused', approved('a'), { keepReleases: 0 }],
  ['protected', { push: { isImmutable: true } }],
  ['young', { created: daysAgo(29) }],
  ['young', { push: { at: NOW - DAY } }],
  ['young', {}, { uses: [use('named', 'a', 'staging', 1)] }],
  ['young', { tags: ['main-5db3e22'] }, { commitDates: new Map([['5db3e22', NOW - DAY]]) }],
  ...[undefined, 'soon', '1970-01-01T00:00:00Z', '1980-01-01T00:00:01Z', daysAgo(-9)].map((created) => [
    'undated',
    { created },
  ]),
  ['unused', { created: undefined }, { olderThanMs: 0 }],
  ['unused', { created: undefined, push: { at: NOW - 40 * DAY } }],
  [
    'unused',
    { created: undefined, labels: { 'org.opencontainers.image.revision': '5db3e22'.padEnd(40, '0') } },
    { commitDates: new Map([['5db3e22', NOW - 40 * DAY]]) },
  ],
  ['leftover', { own: candidate('a') }, { fingerprints: [fingerprint('a')] }],
  ['leftover', { own: candidate('b') }],
  ['running', { own: candidate('a') }, { uses: [use('running', 'a')] }],
  ['young', { own: candidate('a'), created: daysAgo(0.01) }, { olderThanMs: 0 }],
  ['undated', { own: candidate('a'), created: undefined }, { olderThanMs: 0 }],
])('%s: %j, %j', (reason, a, options) => {
  expect(plan({ api: { a } }, options).reasons).toEqual({ a: reason });
});

test('parents stay with a kept child, in any repository, and otherwise go after it', () => {
  const childOf = (name) => ({ labels: { 'hashroll.parents': digest(name) } });
  const repositories = { api: { child: childOf('base') }, base: { base: childOf('os'), os: {} } };
  expect(plan(repositories, { uses: [use('running', 'child')] }).reasons).toEqual({
    child: 'running',
    'base@base': 'needed',
    'base@os': 'needed',
  });
  expect(plan(repositories).order).toEqual(['child', 'base@base', 'base@os']);
});

test('an image stays while a foreign one has its label, which a search would otherwise find', () => {
  const derived = { of: 'a', own: [], ...approved('a') };
  expect(plan({ api: { a: {}, derived } }, { keepReleases: 0 }).reasons).toEqual({
    a: 'needed',
    derived: 'foreign',
  });
});

test('the rebuild that has the marker and the approval stays while the image that it replaced does', () => {
  const api = { a: { own: candidate('a') }, rebuilt: { of: 'a', ...approved('a') } };
  expect(plan({ api }, { keepReleases: 0, uses: [use('released', 'a')] }).reasons).toEqual({
    a: 'released',
    rebuilt: 'needed',
  });
  expect(plan({ api }).reasons).toEqual({ a: 'leftover', rebuilt: 'approved' });
});

test('an attestation whose image is gone keeps no copy of that image', () => {
  const tags = [`${marker('a')}.signed-${hex('a').slice(0, 12)}-staging`];
  expect(plan({ api: { a: {} }, live: { attestation: part({ subject: 'a', tags }) } }).order).toEqual(['a']);
});

test('a copy without a marker goes before its original, and stays if that does', () => {
  const repositories = { api: { a: { tags: ['v1'] } }, live: { a: { own: [], tags: ['live'] } } };
  expect(plan(repositories).order).toEqual(['live@a', 'a']);
  expect(plan(repositories, { keep: ['v1'] }).reasons).toEqual({ a: 'tag', 'live@a': 'tag' });
});

test('an image takes its platforms, signatures and inputs along, each index first, and no tombstone', () => {
  const tag = digest('a').replace(':', '-');
  const { reasons, parts } = plan({
    api: {
      a: { children: ['amd'] },
      amd: part({ of: 'a' }),
      attestation: part({ subject: 'a', tags: [`${marker('a')}.signed-${hex('a').slice(0, 12)}-staging`] }),
      list: part({ children: ['attestation'], tags: [tag] }),
      sig: part({ tags: [`sha256-${hex('amd')}.sig`] }),
      inputs: part({ artifactType: INPUTS_TYPE, tags: [`${marker('a')}.inputs`] }),
      tombstone: part({ tags: [`${marker('a')}.revoked-0123456789ab`] }),
      elsewhere: part({ tags: [`sha256-${hex('other')}.sig`] }),
    },
  });
  expect(reasons).toEqual({ a: 'unused' });
  expect(parts.a).toEqual(['list', 'attestation', 'amd', 'sig', 'inputs']);
});

test.each([
  ['an entry of an index', { children: ['tombstone'], own: candidate('a') }, []],
  ['a signature', {}, [`sha256-${hex('a')}.sig`]],
  ['an input manifest', {}, [`${marker('a')}.inputs`]],
  [
    'a part in a journal',
    {},
    [],
    [{ digest: digest('gone'), fingerprint: 'v1', parts: [digest('tombstone')] }],
  ],
])('a tombstone stays that someone passes off as %s', (_, a, tags, journal = []) => {
  const api = { a, tombstone: part({ artifactType: TOMBSTONE_TYPE, tags, created: daysAgo(100) }) };
  const { order, parts } = plan({ api }, { journal });
  expect([order, ...Object.values(parts)].flat()).not.toContain('tombstone');
});

test('a shared part stays with a kept image, or goes with the last that has it', () => {
  const api = {
    a: { own: candidate('a'), tags: ['a'], children: ['shared', 'own'], created: undefined },
    b: { of: 'a', own: [`${candidate('a')}c`], tags: ['b'], children: ['shared', 'newer'] },
    shared: part({ of: 'a' }),
    own: part({ of: 'a' }),
    newer: part({ of: 'a', created: daysAgo(50) }),
    inputs: part({ artifactType: INPUTS_TYPE, tags: [`${marker('a')}.inputs`] }),
  };
  expect(plan({ api }).parts).toEqual({ a: ['own'], b: ['newer', 'shared', 'inputs'] });
  expect(plan({ api }, { keep: ['b'] }).parts).toEqual({ a: ['own'] });
  expect(plan({ api }, { uses: [use('running', 'own')] }).parts).toEqual({ b: ['newer'] });
});

test('the latest inputs stay, and so does a platform with a tag of its own', () => {
  const api = {
    a: { children: ['amd'] },
    amd: part({ of: 'b', tags: ['amd64'] }),
    b: { of: 'b', children: ['amd'] },
    inputs: part({ artifactType: INPUTS_TYPE, tags: [`${marker('c')}.inputs`, 'hr-last.inputs'] }),
    c: {},
  };
  const { reasons, parts } = plan({ api });
  expect(reasons).toEqual({ a: 'foreign', amd: 'foreign', b: 'needed', c: 'unused' });
  expect(parts).toEqual({ c: [] });
});

test('a layer counts once, and not if it stays', () => {
  const api = { a: { layers: [1000, 100, 10], created: daysAgo(200) }, b: { layers: [1000, 100, 20] } };
  const theirs = part({ tags: ['theirs'], layers: [1000] });
  expect(plan({ api, web: { theirs } }).bytes).toEqual({ a: 11, b: 121 });
});

test('a journal leads to the parts of a deleted image, unless they are needed or named', () => {
  const journal = [
    { digest: digest('gone'), fingerprint: fingerprint('gone'), parts: ['amd', 'used', 'named'].map(digest) },
  ];
  const api = {
    amd: part(),
    used: part({ of: 'b' }),
    named: part({ tags: ['theirs'] }),
    b: { children: ['used'], tags: ['b'] },
  };
  expect(plan({ api }, { journal, keep: ['b'] })).toMatchObject({
    reasons: { gone: 'remains' },
    parts: { gone: ['amd'] },
  });
});

const CHAIN = { environments: [observed('staging'), observed('production', { from: 'staging' })] };
const FOUR = Object.fromEntries(
  [...'abcd'].map((name, index) => [name, { ...approved(name), created: daysAgo(200 - index) }]),
);
const inOrder = (names) => [...names].map((name, index) => use('approved', name, 'staging', 90 - index));

test.each([
  ['production has had none', [], 'on-its-way on-its-way on-its-way approved'],
  ['production has had b', [use('retired', 'b', 'production')], 'unused unused on-its-way approved'],
  [
    'c is only a canary',
    [use('retired', 'a', 'production'), use('running', 'c', 'production')],
    'unused on-its-way running approved',
  ],
  [
    'the history has another order',
    [...inOrder('dcba'), use('retired', 'c', 'production')],
    'approved on-its-way unused unused',
  ],
  [
    'staging went back to a',
    [...inOrder('abcda'), use('retired', 'a', 'production')],
    'approved on-its-way on-its-way on-its-way',
  ],
])('approvals in staging when %s', (_, uses, expected) => {
  const { reasons } = plan({ api: FOUR }, { ...CHAIN, uses });
  expect([...'abcd'].map((name) => reasons[name]).join(' ')).toBe(expected);
});

test.each([
  ['has no targets', [{ name: 'staging', targets: [] }]],
  ['has a target only for another service', [{ name: 'staging', targets: ['web'] }]],
  ['is in no config', []],
])('the last two approvals stay, with none to keep, if their environment %s', (_, environments) => {
  expect(plan({ api: FOUR }, { environments, keepReleases: 0 }).order).toEqual(['a', 'b']);
});

test("without targets, one service's approval says nothing of what another runs", () => {
  const options = { environments: [{ name: 'staging', targets: [] }], about: { web: { services: ['web'] } } };
  expect(plan({ api: { a: {}, b: approved('b') }, web: { c: {} } }, options).reasons).toEqual({
    a: 'unused',
    b: 'approved',
    'web@c': 'unobserved',
  });
});

test('a withdrawn approval takes the place of none that stands', () => {
  const withdrawn = part({ artifactType: 'revocation', ...approved('b'), push: { at: NOW } });
  expect(plan({ api: { a: approved('a'), b: {}, withdrawn } }).reasons).toEqual({
    a: 'approved',
    b: 'unused',
  });
});

test("in a shared repository, one service's approvals don't push out another's", () => {
  const uses = [{ ...use('approved', 'a', 'staging', 99), service: 'web' }, ...inOrder('bc')];
  const { reasons } = plan({ api: FOUR }, { uses, about: { api: { services: ['api', 'web'] } } });
  expect(reasons).toEqual({ a: 'approved', b: 'unused', c: 'approved', d: 'approved' });
});

test('each copy of a digest is explained by the environment that pulls it from there', () => {
  const uses = [
    { ...use('running', 'a'), image: `r.test/api@${digest('a')}` },
    { ...use('running', 'a', 'production'), image: `r.test/live@${digest('a')}` },
  ];
  expect(plan({ api: { a: {} }, live: { a: {} } }, { uses }).details).toEqual({
    a: 'api runs it in staging',
    'live@a': 'api runs it in production',
  });
});

test('an image that is gone from one repository keeps no inputs in another', () => {
  const journal = [{ digest: digest('gone'), fingerprint: fingerprint('gone'), parts: [] }];
  const live = { inputs: part({ artifactType: INPUTS_TYPE, tags: [`${marker('gone')}.inputs`] }) };
  // As while deleting, when all that the first plan left out counts as kept.
  const lateReason = ({ repository }) => (repository === 'r.test/api' ? { reason: 'changed' } : undefined);
  expect(plan({ api: {}, live }, { journal, lateReason }).parts).toEqual({ 'live@gone': ['live@inputs'] });
});
