import { writeFile } from 'node:fs/promises';
import { defineConfig } from 'tsup';
import { toCommonJs } from '../../scripts/to-commonjs';
import { app, hashWorker } from '../../tsup.base';
import manifest from './package.json';

export default defineConfig({
  ...app,
  entry: { hashroll: 'src/main.ts', ...hashWorker },
  define: { HASHROLL_VERSION: JSON.stringify(manifest.version) },
  esbuildPlugins: [...(app.esbuildPlugins ?? []), toCommonJs],
  // So that a copy of the folder runs wherever it is put.
  onSuccess: () => writeFile('dist/package.json', '{ "type": "commonjs" }\n'),
});
