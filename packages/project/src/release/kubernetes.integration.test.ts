import { hashroll, loadedCode } from '@hashroll/testkit/cli';
import { serve } from '@hashroll/testkit/http-server';
import { scratch } from '@hashroll/testkit/scratch';
import { expect, test } from 'vitest';

// There is no kubeconfig here, so a target that is well-formed gets as far as looking for one.
function run(target, args = ['status', '--env', 'staging'], env = {}) {
  const cwd = scratch({
    Dockerfile: 'FROM scratch\n',
    'hashroll.yaml': `
services:
  api: { image: example.com/api }
environments:
  staging:
    targets:
      api:
        kubernetes: { ${target} }
`,
  });
  return hashroll([...args, '--json'], { cwd, env });
}

test.concurrent.each([
  ['deployment: api, container: [api, migrate], maxSurge: "1", maxUnavailable: 25%', /no Kubernetes context/],
  ['namespace: shop', /exactly one of deployment, statefulSet, daemonSet/],
  ['deployment: deployment/api', /deployment must be a name/],
  ['deployment: api, maxSurge: 0.5', /maxSurge must be a whole number or a percentage/],
  ['statefulSet: db, maxSurge: 1', /a StatefulSet has no maxSurge/],
  ['daemonSet: agent, kubeconfig: ops/none', /can't read the kubeconfig: .*hashroll-\w+\/ops\/none/],
])('%s', async (target, message) => {
  const { exitCode, json } = await run(target);
  expect({ exitCode, message: json.error.message }).toEqual({
    exitCode: 2,
    message: expect.stringMatching(message),
  });
});

test('the client library is loaded only for a command that uses the target', async (context) => {
  const api = await serve((_, response) => response.writeHead(403).end());
  context.onTestFinished(() => api.stop());
  const kubeconfig = {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster: { server: api.url } }],
    users: [{ name: 'test', user: { token: 'test' } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  };
  const KUBECONFIG = `${scratch({ config: JSON.stringify(kubeconfig) })}/config`;
  const loadsClient = async (args) =>
    (await loadedCode((env) => run('deployment: api', args, { ...env, KUBECONFIG }))).includes(
      'applyToHTTPSOptions',
    );
  expect(await loadsClient(['hash'])).toBe(false);
  expect(await loadsClient(['status', '--env', 'staging'])).toBe(true);
});
