import { hashroll, loadedCode } from '@hashroll/testkit/cli';
import { pushImage } from '@hashroll/testkit/image';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { expect, onTestFinished, test } from 'vitest';

test.each(['docker', 'kaniko'])(
  'a hit under %s loads no code for programs, proxies or rollouts',
  async (builder) => {
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const config = { builder, services: { app: { image: `${registry.host}/app` } } };
    const cwd = scratch({ Dockerfile: 'FROM scratch\n', 'hashroll.yaml': JSON.stringify(config) });
    const { fingerprint } = (await hashroll(['hash', '--json'], { cwd })).json.services[0];
    await pushImage(registry, `app:hr-${fingerprint}`, { labels: { 'hashroll.fingerprint': fingerprint } });

    const code = await loadedCode(async (env) => {
      const { json } = await hashroll(['build', '--tag=v1', '--json'], { cwd, env });
      expect(json.services).toMatchObject([{ outcome: 'reused' }]);
    });
    // Texts that stand in reuse, execa, undici and the rollout of deploy.
    const texts = ['TAG_MOVED', 'Command timed out after', 'UND_ERR_CONNECT', 'it is only being watched'];
    expect(texts.filter((text) => code.includes(text))).toEqual(['TAG_MOVED']);
  },
);
