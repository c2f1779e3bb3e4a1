import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildahEnvironment } from '@hashroll/testkit/buildah';
import { cliEnvironment } from '@hashroll/testkit/cli';
import { digestAt } from '@hashroll/testkit/image';
import { lacks } from '@hashroll/testkit/machine';
import { type RealRegistry, startRegistry } from '@hashroll/testkit/registry';
import { scratch } from '@hashroll/testkit/scratch';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { publishedPackages, ROOT } from '../workspace';
import { copyWorkTree } from './copy-work-tree';
import { install, lacksNodes, NODES, pathWith } from './install';
import { pack, tarballOf } from './pack';

const cli = publishedPackages().find(({ name }) => name === 'hashroll');

describe.skipIf(lacksNodes || lacks('docker-registry', 'buildah'))('the CLI', () => {
  const specs = {};
  let server: RealRegistry;
  beforeAll(async () => {
    const folder = scratch();
    await pack([cli], folder);
    specs.tarball = tarballOf(cli, folder);
    specs.git = `git+file://${await copyWorkTree()}`;
    // Two installs at once must not both be the first to fetch pnpm into npm's cache.
    const { packageManager } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    await execa({ cwd: folder })`npm exec --yes --prefer-offline -- ${packageManager} --version`;
    server = await startRegistry();
  });
  afterAll(() => server?.stop());

  // An install from git builds the whole CLI.
  const nodes = { git: process.env.HASHROLL_EVERY_INSTALL ? NODES : NODES.slice(0, 1), tarball: NODES };
  const cases = ['git', 'tarball'].flatMap((source) => nodes[source].map((node) => ({ source, ...node })));
  test.concurrent.for(cases)(
    'from $source on Node $version builds and reuses',
    { timeout: 900_000 },
    async ({ source, version, node }, { expect }) => {
      const folder = await install(node, [specs[source]]);
      expect(readdirSync(join(folder, 'node_modules')).filter((name) => !name.startsWith('.'))).toHaveLength(
        1,
      );

      const name = `${source}-${version}`;
      const hashroll = execa({
        cwd: scratch({
          'hashroll.yaml': `builder: buildah\nservices: { api: { image: "${server.host}/${name}" } }`,
          Dockerfile: 'FROM scratch\nCOPY . /\n',
        }),
        env: cliEnvironment({ ...buildahEnvironment(), PATH: pathWith(node) }),
        extendEnv: false,
      });
      const bin = join(folder, 'node_modules/.bin/hashroll');
      const build = async (tag) =>
        JSON.parse((await hashroll`${bin} build --json --tag ${tag}`).stdout).services[0];
      expect((await hashroll`${bin} --version`).stdout).toBe(cli.version);
      const { outcome, digest } = await build('first');
      expect(outcome).toBe('built');
      expect(await build('second')).toMatchObject({ outcome: 'reused', digest });
      expect(await digestAt(server, `${name}:second`)).toBe(digest);
    },
  );
});

test.each([
  ['cli', 'commander'],
  ['action', '@actions/core'],
])('the bundle of apps/%s has the licence of each package in it', (app, own) => {
  const notices = readFileSync(join(ROOT, 'apps', app, 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  const sections = notices.split(/^={80}\n/m);
  for (const name of [own, 'undici', 'xxhash-wasm', 'yaml', 'zod'])
    expect(sections.find((section) => section.startsWith(`${name} `))).toMatch(/copyright/i);
});
