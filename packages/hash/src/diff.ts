import { relative, sep } from 'node:path';
import { hexDigest, loadContentHash } from './digest/content';
import type { HashedInputs } from './hash';
import type { Algorithm } from './inputs';
import { differsInLineEndings } from './line-endings';
import type { FileEntry, FileList, InputManifest } from './manifest';
import { sortByBytes } from './names';

export interface Change {
  /** A path, the name of an arg or a context, or a part of the recipe such as `target`. */
  readonly subject: string;
  readonly change: 'added' | 'removed' | 'modified';
  readonly kind: 'file' | 'arg' | 'context' | 'recipe';
  /** The named context that a file is in. */
  readonly context?: string | undefined;
  /** For a context that was a parent before too: the fingerprint that it had. */
  readonly was?: string | undefined;
  /** For people, such as "line endings only" or "now executable". */
  readonly detail?: string | undefined;
}

const LINE_ENDINGS = 'line endings only';

/** What differs between an earlier manifest and inputs that are on disk now: files, args, then the rest. */
export async function diffInputs(before: InputManifest, after: HashedInputs): Promise<Change[]> {
  const { manifest, recipe } = after;
  const comparable = before.algorithm === manifest.algorithm;
  const sameButForLineEndings = await lineEndingTest(before.algorithm);

  function diffFiles(old: FileList, now: FileList, root: string): Change[] {
    const changes = diffLists(old.files, now.files, 'file', pathOf, (was, is) => {
      if (was.kind !== is.kind) return [`was a ${was.kind}, now a ${is.kind}`];
      const edited = comparable && was.digest !== is.digest;
      const mode =
        was.executable === is.executable ? '' : is.executable ? 'now executable' : 'no longer executable';
      if (!edited) return mode ? [mode] : undefined;
      if (is.kind === 'symlink') return ['link target'];
      if (sameButForLineEndings(`${root}/${is.path}`, was.digest))
        return mode ? ['line endings', mode] : [LINE_ENDINGS];
      return mode ? ['content', mode] : [];
    });
    // An empty directory that has gained a file, or the reverse, is explained by that file.
    const parents = parentsOf(changes);
    const empty = new Set(
      [...old.files, ...now.files].filter(({ kind }) => kind === 'directory').map(pathOf),
    );
    const shown = changes.filter(
      ({ subject, change }) => change === 'modified' || !(empty.has(subject) && parents.has(subject)),
    );
    if (shown.length > 0 || old.ambiguousIgnore === now.ambiguousIgnore) return shown;
    return [{ subject: 'ignore rules', change: 'modified', kind: 'recipe' }];
  }

  const files = diffFiles(before, manifest, recipe.context);
  const inContexts = manifest.contexts.flatMap((now, index) => {
    const old = before.contexts.find(({ name, source }) => name === now.name && source === now.source);
    const changes = old ? diffFiles(old, now, recipe.contexts[index]?.source ?? '') : [];
    return changes.map((change) => ({ ...change, context: now.name }));
  });
  return [
    // First, since it may be the cause of thousands of the others.
    ...diffSetting('workspace', before.workspace, manifest.workspace),
    ...(await diffDockerfile(before, after, files)),
    ...files,
    ...inContexts,
    ...diffLists(before.args, manifest.args, 'arg', nameOf, (was, is) =>
      was.digest === is.digest ? undefined : [],
    ),
    ...diffLists(before.contexts, manifest.contexts, 'context', nameOf, (was, is) =>
      was.source === is.source ? undefined : [],
    ).map((change) => {
      const was = before.contexts.find(({ name }) => name === change.subject)?.source;
      return change.change === 'modified' && was?.startsWith('v1-')
        ? { ...change, was, detail: 'parent image' }
        : change;
    }),
    ...diffSetting('target', before.target, manifest.target),
    ...diffSetting('platforms', before.platforms.join(), manifest.platforms.join()),
    ...diffSetting('algorithm', before.algorithm, manifest.algorithm),
    ...[
      ...diffSetting('salt', before.salt, manifest.salt),
      ...diffSetting('builder flags', before.builderFlags, manifest.builderFlags),
    ].map(({ detail: _, ...change }) => change),
  ];
}

const pathOf = ({ path }: FileEntry) => path;
const nameOf = ({ name }: { name: string }) => name;

/** `compare` gives nothing for equal items, and otherwise any details. */
function diffLists<T>(
  before: readonly T[],
  after: readonly T[],
  kind: Change['kind'],
  keyOf: (item: T) => string,
  compare: (was: T, is: T) => string[] | undefined,
): Change[] {
  const earlier = new Map(before.map((item) => [keyOf(item), item]));
  const changes: Change[] = [];
  for (const item of after) {
    const subject = keyOf(item);
    const was = earlier.get(subject);
    const details = was && compare(was, item);
    earlier.delete(subject);
    if (!was) changes.push({ subject, change: 'added', kind });
    else if (details)
      changes.push({
        subject,
        change: 'modified',
        kind,
        ...(details.length > 0 && { detail: details.join(', ') }),
      });
  }
  for (const subject of earlier.keys()) changes.push({ subject, change: 'removed', kind });
  return sortByBytes(changes, ({ subject }) => subject);
}

function diffSetting(subject: string, was: string | undefined, is: string | undefined): Change[] {
  if (was === is) return [];
  if (was === undefined) return [{ subject, change: 'added', kind: 'recipe', detail: is }];
  if (is === undefined) return [{ subject, change: 'removed', kind: 'recipe', detail: `was ${was}` }];
  return [{ subject, change: 'modified', kind: 'recipe', detail: `was ${was}, now ${is}` }];
}

async function diffDockerfile(
  before: InputManifest,
  { manifest, recipe }: HashedInputs,
  files: readonly Change[],
): Promise<Change[]> {
  const subject = relative(recipe.context, recipe.dockerfile).replaceAll(sep, '/');
  if (before.dockerfile === manifest.dockerfile || files.some((file) => file.subject === subject)) return [];
  const endings = (await lineEndingTest('sha256'))(recipe.dockerfile, before.dockerfile);
  return [{ subject, change: 'modified', kind: 'recipe', ...(endings && { detail: LINE_ENDINGS }) }];
}

async function lineEndingTest(algorithm: Algorithm): Promise<(file: string, earlier: string) => boolean> {
  const hash = await loadContentHash(algorithm);
  return (file, earlier) => differsInLineEndings(file, earlier, (bytes) => hexDigest(hash, bytes));
}

function parentsOf(changes: readonly Change[]): Set<string> {
  const parents = new Set<string>();
  for (const { subject } of changes) {
    for (let end = subject.indexOf('/'); end >= 0; end = subject.indexOf('/', end + 1))
      parents.add(subject.slice(0, end));
  }
  return parents;
}
