import { HashrollError } from '@hashroll/errors';
import { parseReference } from '@hashroll/registry';
import type { EnsureResult } from '@hashroll/reuse';
import type { ImageAccess } from './image-access';

/** Repository → tags, for the repositories that get a copy of an image. */
export type Mirrors = ReadonlyMap<string, readonly string[]>;

interface MirrorSource extends Pick<ImageAccess, 'registry' | 'promoteTo' | 'signal' | 'onEvent'> {
  readonly dryRun?: boolean | undefined;
}

/** Repository → tags. Only a single service's image may go to a repository that is not its own. */
export function groupFullTags(fullTags: readonly string[], own: readonly string[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const fullTag of fullTags) {
    const { repository, tag, digest } = parseReference(fullTag);
    if (tag === undefined || digest !== undefined) {
      throw new HashrollError('INVALID_TAG', `"${fullTag}" is not of the form repository:tag`);
    }
    if (own.length > 1 && !own.includes(repository)) {
      throw new HashrollError('INVALID_TAG', `${fullTag} is in no chosen service's repository`, {
        hint: 'Name the one service that it is for, or use a bare tag.',
      });
    }
    groups.set(repository, [...(groups.get(repository) ?? []), tag]);
  }
  return groups;
}

/** Gets an image, then copies it to each other repository that a full tag names. */
export async function withMirrors(
  { registry, promoteTo: from, dryRun, signal, onEvent }: MirrorSource,
  mirrors: Mirrors,
  obtain: () => Promise<EnsureResult>,
): Promise<EnsureResult & { readonly mirrored?: readonly string[] }> {
  for (const to of dryRun ? [] : mirrors.keys()) await registry.checkAccess(to, 'push', { signal });
  const result = await obtain();
  if (dryRun || !('digest' in result) || mirrors.size === 0) return result;

  const { digest } = result;
  const image = await registry.getImage(from, digest, { signal });
  if (!image) throw new HashrollError('BUILD_UNVERIFIED', `${result.reference} was deleted during the run`);
  for (const [to, tags] of mirrors) {
    if (!(await registry.resolve(to, digest, { signal }))) onEvent({ type: 'promoting', from, to });
    await registry.copy({ from, to, digest }, { signal });
    for (const tag of tags) {
      const written = await registry.tag(to, image, tag, { signal });
      if (written.outcome !== 'taken') continue;
      const code = written.immutable ? 'TAG_IMMUTABLE' : 'TAG_MOVED';
      throw new HashrollError(code, `${to}:${tag} names ${written.digest}, not ${digest}`);
    }
  }
  return { ...result, mirrored: [...mirrors].flatMap(([to, tags]) => tags.map((tag) => `${to}:${tag}`)) };
}
