import { lacksOwnCluster } from '@hashroll/testkit/kubernetes/cluster';
import { useCluster } from '@hashroll/testkit/kubernetes/suite';
import { openMixedShop, REPLICAS } from '@hashroll/testkit/mixed-shop';
import { lacksNginx } from '@hashroll/testkit/nginx';
import { describe, test, vi } from 'vitest';

// The migration notes its starts in a folder of this machine, which only our own cluster can mount.
const lacksPlatforms = lacksOwnCluster || lacksNginx;
const { cluster } = useCluster(lacksPlatforms);
// The nginx instances live in this process, and with more shops on a busy machine they miss their readiness checks.
vi.setConfig({ maxConcurrency: 5 });

const NAMES = ['auth', 'api', 'web'];
const FULL_CAPACITY = { fewestHealthyTasks: REPLICAS };
const outcomesOf = ({ json }) =>
  Object.fromEntries(json.services.map(({ name, outcome }) => [name, outcome]));
const all = (outcome, names = NAMES) => Object.fromEntries(names.map((name) => [name, outcome]));
/** The services, in the order in which they first logged this. */
const orderOf = ({ log }, text) => [...new Set(log.match(new RegExp(`^\\w+(?=: ${text})`, 'gm')))];

/** Each is killed once the moments in `at` have come, in that order. A `sample` is one that CI runs. */
const KILL_POINTS = [
  { when: 'the release is in the history', at: [/^PUT .*hr-history.*\.1\.staging/] },
  { when: 'ECS has the new revision', at: [/^ECS RegisterTaskDefinition/] },
  { when: 'ECS has begun to roll', at: [/^ECS UpdateService/] },
  { when: 'auth has rolled', at: [/^auth: verifying/] },
  { when: 'the migration is noted as started', at: [/^PUT .*hr-history.*\.2\.staging/] },
  { when: 'the Job is being made', at: [/^api: running migrate/] },
  { when: 'the migration runs, and goes on for long', at: [/\| migrating/], isSlow: true, sample: true },
  { when: 'the migration runs, and ends unseen', at: [/\| migrating/] },
  { when: 'the migration is noted as passed', at: [/^PUT .*hr-history.*\.3\.staging/] },
  { when: 'the Job is removed', at: [/^api: migrate passed/] },
  { when: 'api begins to roll', at: [/^api: rolling out/] },
  { when: "api's first pod is judged", at: [/^api: judging the first batch/] },
  { when: 'api has rolled', at: [/^api: verifying/] },
  { when: 'a second container of api begins to roll', at: [/^worker: rolling out/], worker: 'own-image' },
  { when: 'that container is judged', at: [/^worker: judging the first batch/], worker: 'same-image' },
  { when: "web's first instance drains", at: [/^web: draining app-1/] },
  { when: "web's first instance is stopped", at: [/^did stop app-1/] },
  { when: "web's first instance is judged", at: [/^web: judging the first batch/] },
  { when: "web's last instance is started", at: [/^did start app-2/], sample: true },
  { when: 'web has rolled', at: [/^web: verifying/] },
  { when: 'auth is recorded as done', at: [/^web: verifying/, /^ECS TagResource/] },
  { when: 'an image is approved', at: [/^PUT .*hr-v1-\w+-staging/], sample: true },
  { when: 'the end is in the history', at: [/^PUT .*hr-history.*\.end\.staging/] },
  { when: 'web is being undone', at: [/^web: rolling back/, /^did stop/], broken: 'web' },
  { when: 'api is being undone', at: [/^api: rolling back/], broken: 'web' },
  { when: 'auth is being undone', at: [/^auth: rolling back/, /^ECS UpdateService/], broken: 'web' },
];

function killOnceSeen(patterns) {
  const left = [...patterns];
  return (moment, kill) => {
    if (left[0]?.test(moment)) left.shift();
    if (left.length === 0) kill();
  };
}

