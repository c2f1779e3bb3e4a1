import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const packages = fileURLToPath(new URL('packages', import.meta.url));
const integration = '**/*.integration.test.ts';
const system = '**/*.system.test.ts';
const ignored = ['**/node_modules/**', '**/dist/**', '.tools/**'];
const globalSetup = ['packages/testkit/src/bundle.ts'];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^@hashroll\/testkit\/(.+)$/, replacement: `${packages}/testkit/src/$1.ts` },
      { find: /^@hashroll\/([^/]+)$/, replacement: `${packages}/$1/src/index.ts` },
    ],
  },
  test: {
    // More than two cores can keep busy, as many tests wait for a server or a clock.
    maxWorkers: 4,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // The registry, the builders, Helm and the cluster are written in Go, and spend less time collecting garbage.
    env: { GOGC: '400' },
    setupFiles: ['packages/testkit/src/setup.ts'],
    projects: [
      { extends: true, test: { name: 'unit', exclude: [integration, system, ...ignored] } },
      { extends: true, test: { name: 'integration', include: [integration], exclude: ignored, globalSetup } },
      {
        extends: true,
        test: {
          name: 'system',
          include: [system],
          exclude: ignored,
          globalSetup,
          // Most files wait more than they compute, but one may run a whole cluster, and four of those starve.
          maxWorkers: 3,
          // A case that takes 40 s alone has taken 120 s beside two other files.
          testTimeout: 300_000,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
