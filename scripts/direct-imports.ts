import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Options } from 'tsup';

const IMPORT = /^import \{([^}]*)\} from '@hashroll\/([\w-]+)';$/gm;
const EXPORT = /^export \{([^}]*)\} from '(\.[^']+)';$/gm;

/**
 * Points each import from one of our packages at the file behind its index. esbuild splits a bundle by the
 * files that a command can reach, so through an index `build` would load all that `deploy` needs.
 */
export const directImports: NonNullable<Options['esbuildPlugins']>[number] = {
  name: 'direct-imports',
  setup(build) {
    // The apps are built in their own folders.
    const rewrite = importRewriter(resolve('../../packages'));
    build.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      loader: 'ts',
      contents: rewrite(await readFile(path, 'utf8')),
    }));
  },
};

/** An import in any other form than our formatter's stays as it is, and only loads more. */
export function importRewriter(packages: string): (source: string) => string {
  const origins = new Map<string, ReadonlyMap<string, string>>();
  return (source) =>
    source.replace(IMPORT, (_, list: string, name: string) => {
      const files = origins.get(name) ?? exportedFrom(resolve(packages, name, 'src'));
      origins.set(name, files);
      return valuesIn(list)
        .map((item) => {
          const file = files.get(item.replace(/ as .*/, '')) ?? `@hashroll/${name}`;
          return `import { ${item} } from ${JSON.stringify(file)};`;
        })
        .join(' ');
    });
}

/** The file of each name that an index passes on unchanged. */
function exportedFrom(folder: string): Map<string, string> {
  const index = resolve(folder, 'index.ts');
  const exports = existsSync(index) ? [...readFileSync(index, 'utf8').matchAll(EXPORT)] : [];
  return new Map(
    exports.flatMap(([, list = '', file = '']) =>
      valuesIn(list).map((name) => [name, resolve(folder, file)]),
    ),
  );
}

function valuesIn(list: string): string[] {
  return list
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '' && !item.startsWith('type '));
}
