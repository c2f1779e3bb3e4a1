import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HashrollError } from '@hashroll/errors';
import { isLoopback } from '@hashroll/registry';
import { runBuildStep } from '@hashroll/reuse';
import type { Build, Engine, KanikoBuilderOptions } from './builder-options';
import { FILES } from './executor-call';
import { DEFAULT_KANIKO_IMAGE } from './kaniko-options';
import { fillFolder, withFreshLogins } from './work-folder';

/** Files are copied in and not mounted, so the daemon may be on another machine and RUN can't alter them. */
export async function buildInContainer(build: Build): Promise<void> {
  const { call, image = DEFAULT_KANIKO_IMAGE, engineArgs = [] } = build;
  const engine = await findEngine(build);
  const name = `hashroll-kaniko-${randomUUID()}`;
  const needsHost = call.hosts.some(isLoopback) && !engineArgs.some((arg) => /^--net(work)?\b/.test(arg));
  const create = [
    ...engineArgs,
    ...(needsHost ? ['--network=host'] : []),
    ...Object.entries(call.env).map(([key, value]) => `--env=${key}=${value}`),
    ...[`--name=${name}`, `--entrypoint=${call.executor}`, '--', image],
    ...[`--context=${call.folder}/${FILES.context}`, ...call.args],
  ];

  const folder = await mkdtemp(join(tmpdir(), 'hashroll-kaniko-'));
  try {
    const masked = await fillFolder(build, folder);
    const run = (step: string, ...args: string[]) =>
      runBuildStep({ name: step, command: [engine, ...args], env: build.env, masked }, build);
    await run(`${engine} create`, 'create', ...create);
    await run(`${engine} cp`, 'cp', `${folder}/.`, `${name}:${call.folder}`);
    await run(
      `${engine} cp`,
      'cp',
      `${build.request.recipe.context}/.`,
      `${name}:${call.folder}/${FILES.context}`,
    );
    const deliver = (file: string) =>
      ask(engine, ['cp', file, `${name}:${call.folder}/${FILES.logins}`], build);
    await withFreshLogins(build, { folder, masked, deliver }, () => run('Kaniko', 'start', '--attach', name));
  } finally {
    await ask(engine, ['rm', '--force', '--volumes', name], build);
    await rm(folder, { recursive: true, force: true });
  }
}

export async function findEngine(build: KanikoBuilderOptions): Promise<Engine> {
  const reasons: string[] = [];
  for (const engine of build.engine ? [build.engine] : (['docker', 'podman'] as const)) {
    const { failed, code, stderr } = await ask(engine, ['version'], build);
    if (!failed) return engine;
    reasons.push(`${engine}: ${code === 'ENOENT' ? 'not installed' : stderr?.split('\n')[0] || 'no answer'}`);
  }
  throw new HashrollError(
    'BUILDER_UNAVAILABLE',
    `Kaniko's container can't be started (${reasons.join('; ')})`,
    {
      hint: 'Start Docker or install Podman. On CI runners that have neither, use hashroll pipeline.',
    },
  );
}

async function ask(engine: Engine, args: readonly string[], { env }: KanikoBuilderOptions) {
  const { execa } = await import('execa');
  return execa(engine, args, { env, extendEnv: false, stdin: 'ignore', reject: false, timeout: 60_000 });
}
