import { join } from 'node:path';
import { startEcs } from '@hashroll/testkit/ecs';
import { NEW, OLD, rig } from '@hashroll/testkit/ecs-rig';
import { scratch } from '@hashroll/testkit/scratch';
import { beforeEach, expect, test, vi } from 'vitest';
import { clientConfigOf } from './client-config';

// Whatever the adapter fails to take from `env` leads to another simulator, and never to AWS.
beforeEach(async () => {
  const other = await startEcs({ image: OLD });
  const absent = join(scratch(), 'absent');
  const files = { AWS_CONFIG_FILE: absent, AWS_SHARED_CREDENTIALS_FILE: absent };
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries({ ...other.env, ...files })) vi.stubEnv(name, value);
  vi.stubEnv('AWS_REGION', undefined);
  return () => {
    vi.unstubAllEnvs();
    return other.stop();
  };
});

/** Fails a deploy, so that CloudWatch Logs is asked too. Gives the access keys that signed the requests. */
async function keysUsed(variables) {
  const env = { AWS_REGION: 'eu-west-1', ...variables };
  const it = await rig({ desiredCount: 1, images: { [NEW]: 'crashes' } }, { clientConfig: undefined, env });
  env.AWS_ENDPOINT_URL = it.ecs.clientConfig.endpoint;
  const keys = new Set();
  it.ecs.intercept = (_action, _input, key) => void keys.add(key);
  expect((await it.deploy()).outcome).toBe('rolled-back');
  expect(it.sent('GetLogEvents')).not.toEqual([]);
  return [...keys];
}

const KEY = { AWS_ACCESS_KEY_ID: 'from-env', AWS_SECRET_ACCESS_KEY: 'secret' };

test('the region, the endpoint and an access key come from env', async () => {
  expect(await keysUsed(KEY)).toEqual(['from-env']);
});

test.each([
  ['AWS_SHARED_CREDENTIALS_FILE', '[ci]'],
  ['AWS_CONFIG_FILE', '[profile ci]'],
])('a profile in the %s of env comes before its access key', async (variable, heading) => {
  const file = `${heading}\naws_access_key_id = from-profile\naws_secret_access_key = secret\n`;
  const env = { ...KEY, AWS_PROFILE: 'ci', [variable]: join(scratch({ file }), 'file') };
  expect(await keysUsed(env)).toEqual(['from-profile']);
});

const ENV = {
  AWS_REGION: 'of-env',
  AWS_ENDPOINT_URL: 'http://all.test',
  AWS_ENDPOINT_URL_ECS: 'http://ecs.test',
};

test.each([
  [{}, 'ECS', { region: 'of-env', endpoint: 'http://ecs.test' }],
  [{}, 'CLOUDWATCH_LOGS', { endpoint: 'http://all.test' }],
  [{ cluster: 'arn:aws:ecs:of-arn:1:cluster/shop' }, 'ECS', { region: 'of-arn' }],
  [
    { clientConfig: { region: 'own', endpoint: 'http://own.test' } },
    'ECS',
    { region: 'own', endpoint: 'http://own.test' },
  ],
  [{ env: { ...ENV, AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: 'true' } }, 'ECS', { endpoint: undefined }],
  [{ env: { AWS_REGION: '', AWS_PROFILE: '' } }, 'ECS', { region: undefined, profile: undefined }],
  [{ env: { ...KEY, AWS_SESSION_TOKEN: 'token' } }, 'ECS', { credentials: { sessionToken: 'token' } }],
])('with %j, the client of %s has %j', (options, service, expected) => {
  expect(clientConfigOf({ cluster: 'shop', env: ENV, ...options }, service)).toMatchObject(expected);
});
