import { HashrollError } from '@hashroll/errors';
import { expect, test } from 'vitest';
import { forecast } from './forecast';

const plain = (markdown) => markdown.replace(/<\/?code>/g, '').split('\n');

test('says what will be rebuilt, because of which files, and what will roll', () => {
  const services = [
    { name: 'auth', outcome: 'unchanged', reference: 'r' },
    { name: 'web', outcome: 'deployed', reference: 'r', wave: 2 },
    {
      name: 'api',
      outcome: 'deployed',
      wave: 1,
      changes: ['added db/2.sql'],
      strategy: { kind: 'canary', steps: [{ share: 0.05 }, { share: 0.5 }] },
      steps: [
        { name: 'migrate', stage: 'preDeploy', outcome: 'pending' },
        { name: 'seed', stage: 'preDeploy', outcome: 'skipped' },
      ],
    },
  ];
  const misses = new Map([
    ['base', ['modified a|b']],
    ['api', ["removed another branch's file"]],
  ]);
  expect(plain(forecast(services, { misses, environment: 'staging' }))).toEqual([
    '**2 of 4 images will be rebuilt. To roll in staging: api, then web.**',
    '',
    '| Service | Image | Because of | Rollout |',
    '| --- | --- | --- | --- |',
    '| base | **rebuilt** | modified a&#124;b<br>since the last image |  |',
    '| auth | reused |  | unchanged |',
    '| web | reused |  | rolling update |',
    '| api | **rebuilt** | added db/2.sql<br>since the running image | run migrate, then canary at 5%, 50% |',
  ]);
});

test('an owner rolls the services together', () => {
  const via = { owner: 'Helm release shop' };
  const services = ['api', 'web'].map((name, index) => ({ name, outcome: 'deployed', wave: index + 1, via }));
  expect(plain(forecast(services, { misses: new Map(), environment: 'staging' }))[0]).toContain(
    'To roll in staging: api + web.',
  );
});

test('a refusal promises neither a build nor a rollout', () => {
  const refused = (name, code) => ({ name, outcome: 'refused', error: new HashrollError(code, 'no') });
  const services = [refused('api', 'REFUSED_NOT_APPROVED'), refused('web', 'REFUSED_AFTER_FAILURE')];
  expect(plain(forecast(services, { misses: new Map(), environment: 'production' })).join('\n')).toMatch(
    /0 of 2 images .* production will not start.*api \| none \| :x:.*web \| reused \| not started/s,
  );
});

test('an outage of the registry does not read as nothing to rebuild', () => {
  const services = [{ name: 'api', error: new HashrollError('REGISTRY_UNREACHABLE', 'no') }];
  const [headline, , , , row] = plain(forecast(services, { misses: new Map() }));
  expect(headline).toBe('**After an error, it is unknown whether 1 of 1 image will be rebuilt.**');
  expect(row).toBe('| api | unknown |');
});
