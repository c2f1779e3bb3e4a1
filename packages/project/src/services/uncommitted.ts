import { dirname, join, relative, sep } from 'node:path';
import type { HashedInputs } from '@hashroll/hash';
import { type GitOptions, git, gitList } from './git';

/** A path that differs from HEAD. What git ignores is taken for a product of the commit, and is not one. */
export interface Uncommitted {
  /** Absolute. */
  readonly path: string;
  readonly deleted: boolean;
}

/** What may count even in a package that `workspace` leaves out. */
const READ_BY_INSTALLS = /[/\\]package\.json$|\.(tgz|tar|gz|patch|diff)$/;

/** Gives none outside a repository, or without git. */
export async function listUncommitted(options: GitOptions): Promise<Uncommitted[]> {
  const flags = ['--porcelain', '-z', '--no-renames', '--untracked-files=all', '--ignore-submodules=none'];
  try {
    const entries = await gitList(['--no-optional-locks', 'status', ...flags], options);
    if (entries.length === 0) return [];
    const top = await git(['rev-parse', '--show-toplevel'], options);
    return entries.map((entry) => ({
      // A repository inside this one is listed with a slash.
      path: join(top, entry.slice(3).replace(/\/$/, '')),
      deleted: entry.slice(0, 2).includes('D'),
    }));
  } catch {
    options.signal?.throwIfAborted();
    return [];
  }
}

/** Those of the changes that make these inputs differ from the commit's. */
export function countedChanges(
  changes: readonly Uncommitted[],
  { recipe, manifest, workspace }: Pick<HashedInputs, 'recipe' | 'manifest' | 'workspace'>,
): string[] {
  if (changes.length === 0) return [];
  const named = recipe.contexts.flatMap(({ name, source, local, ignoreFile }) => {
    const files = manifest.contexts.find((context) => context.name === name)?.files ?? [];
    return local ? [{ root: source, ignoreFile, files }] : [];
  });
  const contexts = [{ root: recipe.context, ignoreFile: recipe.ignoreFile, files: manifest.files }, ...named];

  // With their folders, since git reports a change in a submodule as one of its folder.
  const counted = new Set<string>();
  const count = (file: string) => {
    for (let path = file; !counted.has(path); path = dirname(path)) counted.add(path);
  };
  count(recipe.dockerfile);
  for (const { root, ignoreFile, files } of contexts) {
    if (ignoreFile) count(ignoreFile);
    for (const { path } of files) count(join(root, path));
  }
  // A file that is gone is in no list, so it is assumed to have counted.
  const isLeftOut = (path: string) =>
    !READ_BY_INSTALLS.test(path) &&
    workspace?.leftOut.some((folder) => isWithin(join(recipe.context, folder), path));
  const mayHaveCounted = (path: string) =>
    named.some(({ root }) => isWithin(root, path)) || (isWithin(recipe.context, path) && !isLeftOut(path));
  return changes
    .filter(({ path, deleted }) => counted.has(path) || (deleted && mayHaveCounted(path)))
    .map(({ path }) => path);
}

function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}
