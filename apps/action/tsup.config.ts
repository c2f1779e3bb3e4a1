import { defineConfig } from 'tsup';
import { app, hashWorker } from '../../tsup.base';

export default defineConfig({
  ...app,
  entry: { main: 'src/main.ts', ...hashWorker },
  // Bundled CommonJS packages call require for Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  // A release has no package.json to say that its files are modules.
  outExtension: () => ({ js: '.mjs' }),
});
