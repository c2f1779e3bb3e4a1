import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CLI } from '@hashroll/testkit/cli';
import { expect, test } from 'vitest';

const folder = dirname(CLI);
const chunks = new Map(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));

/** The source files that are loaded with these. esbuild names each in a comment above its code. */
function loadedWith(...sources: string[]) {
  const holding = (source: string) =>
    [...chunks].flatMap(([name, text]) => (text.includes(`${source}\n`) ? name : []));
  const loaded = new Set(sources.flatMap(holding));
  const matches = (name: string, pattern: RegExp) =>
    [...(chunks.get(name) ?? '').matchAll(pattern)].map((match) => match[1] ?? '');
  for (const name of loaded)
    for (const imported of matches(name, /(?:from|^import) "\.\/(.+)";$/gm)) loaded.add(imported);
  return [...loaded].flatMap((name) => matches(name, /^\/\/ (\S+\.[cm]?[jt]s)$/gm)).join('\n');
}

test('a hit loads no code for rollouts, for running a builder or for a proxy', () => {
  const builders = ['adapter-docker/src/docker-builder.ts', 'adapter-kaniko/src/in-container.ts'];
  const loaded = loadedWith('src/main.ts', 'src/commands/build/run.ts', ...builders);

  for (const needed of ['/yaml/', 'hash/src/walk.ts', 'registry/src/tag.ts', ...builders])
    expect(loaded).toContain(needed);
  expect(loaded).not.toMatch(
    /\/(execa|undici)\/|deploy\/src\/(run|gates|release)|rollout\/src\/(plan|render|statistics)/,
  );
});
