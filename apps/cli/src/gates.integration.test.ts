import { hashroll } from '@hashroll/testkit/cli';
import { freePort } from '@hashroll/testkit/daemon';
import { sendJson, serve } from '@hashroll/testkit/http-server';
import { pushImage } from '@hashroll/testkit/image';
import { lacks } from '@hashroll/testkit/machine';
import { lacksNginx } from '@hashroll/testkit/nginx';
import { IMAGES, rigFor } from '@hashroll/testkit/nginx-rig';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { beforeAll, describe, test } from 'vitest';

describe.skipIf(lacksNginx || lacks('docker-registry')).concurrent('gates in the bundled CLI', () => {
  let registry;
  let good;
  beforeAll(async () => {
    registry = await startRegistry();
    good = `${registry.host}/app@${await pushImage(registry, 'app:good')}`;
    return registry.stop;
  });
  const fleet = (context) => rigFor(context, { images: { ...IMAGES, good }, size: 2 });

  function deploy(rig, gates, env) {
    const config = {
      services: { app: { image: `${registry.host}/app` } },
      environments: { edge: { targets: { app: { nginx: rig.options(), gates } } } },
    };
    const cwd = scratch({ 'hashroll.yaml': JSON.stringify(config) });
    return hashroll(['deploy', '--env', 'edge', '--image', good, '--json'], { cwd, env });
  }

  test('a wrong port and a missing program are refused before any change', async (context) => {
    const rig = await fleet(context);
    const gates = [{ http: `http://127.0.0.1:${await freePort()}` }, { command: ['./ops/smoke'] }];
    const { exitCode, json } = await deploy(rig, gates);
    const errors = json.services[0].notices.filter(({ severity }) => severity === 'error');
    context
      .expect([exitCode, rig.calls, errors.map(({ code }) => code)])
      .toEqual([3, [], ['GATE_UNREACHABLE', 'GATE_INVALID']]);
  });

  test('a route that only the new version has is a warning, and both gates use the proxy', async (context) => {
    const rig = await fleet(context);
    const proxy = await serve(({ url }, response) => {
      if (url.startsWith('http://prometheus.test/'))
        return sendJson(response, 200, { data: { resultType: 'scalar', result: [0, '0'] } });
      response.writeHead(rig.running().includes('good') ? 200 : 404).end();
    });
    context.onTestFinished(proxy.stop);
    const gates = [
      { http: { url: 'http://shop.test/new', requests: 3 } },
      { prometheus: { url: 'http://prometheus.test', query: '0', max: 1 } },
    ];
    const { exitCode, stderr } = await deploy(rig, gates, { HTTP_PROXY: proxy.url });
    context.expect([exitCode, rig.running()], stderr).toEqual([0, ['good', 'good']]);
    context.expect(stderr).toContain('warning: app: the gate http://shop.test/new would fail now: HTTP 404');
    context.expect(stderr).toContain('[NGINX_CLIENT_KEEPALIVE]\n  Set keepalive_min_timeout');
  });
});