describe
  .skipIf(lacksPlatforms)
  .concurrent('an atomic release on ECS, Kubernetes and nginx', { timeout: 900_000 }, () => {
    test('rolls in order, and returns to three releases ago with no sources', async (context) => {
      const { expect } = context;
      const shop = await openMixedShop(context, cluster());
      const releases = [];
      for (const version of [1, 2, 3, 4]) {
        const run = await shop.run('deploy', 0, { version });
        releases.push(run.json.release);
        expect(outcomesOf(run)).toEqual(all('deployed'));
        expect(run.log).toMatch(
          /auth: verifying.*\| migrating.*api: rolling out.*api: verifying.*web: rolling out/s,
        );
        expect([await shop.running(), await shop.approved(version)]).toEqual([shop.allAt(version), NAMES]);
      }

      const returned = await shop.run(`rollback --to ${releases[0]}`, 0);
      expect(outcomesOf(returned)).toEqual(all('rolled-back'));
      expect(orderOf(returned, 'rolling back')).toEqual(['web', 'api', 'auth']);
      expect([await shop.running(), shop.migrations()]).toEqual([shop.allAt(1), [1, 2, 3, 4]]);
      expect(await shop.traffic()).toEqual({ ...FULL_CAPACITY, api: [0, 1, 2, 3, 4], web: [0, 1, 2, 3, 4] });
    });

    test('is undone whole when the last service fails, and exits 5 when the migration does', async (context) => {
      const { expect } = context;
      const shop = await openMixedShop(context, cluster());
      await shop.run('deploy', 0, { version: 1 });

      const failed = await shop.run('deploy', 4, { version: 2, broken: 'web' });
      expect(outcomesOf(failed)).toEqual(all('rolled-back'));
      expect(orderOf(failed, 'rolling back')).toEqual(['web', 'api', 'auth']);
      expect([await shop.running(), await shop.approved(2)]).toEqual([shop.allAt(1), []]);

      shop.setMigration('fails');
      const stuck = await shop.run('deploy', 5, { version: 3 });
      expect(outcomesOf(stuck)).toMatchObject({ auth: 'rolled-back', api: 'failed' });
      expect(orderOf(stuck, 'rolling out')).toEqual(['auth']);
      expect([await shop.running(), await shop.approved(3)]).toEqual([shop.allAt(1), []]);

      // The release that the person means is the failed one, and the good one before it must stay.
      await shop.run('rollback', 0);
      expect([await shop.running(), shop.migrations()]).toEqual([shop.allAt(1), [1, 2, 3]]);
      const { api, web, ...rest } = await shop.traffic();
      expect([rest, api, web.includes(3)]).toEqual([FULL_CAPACITY, [0, 1, 2], false]);
    });

    test('runs steps as an ECS task and on an nginx machine, and heeds their exit codes', async (context) => {
      const { expect } = context;
      const targets = {
        auth: { preDeploy: [{ name: 'keys', run: ['./rotate-keys'] }] },
        web: { preDeploy: [{ name: 'warm', run: ['sh', '-c', 'echo warming; [ "$BROKEN" != warm ]'] }] },
      };
      const shop = await openMixedShop(context, cluster(), { targets });
      const keys = shop.ecs.script({ lines: ['rotated'] }, 'rotate-keys');
      const { log } = await shop.run('deploy', 0, { version: 1 });
      expect(log).toMatch(/auth keys \| rotated.*auth: rolling out.*web warm \| warming.*web: rolling out/s);

      const failed = await shop.run('deploy auth web', 5, { version: 2, broken: 'warm' });
      expect(outcomesOf(failed)).toEqual({ auth: 'rolled-back', web: 'failed' });
      keys.exitCode = 1;
      expect(outcomesOf(await shop.run('deploy', 5, { version: 3 })).auth).toBe('failed');

      expect(keys.starts.map(({ image }) => image)).toEqual([1, 2, 3].map((one) => shop.image('auth', one)));
      expect(shop.nginx.taskRuns).toEqual([1, 2].map((one) => shop.image('web', one)));
      expect([await shop.running(), shop.migrations()]).toEqual([shop.allAt(1), [1]]);
      expect(await shop.traffic()).toEqual({ ...FULL_CAPACITY, api: [0, 1], web: [0, 1] });
    });

    test.for(['own-image', 'same-image'])(
      'rolls two containers of one workload in turn, and rollback undoes both, once: %s',
      async (worker, context) => {
        const { expect } = context;
        const shop = await openMixedShop(context, cluster(), { worker });
        await shop.run('deploy', 0, { version: 1 });
        expect(await shop.approved(1)).toEqual(['auth', 'api', 'worker', 'web']);
        await shop.run('deploy api worker', 0, { version: 2 });
        // The workload's record is of worker's rollout, which this must not undo.
        await shop.run('rollback api', 3);
        expect(await shop.running()).toEqual({ ...shop.allAt(1), api: [2, 2], worker: [2, 2] });
        for (const outcome of ['rolled-back', 'unchanged']) {
          expect(outcomesOf(await shop.run('rollback', 0))).toMatchObject(all(outcome, ['api', 'worker']));
          expect(await shop.running()).toEqual(shop.allAt(1));
        }
        expect(await shop.traffic()).toEqual({ ...FULL_CAPACITY, api: [0, 1, 2], web: [0, 1] });
      },
    );

    test('undoes two containers of one workload when the second fails, or a later service', async (context) => {
      const { expect } = context;
      const shop = await openMixedShop(context, cluster(), { worker: 'own-image' });
      for (const [version, broken] of [
        [1, 'worker'],
        [2, 'web'],
      ]) {
        const failed = await shop.run('deploy', 4, { version, broken });
        expect(outcomesOf(failed)).toMatchObject(all('rolled-back', ['auth', 'api', 'worker', broken]));
        expect([await shop.running(), await shop.approved(version)]).toEqual([shop.allAt(0), []]);
      }
      expect(await shop.traffic()).toMatchObject({ ...FULL_CAPACITY, api: [0, 1, 2] });
    });

    for (const { when, at, isSlow, broken, worker, sample } of KILL_POINTS) {
      if (!sample && !process.env.HASHROLL_EVERY_KILL) continue;
      test(`killed when ${when}, it is ended by deploy, or undone by rollback`, async (context) => {
        const { expect } = context;
        const shop = await openMixedShop(context, cluster(), { worker });
        const names = Object.keys(shop.allAt(0));
        const kill = (version) => {
          if (isSlow) shop.setMigration('waits');
          return shop.run('deploy', 'SIGKILL', { version, broken, onMoment: killOnceSeen(at) });
        };
        const standing = broken ? 0 : 1;

        await kill(1);
        const onMoment = (moment) => moment.includes('attaching to migrate') && shop.setMigration('passes');
        const again = await shop.run('deploy', broken ? 4 : 0, { version: 1, broken, onMoment });
        expect([await shop.running(), await shop.approved(1), shop.migrations()], again.log).toEqual([
          shop.allAt(standing),
          broken ? [] : names,
          [1],
        ]);
        // The way back is still what ran before the killed release.
        const [latest] = (await shop.run('history', 0)).json.releases;
        expect(latest, again.log).toMatchObject({
          outcome: broken ? 'rolled-back' : 'deployed',
          services: names.map((name) => ({ name, previous: shop.image(name, 0) })),
        });

        await kill(2);
        for (const _ of [1, 2]) {
          const { log } = await shop.run('rollback', 0);
          expect(await shop.running(), log).toEqual(shop.allAt(standing));
        }
        shop.setMigration('passes');
        expect(await shop.traffic()).toMatchObject({ ...FULL_CAPACITY, api: expect.arrayContaining([0, 1]) });
        expect([[1], [1, 2]]).toContainEqual(shop.migrations());
      });
    }
  });
