import { mkdtemp, readdir, symlink, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseReference } from '@hashroll/registry';
import { runBuildStep } from '@hashroll/reuse';
import { buildFlags } from './build-flags';
import type { Build, Environment, Logins } from './docker-options';
import { dockerFolder, readLoginFile } from './login-files';
import { scopedDockerfile } from './scoped-dockerfile';
import { lastWords, warnCacheNotSaved } from './step-failure';

const PUSH_REFUSED = /push.*(401|403|unauthorized|denied)|(unauthorized|denied): /i;

export async function buildWithBuildx(build: Build): Promise<void> {
  const { request, cache, pull, masked } = build;
  const { destination, recipe, fresh } = request;
  const logins = await build.readLogins();
  let env = await withLogins(build, logins);
  const docker = (name: string, ...args: string[]) =>
    runBuildStep({ name: `docker ${name}`, command: ['docker', ...args], env, masked }, build);

  const dockerfile = await scopedDockerfile(request, build.folder);
  const ref = cache && cacheImage(cache, destination);
  const inline = ref !== undefined && (await hasDefaultDriver(build, env));
  // The OCI form is the one that Harbor and ECR accept. A cache that can't be saved fails no build.
  const store = inline
    ? 'type=inline'
    : `type=registry,ref=${ref},mode=max,image-manifest=true,oci-mediatypes=true,ignore-error=true`;
  const buildAndPush = (first: boolean) =>
    docker(
      'build',
      ...['buildx', 'build', ...buildFlags(build, { dockerfile, noCache: first && fresh })],
      ...(first && pull ? ['--pull'] : []),
      ...(ref && (first || !fresh) ? [`--cache-from=type=registry,ref=${ref}`] : []),
      ...(ref ? [`--cache-to=${store}`] : []),
      ...[`--tag=${destination}`, '--progress=plain', '--push', recipe.context],
    );

  try {
    await buildAndPush(true).catch(async (error: unknown) => {
      // Docker reads its logins once, and a helper's token may not outlast the build. The second run finds
      // every layer of the first in the builder's cache, so it only pushes.
      const now = isRefusedPush(lastWords(error)) ? await build.readLogins() : logins;
      if (isDeepStrictEqual(now, logins)) throw error;
      env = await withLogins(build, now);
      await buildAndPush(false);
    });
    if (!ref || !inline) return;
    await docker('tag', 'tag', destination, ref)
      .then(() => docker('push', 'push', ref))
      .catch((error: unknown) => {
        build.signal?.throwIfAborted();
        warnCacheNotSaved(ref, error, build);
      });
  } finally {
    // The daemon keeps a copy under the single-use tag. Its layers stay in the build cache.
    await ask(['image', 'rm', destination], env);
  }
}

/** A pull or a step can fail in the same words, and a second run would then fall back on layers that `fresh` rules out. */
function isRefusedPush(reason: string): boolean {
  return PUSH_REFUSED.test(reason) && (!/failed to solve/.test(reason) || /failed to push/.test(reason));
}

/** Each save replaces what the tag held, so services that share a cache repository need their own. */
function cacheImage(cache: string, destination: string): string {
  return `${cache}:buildkit-${parseReference(destination).path.replaceAll('/', '-').slice(-100)}`;
}

/** That driver keeps a cache only inside an image, and the user is told so. */
async function hasDefaultDriver({ onEvent }: Build, env: Environment): Promise<boolean> {
  if (!/^Driver:\s+docker$/m.test(await ask(['buildx', 'inspect'], env))) return false;
  onEvent?.({
    type: 'warning',
    code: 'CACHE_INLINE',
    message:
      "Docker's default driver can cache only the last stage; for all stages, run docker buildx create --use",
  });
  return true;
}

/** The environment, pointed at a copy of Docker's folder with our logins added, since Docker takes them from nowhere else. */
async function withLogins({ env, folder }: Build, auths: Logins): Promise<Environment> {
  if (Object.keys(auths).length === 0) return env;
  const copy = await mkdtemp(join(folder, 'docker-'));
  const original = dockerFolder(env);
  // Plugins, contexts and builder instances live there too.
  for (const name of original ? await readdir(original).catch(() => []) : []) {
    if (name !== 'config.json') await symlink(resolve(original as string, name), join(copy, name));
  }
  const config = await readLoginFile([original && join(original, 'config.json')]);
  // An empty helper name sends a host to the file even when `credsStore` is set.
  const fromFile = Object.fromEntries(Object.keys(auths).map((host) => [host, '']));
  const merged = {
    ...config,
    auths: { ...config.auths, ...auths },
    credHelpers: { ...config.credHelpers, ...fromFile },
  };
  await writeFile(join(copy, 'config.json'), JSON.stringify(merged), { mode: 0o600 });
  // The keychain has already weighed DOCKER_AUTH_CONFIG against other logins.
  return { ...env, DOCKER_CONFIG: copy, DOCKER_AUTH_CONFIG: undefined };
}

async function ask(args: readonly string[], env: Environment): Promise<string> {
  const { execa } = await import('execa');
  const { stdout } = await execa('docker', args, {
    env,
    extendEnv: false,
    reject: false,
    stdin: 'ignore',
    timeout: 30_000,
  });
  return stdout;
}
