import type { Options } from 'tsup';

const PRELUDE = "'use strict';const importMetaUrl=require('node:url').pathToFileURL(__filename).href;";

/**
 * Rewrites each chunk of a bundle as compact CommonJS, which Node loads faster than ES modules. esbuild can
 * split only those, so this comes afterwards.
 */
export const toCommonJs: NonNullable<Options['esbuildPlugins']>[number] = {
  name: 'to-commonjs',
  setup(build) {
    build.onEnd(async ({ outputFiles = [] }) => {
      for (const [index, file] of outputFiles.entries()) {
        if (!file.path.endsWith('.js')) continue;
        const { code } = await build.esbuild.transform(file.text, {
          format: 'cjs',
          platform: 'node',
          target: build.initialOptions.target,
          supported: { 'dynamic-import': false },
          banner: file.text.includes('import.meta.url') ? PRELUDE : "'use strict';",
          define: { 'import.meta.url': 'importMetaUrl' },
          minify: true,
        });
        outputFiles[index] = { ...file, text: code, contents: Buffer.from(code) };
      }
    });
  },
};
