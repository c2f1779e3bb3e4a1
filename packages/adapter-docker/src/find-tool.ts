import { HashrollError } from '@hashroll/errors';
import type { DockerBuilderOptions, Tool } from './docker-options';

const PROBE_MS = 30_000;

/** A Docker client is often installed without the plugin or without a daemon, so ask a builder. */
const PROBES: Readonly<Record<Tool, readonly string[]>> = {
  docker: ['buildx', 'inspect'],
  buildah: ['--version'],
  podman: ['--version'],
};

/** The named tool if it works here, or else the first one that does. */
export async function findTool({
  tool,
  env,
  signal,
}: Pick<DockerBuilderOptions, 'tool' | 'env'> & {
  readonly signal?: AbortSignal | undefined;
}): Promise<Tool> {
  const { execa } = await import('execa');
  const reasons: string[] = [];
  for (const candidate of tool ? [tool] : (Object.keys(PROBES) as Tool[])) {
    const probe = await execa(candidate, PROBES[candidate], {
      env,
      extendEnv: false,
      reject: false,
      stdin: 'ignore',
      timeout: PROBE_MS,
      cancelSignal: signal,
    });
    signal?.throwIfAborted();
    // `buildx inspect` exits 0 when it can't reach the daemon.
    const unreachable = /^Error:\s+(.*)/m.exec(probe.stdout ?? '')?.[1];
    if (!probe.failed && !unreachable) return candidate;
    const reason = unreachable ?? (probe.stderr?.split('\n')[0] || 'no answer');
    reasons.push(`${candidate}: ${probe.code === 'ENOENT' ? 'not installed' : reason}`);
  }
  throw new HashrollError('BUILDER_UNAVAILABLE', `no builder works here (${reasons.join('; ')})`, {
    hint: 'Install Docker with its buildx plugin and start the daemon, or install Buildah or Podman.',
  });
}
