import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashroll } from '@hashroll/testkit/cli';
import { pushImage } from '@hashroll/testkit/image';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { expect, onTestFinished, test } from 'vitest';

const LIST_MODULES = `process.on('exit', () =>
  require('node:fs').writeFileSync(__dirname + '/loaded', JSON.stringify(Object.keys(require.cache))));`;

test.each(['docker', 'kaniko'])(
  'a hit under %s loads no code for programs, proxies or rollouts',
  async (builder) => {
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const config = { builder, services: { app: { image: `${registry.host}/app` } } };
    const cwd = scratch({ Dockerfile: 'FROM scratch\n', 'hashroll.yaml': JSON.stringify(config) });
    const { fingerprint } = (await hashroll(['hash', '--json'], { cwd })).json.services[0];
    await pushImage(registry, `app:hr-${fingerprint}`, { labels: { 'hashroll.fingerprint': fingerprint } });

    const spy = scratch({ 'list.cjs': LIST_MODULES });
    const env = { NODE_OPTIONS: `--require=${join(spy, 'list.cjs')}` };
    const { json } = await hashroll(['build', '--tag=v1', '--json'], { cwd, env });
    expect(json.services).toMatchObject([{ outcome: 'reused' }]);

    const files = JSON.parse(readFileSync(join(spy, 'loaded'), 'utf8'));
    const code = files.map((file) => readFileSync(file, 'utf8')).join('\n');
    // Texts that stand in reuse, execa, undici and the rollout of deploy.
    const texts = ['TAG_MOVED', 'Command timed out after', 'UND_ERR_CONNECT', 'it is only being watched'];
    expect(texts.filter((text) => code.includes(text))).toEqual(['TAG_MOVED']);
  },
);
