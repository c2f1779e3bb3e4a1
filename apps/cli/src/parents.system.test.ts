import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildahEnvironment } from '@hashroll/testkit/buildah';
import { hashroll } from '@hashroll/testkit/cli';
import { unpackImage } from '@hashroll/testkit/image-files';
import { readKanikoImage, standInExecutor } from '@hashroll/testkit/kaniko';
import { lacks } from '@hashroll/testkit/machine';
import { parentShop } from '@hashroll/testkit/parent-shop';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

describe.skipIf(lacks('docker-registry', 'buildah'))('images that are built from one another', () => {
  let server;
  beforeAll(async () => {
    server = await startRegistry();
  });
  afterAll(() => server.stop());

  function shop(builder = 'buildah') {
    const { cwd } = parentShop(server, builder);
    const env = buildahEnvironment();
    const run = (line) => hashroll([...line.split(' '), '--json'], { cwd, env });
    const outcomes = async (line) =>
      (await run(line)).json.services.map(({ name, outcome, error }) => `${name} ${outcome ?? error.code}`);
    const baseIn = async ({ reference }) =>
      readFileSync(
        join((await unpackImage(server, reference.replace(`${server.host}/`, ''))).root, 'version'),
        'utf8',
      );
    return { cwd, run, outcomes, baseIn };
  }

  test('a fix to the base reaches its children, explained, and production needs no approval of the base', async () => {
    const { cwd, run, outcomes, baseIn } = shop();
    expect(await outcomes('build')).toEqual(['api built', 'web built', 'base built']);
    expect(await outcomes('build')).toEqual(['api reused', 'web reused', 'base reused']);

    writeTree(cwd, { 'base/version': 'two' });
    expect((await run('explain api')).json.services[0].changes.at(-1).description).toBe(
      'base: modified version',
    );
    expect((await run('build api --dry-run')).stderr).toContain('base: no image has these inputs');
    const { waves } = (await run('pipeline github api')).json;
    expect(waves.map(({ include }) => include.flatMap(({ services }) => services))).toEqual([
      ['base'],
      ['api'],
    ]);
    const [api] = (await run('build api')).json.services;
    expect([api.outcome, await baseIn(api)]).toEqual(['built', 'two']);
    const [web, base] = (await run('build web base')).json.services;
    expect([web.outcome, await baseIn(web), base.outcome]).toEqual(['built', 'two', 'reused']);

    await run('approve api web --env staging');
    expect(await outcomes('build --env production')).toEqual(['api reused', 'web reused']);
    expect(await outcomes('approve --env production')).toEqual(['api approved', 'web approved']);
    expect(await outcomes('build base --env production')).toEqual(['base refused']);
  });

  test('forcing the base alone warns, and shows as drift until its child is forced too', async () => {
    const { cwd, run: plain } = shop();
    // The stamp stands for a package that has been updated since.
    writeTree(cwd, { 'base/Dockerfile': 'FROM scratch\nCOPY version /\nARG STAMP\nENV STAMP=$STAMP\n' });
    const run = (line) => plain(`${line} --volatile-arg STAMP`);
    const moved = async () => (await run('check api --base-drift')).json.services[0].base.moved;
    await run('build api');
    expect(await moved()).toBe(false);
    expect((await run('build base --force --build-arg STAMP=2')).stderr).toMatch(
      /stays on its old image .*api, web/,
    );
    expect(await moved()).toBe(true);
    expect((await run('check api --base-drift')).json.services[0].base.baseImage).toMatch(/\/base$/);
    await run('build api --force');
    expect(await moved()).toBe(false);
  });

  test('a parent that is only copied from drifts too, and forcing it names every descendant', async () => {
    const prefix = `${server.host}/copied`;
    const dockerfiles = {
      base: 'FROM scratch\nCOPY Dockerfile /\nARG STAMP\nENV STAMP=$STAMP\n',
      tool: `FROM scratch\nCOPY --from=${prefix}/base /Dockerfile /tool\n`,
      stage: `FROM ${prefix}/base AS first\nFROM ${prefix}/tool\nCOPY --from=first /Dockerfile /stage\n`,
      leaf: `FROM ${prefix}/tool\nCOPY Dockerfile /\n`,
    };
    const names = Object.keys(dockerfiles);
    const services = names.map((name) => [
      name,
      { image: `${prefix}/${name}`, context: name, volatileArgs: ['STAMP'] },
    ]);
    const cwd = scratch({
      ...Object.fromEntries(names.map((name) => [`${name}/Dockerfile`, dockerfiles[name]])),
      'hashroll.yaml': JSON.stringify({ builder: 'buildah', services: Object.fromEntries(services) }),
    });
    const env = buildahEnvironment();
    const run = (line) => hashroll([...line.split(' '), '--json'], { cwd, env });
    const drifts = async () =>
      (await run('check tool stage leaf --base-drift')).json.services.map(({ base }) => base);
    await run('build');
    expect(await drifts()).toMatchObject([undefined, { moved: false }, { moved: false }]);
    expect((await run('build base --force --build-arg STAMP=2')).stderr).toContain(
      'forced too: tool, stage, leaf',
    );
    const moved = { moved: true, baseImage: `${prefix}/base` };
    expect(await drifts()).toMatchObject([moved, moved, { ...moved, rebuild: ['tool', 'leaf'] }]);
    await run('build tool leaf --force');
    expect(await drifts()).toMatchObject([undefined, { moved: true }, { moved: false }]);
  });

  test('a base that fails stops only what has to be built on it', async () => {
    const { cwd, run } = shop();
    writeTree(cwd, {
      'base/Dockerfile': 'FROM scratch\nCOPY missing /\n',
      'web/Dockerfile': 'FROM scratch\nCOPY . /\n',
    });
    writeTree(cwd, {
      'hashroll.yaml': readFileSync(join(cwd, 'hashroll.yaml'), 'utf8').replace('"start":"service:base"', ''),
    });
    const { json, stderr } = await run('build');
    expect(json.services).toMatchObject([
      { name: 'api', error: { code: 'PARENT_FAILED' } },
      { name: 'web', outcome: 'built' },
      { name: 'base', error: { code: 'BUILD_FAILED' } },
    ]);
    expect(stderr).toMatch(/^api: it is built from base, which failed$/m);
    expect(stderr.match(/no such file/g), stderr).toHaveLength(1);
  });

  test('services with equal inputs are built once, and copied to another repository', async () => {
    const image = `${server.host}/equal`;
    const services = { api: { image }, worker: { image }, cron: { image: `${image}-cron` } };
    const cwd = scratch({
      Dockerfile: 'FROM scratch\nCOPY Dockerfile /\n',
      'hashroll.yaml': JSON.stringify({ builder: 'buildah', services }),
    });
    for (const flags of [[], ['--force']]) {
      const { json } = await hashroll(['build', '--tag=v1', '--json', ...flags], {
        cwd,
        env: buildahEnvironment(),
      });
      expect(json.services.map(({ outcome }) => outcome)).toEqual(['built', 'reused', 'reused']);
      expect(json.services.map(({ reference }) => reference)).toEqual(
        [image, image, `${image}-cron`].map((name) => `${name}@${json.services[0].digest}`),
      );
    }
    const forced = async (names) =>
      (await hashroll(['build', ...names, '--force', '--dry-run'], { cwd, env: buildahEnvironment() }))
        .stderr;
    expect(await forced(['api'])).toMatch(/equal inputs in another repository .* too: cron \[\w+\]$/m);
    expect(await forced(['api', 'cron'])).not.toContain('old image');
  });

  describe('services with equal inputs, in separate jobs', () => {
    function twins(names = ['api', 'worker']) {
      const cwd = scratch({
        'app/Dockerfile': 'FROM scratch\nCOPY Dockerfile /\nARG STAMP\nENV STAMP=$STAMP\n',
      });
      const prefix = `${server.host}/twins-${randomUUID().slice(0, 8)}`;
      const services = names.map((name) => [
        name,
        { image: `${prefix}/${name}`, context: 'app', volatileArgs: ['STAMP'] },
      ]);
      writeTree(cwd, {
        'hashroll.yaml': JSON.stringify({ builder: 'buildah', services: Object.fromEntries(services) }),
      });
      const env = buildahEnvironment();
      const run = async (line) => (await hashroll([...line.split(' '), '--json'], { cwd, env })).json;
      /** Runs the jobs of a child pipeline in their order, and gives what each service ended with. */
      async function pipeline(flags) {
        const commands = (await run(`pipeline gitlab ${flags}`)).yaml.match(/(?<=- "?hashroll )[^"\n]+/g);
        const results = [];
        for (const command of commands) results.push((await run(command.replaceAll("'", ''))).services[0]);
        return results.filter((_, index) => commands[index].includes('finish'));
      }
      return { run, pipeline };
    }
    const expectOneImage = (services, outcomes) => {
      expect(services.map(({ outcome }) => outcome)).toEqual(outcomes);
      expect(new Set(services.map(({ digest }) => digest)).size).toBe(1);
    };

    test("GitLab's jobs build once, also when forced", async () => {
      const { pipeline } = twins();
      const first = await pipeline('--tag v1');
      expectOneImage(first, ['built', 'reused']);
      const forced = await pipeline('--tag v1 --force --build-arg STAMP=2');
      expectOneImage(forced, ['built', 'reused']);
      expect(forced[1].digest).not.toBe(first[1].digest);
    });

    test("GitHub's waves give them one job, and its matrix one each", async () => {
      const { matrix, waves } = await twins().run('pipeline github');
      expect(matrix.include.map(({ service }) => service)).toEqual(['api', 'worker']);
      expect(waves).toEqual([
        { include: [{ services: ['api', 'worker'], fingerprint: matrix.include[0].fingerprint }] },
      ]);
    });

    test('a new service takes the image of one that is listed after it', async () => {
      const { run, pipeline } = twins(['one', 'two', 'three', 'old']);
      await run('build old');
      expectOneImage((await run('build one old')).services, ['reused', 'reused']);
      expectOneImage(await pipeline('two old'), ['reused', 'reused']);
      const { waves, services } = await run('pipeline github three old');
      expectOneImage(services, ['reused', 'reused']);
      expect(waves).toEqual([]);
    });

    test('a dry run says what the build then does', async () => {
      const { run } = twins(['one', 'two', 'three', 'four']);
      const outcomes = ({ services }) => services.map(({ outcome }) => outcome);
      expect(outcomes(await run('build three four --dry-run'))).toEqual(['built', 'reused']);
      const [{ digest }] = (await run('build three')).services;
      const { services } = await run('build --dry-run');
      expect((await run('check one')).services[0].found).toBe(false);
      expect(services).toEqual((await run('build')).services.map((one) => ({ ...one, dryRun: true })));
      expect(services[0].digest).toBe(digest);
      expect(outcomes(await run('build one two --force --dry-run'))).toEqual(['built', 'reused']);
    });

    test('--copy-from takes no image of other inputs, and no unknown service', async () => {
      const { run } = twins();
      await run('build api');
      const { services } = await run('pipeline prepare worker --copy-from api --salt other');
      expect(services[0].outcome).toBe('needs-build');
      expect((await run('pipeline prepare worker --copy-from apo')).error.code).toBe('INVALID_SERVICE');
    });
  });

  test('a parent that a child pipeline brings in gets none of the flags that describe its child', async () => {
    const { cwd, run } = shop();
    writeTree(cwd, { 'web/Dockerfile': 'FROM start AS final\n', 'web/package.json': '{"workspaces":[]}' });
    const { yaml } = (await run('pipeline gitlab web --target final --workspace . --salt s')).json;
    expect(yaml).toMatch(/prepare web .*--target=final/);
    expect(yaml).toMatch(/prepare base '?--salt=s'? '?--fingerprint/);
  });

  test("a child's job hashes its parent with the target that the pipeline gave to both", async () => {
    const { cwd, run } = shop({ name: 'kaniko', executor: standInExecutor() });
    writeTree(cwd, {
      'base/Dockerfile': 'FROM scratch AS final\nCOPY version /\n',
      'web/Dockerfile': 'FROM start AS final\n',
    });
    const { yaml, services } = (await run('pipeline gitlab base web --target final')).json;
    for (const { name, fingerprint } of services) {
      const args = new RegExp(`pipeline prepare (${name} .*)`).exec(yaml)[1].replaceAll("'", '');
      const [prepared] = (await run(`pipeline prepare ${args}`)).json.services;
      expect(prepared).toEqual({ name, fingerprint, outcome: 'needs-build' });
      await execa('sh', [`.hashroll/jobs/${name}/build.sh`], {
        cwd,
        env: { PATH: process.env.PATH, HOME: scratch() },
        extendEnv: false,
      });
      expect((await run(`pipeline finish ${args}`)).json.services).toMatchObject([{ outcome: 'built' }]);
    }
    expect(services.map(({ name }) => name)).toEqual(['base', 'web']);
  });

  test("Kaniko's script gets the parent's digest, and is not written before the parent exists", async () => {
    const { cwd, run, outcomes } = shop({ name: 'kaniko', executor: standInExecutor() });
    expect(await outcomes('pipeline prepare web')).toEqual(['web PARENT_FAILED']);
    const build = async (name) => {
      await run(`pipeline prepare ${name}`);
      await execa('sh', [`.hashroll/jobs/${name}/build.sh`], {
        cwd,
        env: { PATH: process.env.PATH, HOME: scratch() },
        extendEnv: false,
      });
      return (await run(`pipeline finish ${name}`)).json.services[0];
    };
    const [base, web] = [await build('base'), await build('web')];
    expect((await readKanikoImage(server, web.reference)).call.dockerfile).toContain(
      `COPY --from=${base.reference} `,
    );
  });
});
