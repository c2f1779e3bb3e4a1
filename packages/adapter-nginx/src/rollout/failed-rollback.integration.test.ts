import { rollback } from '@hashroll/deploy';
import { lacksNginx } from '@hashroll/testkit/nginx';
import { IMAGES, rigFor } from '@hashroll/testkit/nginx-rig';
import { test } from 'vitest';

const failing = {
  name: 'check',
  intervalMs: 60_000,
  start: () => ({ judge: async () => ({ passed: false, detail: 'told to' }) }),
};

test.skipIf(lacksNginx)('an old version that no longer starts is never said to serve', async (context) => {
  const rig = await rigFor(context, { size: 3 });
  await rig.deploy(IMAGES.good);
  for (const app of rig.apps) {
    const start = app.start.bind(app);
    app.start = (image) => (image === IMAGES.initial ? Promise.reject(new Error('no')) : start(image));
  }
  context.expect(await rollback({ target: rig.target() })).toMatchObject({ outcome: 'failed' });
  const { instances } = await rig.target().status({ signal: context.signal, onEvent() {} });
  context.expect(instances.map(({ state }) => state)).toEqual(['stopped', 'serving', 'serving']);

  const result = await rig.deploy(IMAGES.other, {}, { gates: [failing], canaryMs: 0 });
  context.expect(result).toMatchObject({ outcome: 'failed', error: { code: 'ROLLBACK_FAILED' } });
  context.expect(result.state).not.toContain('serving again');
  context.expect(await rig.serving()).toEqual([IMAGES.good, IMAGES.good]);
});
