import { resolve } from 'node:path';
import type { Options } from 'tsup';
import { directImports } from './scripts/direct-imports';
import { licenceNotices } from './scripts/licence-notices';

const node: Options = { target: 'node20.19', removeNodeProtocol: false, clean: true };

/** How every published library is built: for `import` and `require`, with types for both. */
export const library: Options = {
  ...node,
  entry: ['src/index.ts'],
  format: ['esm', 'cjs'],
  // This has Rollup write the CommonJS. In esbuild's, the default import of an ES module is its namespace.
  treeshake: true,
  // With the root as base, other packages' types come from their sources, so builds need no order.
  dts: { compilerOptions: { baseUrl: '../..', noCheck: true } },
};

/** The entry for the worker threads of `@hashroll/hash`. Whatever holds that package's code emits it too. */
export const hashWorker: Record<string, string> = {
  'hashroll-worker': '../../packages/hash/src/digest/hashroll-worker.ts',
};

/**
 * The Kubernetes client doesn't declare that its modules have no side effects. A bundle would otherwise hold, and
 * load at each start, a class for every type of the API, though we use only `KubeConfig`.
 */
const shakeKubernetesClient: NonNullable<Options['esbuildPlugins']>[number] = {
  name: 'shake-kubernetes-client',
  setup(build) {
    build.onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) =>
      /@kubernetes[\\/]client-node[\\/]dist/.test(resolveDir)
        ? { path: resolve(resolveDir, path), sideEffects: false }
        : undefined,
    );
  },
};

/** How the CLI and the Action are bundled, to run without node_modules. */
export const app: Options = {
  ...node,
  format: 'esm',
  // One chunk for each dynamic import, so that a command loads only what it needs.
  splitting: true,
  // The bundled AWS SDK is one that supports Node 20, so its notice about later ones is not for our users.
  env: { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' },
  esbuildPlugins: [directImports, licenceNotices, shakeKubernetesClient],
};
