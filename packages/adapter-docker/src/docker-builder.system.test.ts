import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashInputs } from '@hashroll/hash';
import { createRegistry } from '@hashroll/registry';
import { ensureImage } from '@hashroll/reuse';
import { buildahEnvironment } from '@hashroll/testkit/buildah';
import { pushBusybox } from '@hashroll/testkit/busybox';
import { lacksDocker, startDocker } from '@hashroll/testkit/docker';
import { unpackImage } from '@hashroll/testkit/image-files';
import { lacks, which } from '@hashroll/testkit/machine';
import { startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { dockerBuilder } from './index';

describe.skipIf(lacks('docker-registry', 'htpasswd', 'openssl', 'busybox'))('with real registries', () => {
  const servers = {};
  const keychain = { resolve: async () => servers.open.credentials };
  const host = (name) => (name === servers.tls.host ? { ca: servers.tls.ca } : undefined);
  const registry = createRegistry({ keychain, host });
  let base;

  beforeAll(async () => {
    for (const auth of ['open', 'htpasswd', 'token']) servers[auth] = await startRegistry({ auth });
    servers.tls = await startRegistry({ tls: true });
    // Behind a login, so that every build with a base image needs ours.
    base = await pushBusybox(servers.htpasswd);
  });
  afterAll(() => Promise.all([registry.close(), ...Object.values(servers).map((server) => server.stop())]));

  describe.for(['docker', 'buildah', 'podman'])('%s', (tool) => {
    const missing = tool === 'docker' ? lacksDocker : lacks(tool);
    const it = test.skipIf(missing);
    let env;
    let commandLines;

    beforeAll(async () => {
      if (missing) return;
      const docker = tool === 'docker' ? await startDocker() : undefined;
      const spy = `#!/bin/sh\necho "$@" >>"$0.log"\nexec ${which(tool)} "$@"\n`;
      const bin = scratch({ [tool]: { text: spy, mode: 0o755 } });
      commandLines = () => readFileSync(join(bin, `${tool}.log`), 'utf8');
      env = { PATH: `${bin}:${process.env.PATH}`, HOME: scratch(), ...(docker?.env ?? buildahEnvironment()) };
      return docker?.stop;
    });

    async function build(tree, { server = servers.open, inputs, builder, ...options } = {}) {
      const path = `shop/${randomUUID()}`;
      const lines = [];
      const result = await ensureImage({
        registry,
        repository: `${server.host}/${path}`,
        inputs: { context: scratch(tree), ...inputs },
        builder: dockerBuilder({ tool, env, keychain, host, args: ['--network=host'], ...builder }),
        onEvent: (event) => event.type === 'output' && lines.push(event.line),
        ...options,
      });
      const { root, config } = await unpackImage(server, `${path}@${result.digest}`);
      const read = (file) => readFileSync(join(root, file), 'utf8');
      const list = (folder) => readdirSync(join(root, folder), { recursive: true }).sort();
      return { ...result, path, output: lines.join('\n'), config, read, list };
    }

    it.for(['open', 'htpasswd', 'token'])('pushes to a registry with %s login', async (auth) => {
      const image = await build(
        { Dockerfile: 'FROM scratch\nCOPY a /a\n', a: auth },
        { server: servers[auth] },
      );
      expect([image.outcome, image.read('a')]).toEqual(['built', auth]);
      expect(commandLines()).toContain(image.path);
      expect(commandLines()).not.toContain(servers[auth].credentials.password);
    });

    it('passes on the target, args, labels and secrets, as text', async () => {
      const odd = `--a "b", $(c) 'd' =e`;
      const Dockerfile = [
        '# A comment',
        `FROM ${base} AS app`,
        'ARG ODD',
        'RUN --mount=type=secret,id=token wc -c </run/secrets/token >/size; cat /run/secrets/token; echo; echo "$ODD" >/odd',
        'FROM app AS other',
        'RUN false',
      ].join('\n');
      const image = await build(
        { Dockerfile },
        {
          inputs: { target: 'app', buildArgs: { ODD: odd } },
          labels: { note: 'a, "b"=c' },
          commit: 'abc123',
          secrets: { token: { env: 'TOKEN' } },
          builder: { env: { ...env, TOKEN: 'very-s3cret' } },
        },
      );
      expect([image.read('odd'), image.read('size')]).toEqual([`${odd}\n`, '11\n']);
      expect(JSON.parse(image.config).config.Labels).toMatchObject({ note: 'a, "b"=c' });
      expect(image.builtFrom).toBe('abc123');
      expect(image.output).toContain('***');
      expect(image.output + image.config + commandLines()).not.toContain('very-s3cret');
    });

    it.for(['buildkit', 'buildah'])(
      'ships only files that were hashed, under %s rules',
      async (ignoreRules) => {
        const ignoring = { '.dockerignore': 'a\n', '.containerignore': 'b\n' };
        for (const ignores of [ignoring, { ...ignoring, 'Dockerfile.dockerignore': 'c\n' }]) {
          // Naming Buildah is the only way to its rules, so Docker never meets them.
          if (tool === 'docker' && ignoreRules === 'buildah') ignores['.containerignore'] = 'a\n';
          const context = scratch({
            Dockerfile: 'FROM scratch\nCOPY . /app\n',
            a: '',
            b: '',
            c: '',
            ...ignores,
          });
          const inputs = { context, ignoreRules };
          const hashed = (await hashInputs(inputs)).manifest.files.map(({ path }) => path);
          const letters = (paths) => paths.filter((path) => path.length === 1);
          const shipped = letters((await build({}, { inputs })).list('app'));
          expect(shipped).toEqual(letters(hashed));
          expect(shipped).toHaveLength(2);
        }
      },
    );

    it('shows a bind mount the files that were hashed, not ignored or cached ones', async () => {
      const Dockerfile = `FROM ${base}\nRUN --mount=type=bind,target=/src cat /src/*.txt >/seen\n`;
      for (const [text, cache] of [['one'], ['two'], ['three', true], ['four', true]]) {
        const tree = { Dockerfile, '.dockerignore': 'hidden.txt\n', 'hidden.txt': 'no', 'shown.txt': text };
        expect((await build(tree, { builder: { cache } })).read('seen')).toBe(text);
      }
    });

    it('sees an edit that keeps the size and the time of a file', async () => {
      const context = scratch({ Dockerfile: 'FROM scratch\nCOPY a /a\n' });
      for (const text of ['one', 'two']) {
        writeFileSync(join(context, 'a'), text);
        utimesSync(join(context, 'a'), 1, 1);
        expect((await build({}, { inputs: { context } })).read('a')).toBe(text);
      }
    });

    it('builds again from the cache in the registry, unless forced', async () => {
      const Dockerfile = `FROM ${base}\nRUN cat /proc/sys/kernel/random/uuid >/stamp\nCOPY a /a\n`;
      const cache = `${servers.open.host}/cache/${tool}`;
      const repository = `${servers.open.host}/shop/cached-${tool}`;
      const stamp = async (a, force) => {
        const docker = tool === 'docker' ? await startDocker() : undefined;
        const fresh = { ...env, ...(docker?.env ?? buildahEnvironment()) };
        const builder = dockerBuilder({ tool, env: fresh, keychain, cache, args: ['--network=host'] });
        const inputs = { context: scratch({ Dockerfile, a }) };
        const { digest } = await ensureImage({ registry, repository, inputs, builder, force }).finally(
          docker?.stop,
        );
        const { root } = await unpackImage(servers.open, `shop/cached-${tool}@${digest}`);
        return readFileSync(join(root, 'stamp'), 'utf8');
      };
      const first = await stamp('1');
      expect(await stamp('2')).toBe(first);
      expect(await stamp('2', true)).not.toBe(first);
    });

    it('takes no layer from the cache that was made under another salt', async () => {
      const context = scratch({ Dockerfile: `FROM ${base}\nRUN cat /proc/sys/kernel/random/uuid >/stamp\n` });
      const builder = { cache: `${servers.open.host}/cache/salted-${tool}` };
      const stamp = async (salt) => (await build({}, { inputs: { context, salt }, builder })).read('stamp');
      const [first, salted, again] = [await stamp(undefined), await stamp('1'), await stamp('1')];
      expect(salted).not.toBe(first);
      expect(again).toBe(salted);
    });

    it('only warns of a cache that it may not push', async () => {
      const warnings = [];
      const { outcome } = await build(
        { Dockerfile: 'FROM scratch\nCOPY a /a\n', a: randomUUID() },
        {
          builder: { cache: `${servers.htpasswd.host}/cache/closed`, keychain: undefined },
          onEvent: (event) => event.type === 'warning' && warnings.push(event.code),
        },
      );
      expect([outcome, warnings.at(-1)]).toEqual(['built', 'CACHE_NOT_SAVED']);
    });

    it('takes up a moved base when it is forced', async () => {
      const name = `moving-${tool}:1`;
      const Dockerfile = `FROM ${await pushBusybox(servers.open, name, { version: 'old' })}\nLABEL a=b\n`;
      await execa(
        tool,
        ['pull', ...(tool === 'docker' ? [] : ['--tls-verify=false']), `${servers.open.host}/${name}`],
        { env },
      );
      await pushBusybox(servers.open, name, { version: 'patched' });
      expect((await build({ Dockerfile }, { force: true })).read('version')).toBe('patched');
    });

    it("pushes with a new login when the first one didn't outlast the build", async () => {
      const { credentials, host: destination } = servers.htpasswd;
      let asked = 0;
      const expiring = {
        resolve: async () => (asked++ === 0 ? { ...credentials, password: 'expired' } : credentials),
      };
      const image = await build(
        { Dockerfile: 'FROM scratch\nCOPY a /a\n', a: destination },
        { server: servers.htpasswd, builder: { keychain: expiring } },
      );
      expect([image.outcome, asked]).toEqual(['built', 2]);
    });

    it('keeps SOURCE_DATE_EPOCH from the tool, and says so', async () => {
      const warnings = [];
      const image = await build(
        { Dockerfile: `FROM ${base}\nARG SOURCE_DATE_EPOCH\nRUN echo "[$SOURCE_DATE_EPOCH]" >/epoch\n` },
        {
          builder: { env: { ...env, SOURCE_DATE_EPOCH: '86400' } },
          onEvent: (event) => event.type === 'warning' && warnings.push(event.code),
        },
      );
      expect([image.read('epoch'), warnings]).toEqual(['[]\n', ['VARIABLE_IGNORED']]);
    });

    it('stages a request that it is given directly', async () => {
      const context = scratch({
        Dockerfile: 'FROM scratch\nCOPY . /app\n',
        '.dockerignore': 'key\n',
        key: '',
      });
      const { recipe } = await hashInputs({ context });
      const request = {
        recipe,
        destination: `${servers.open.host}/direct:${tool}`,
        labels: {},
        secrets: {},
        fresh: false,
      };
      await dockerBuilder({ tool, env }).build(request, {});
      const { root } = await unpackImage(servers.open, `direct:${tool}`);
      expect(readdirSync(join(root, 'app'))).toEqual(['.dockerignore', 'Dockerfile']);
    });

    it('reports a failed step with its last lines', async () => {
      // Under chroot isolation, Buildah may exit before it has relayed a step's last output. More blanks than a
      // pipe holds keep the step alive until its line has been passed on.
      const Dockerfile = `FROM ${base}\nRUN echo no such $((6*7)); printf '%100000s\\n' ''; exit 3\n`;
      const { code, message, hint } = await build({ Dockerfile }).catch((error) => error);
      expect([code, hint], `${message}\n${hint}`).toEqual([
        'BUILD_FAILED',
        expect.stringContaining('no such 42'),
      ]);
    });

    // The Docker Engine that Debian 12 ships can do none of these with its own builder.
    if (tool === 'docker') return;

    it.for(['DOCKER_CONFIG', 'REGISTRY_AUTH_FILE'])(
      'builds where %s names no login file yet',
      async (name) => {
        const builder = { env: { ...env, [name]: join(scratch(), 'absent') }, keychain: undefined };
        expect((await build({ Dockerfile: 'FROM scratch\nCOPY Dockerfile /\n' }, { builder })).outcome).toBe(
          'built',
        );
      },
    );

    it('builds an index for several platforms', async () => {
      const platforms = ['linux/amd64', 'linux/arm64'];
      const { path, digest } = await build(
        { Dockerfile: 'FROM scratch\nCOPY a /a\n', a: '' },
        { inputs: { platforms } },
      );
      const image = await registry.getImage(`${servers.open.host}/${path}`, digest);
      expect(image.platforms.map(({ platform }) => platform.slice(0, 11)).sort()).toEqual(platforms);
    });

    it("applies a named context's own ignore file", async () => {
      const contexts = { lib: scratch({ '.dockerignore': 'hidden\n', hidden: '', shown: '' }) };
      const image = await build(
        { Dockerfile: 'FROM scratch\nCOPY --from=lib . /lib\n' },
        { inputs: { contexts } },
      );
      expect(image.list('lib')).toEqual(['.dockerignore', 'shown']);
    });

    it('pushes over TLS with a private CA', async () => {
      const image = await build(
        { Dockerfile: 'FROM scratch\nCOPY a /a\n', a: 'tls' },
        { server: servers.tls },
      );
      expect(image.read('a')).toBe('tls');
    });
  });
});
