import { rmSync, writeFileSync } from 'node:fs';
import { rollback } from '@hashroll/deploy';
import { lacksNginx } from '@hashroll/testkit/nginx';
import { IMAGES, rigFor } from '@hashroll/testkit/nginx-rig';
import { describe, test } from 'vitest';

const fail = () => Promise.reject(new Error('told to fail'));
const judge = async () => ({ passed: false, detail: 'told to' });
const failingGate = { name: 'test', intervalMs: 3_600_000, start: () => ({ judge }) };

describe.skipIf(lacksNginx).concurrent('a rollback that meets trouble', () => {
  test('returns the others when one instance starts nothing, and can be finished later', async (context) => {
    const rig = await rigFor(context);
    const [stopLoad, { file }] = [rig.load(), rig];
    rig.on('start app-2', fail);
    rig.on('start app-2', fail);
    context.expect(await rig.deploy(IMAGES.good)).toMatchObject({
      outcome: 'failed',
      state: `app-1, app-3: serving ${IMAGES.initial}; app-2: marked down, stopped`,
    });
    context
      .expect(await rig.deploy(IMAGES.other))
      .toMatchObject({ outcome: 'deployed', previous: IMAGES.initial });
    context
      .expect([(await stopLoad()).lost, rig.running(), rig.file])
      .toEqual([[], ['other', 'other', 'other'], file]);
  });

  test("returns the others when one instance can't be inspected", async (context) => {
    const rig = await rigFor(context);
    const stopForGood = (stop) => stop().then(() => rmSync(rig.app('app-2').imageFile));
    rig.on('stop app-2', stopForGood);
    rig.on('stop app-2', stopForGood);
    context.expect(await rig.deploy(IMAGES.good)).toMatchObject({
      outcome: 'failed',
      state: `app-1, app-3: serving ${IMAGES.initial}; app-2: marked down, state unknown`,
    });
  });

  test('risks no instance that minAvailable needs, once another has not come back', async (context) => {
    const rig = await rigFor(context);
    rig.on('start app-1', (start) => start());
    for (const name of ['app-2', 'app-2', 'app-1']) rig.on(`start ${name}`, fail);
    context.expect(await rig.deploy(IMAGES.good, { minAvailable: 2 })).toMatchObject({
      outcome: 'failed',
      state: `app-1: serving ${IMAGES.good}; app-2: marked down, stopped; app-3: serving ${IMAGES.initial}`,
    });
  });

  test('returns an instance that it had to skip, once the operator has unmarked it', async (context) => {
    const rig = await rigFor(context);
    const [{ address }, { file }] = [rig.app('app-1'), rig];
    await rig.deploy(IMAGES.good);
    writeFileSync(rig.nginx.upstreamFile, file.replace(address, `${address} down`));
    await rollback({ target: rig.target() });
    context.expect(rig.running()).toEqual(['good', 'initial', 'initial']);
    writeFileSync(rig.nginx.upstreamFile, file);
    context.expect(await rollback({ target: rig.target() })).toMatchObject({ outcome: 'rolled-back' });
    context.expect(rig.running()).toEqual(['initial', 'initial', 'initial']);
  });

  test('leaves its way back to the deploy that takes it over', async (context) => {
    const rig = await rigFor(context, { size: 2 });
    await rig.deploy(IMAGES.good);
    await rig.deploy(IMAGES.other, {}, { gates: [failingGate] });
    const killed = await rig.target().reopen({ signal: new AbortController().signal, onEvent: () => {} });
    await killed.close();
    context
      .expect(await rig.deploy(IMAGES.other, {}, { gates: [failingGate] }))
      .toMatchObject({ outcome: 'rolled-back', previous: IMAGES.initial });
    context.expect(rig.running()).toEqual(['initial', 'initial']);
  });

  test('has failed if no instance is ready afterwards, even if none was before', async (context) => {
    const rig = await rigFor(context, { size: 2 });
    for (const app of rig.apps) await app.stop().then(() => app.start(IMAGES.neverReady, 'neverReady'));
    rig.on('start app-1', () => rig.app('app-1').start(IMAGES.good, 'neverReady'));
    const settings = { allowDowntime: true, readiness: { path: '/ready', timeoutMs: 500 } };
    context.expect(await rig.deploy(IMAGES.good, settings)).toMatchObject({
      outcome: 'failed',
      state: `app-1, app-2: failing on ${IMAGES.neverReady}`,
    });
  });

  test('stops when the old image no longer starts, rather than take down the rest', async (context) => {
    const rig = await rigFor(context);
    rig.on('start app-1', (start) => start());
    rig.on('start app-1', fail);
    const commands = { logs: ['echo', 'no database'] };
    const subject = 'app-1 on the old version, last log lines, after the failed rollback';
    context
      .expect(await rig.deploy(IMAGES.good, { commands, version: { path: '/version', expect: 'v9' } }))
      .toMatchObject({
        outcome: 'failed',
        evidence: context.expect.arrayContaining([{ subject, lines: ['no database'] }]),
        state: `app-1: marked down, stopped; app-2, app-3: serving ${IMAGES.good}`,
      });
  });
});
