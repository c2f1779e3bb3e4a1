import { runAction } from '@hashroll/testkit/action';
import { hashroll } from '@hashroll/testkit/cli';
import { scratch } from '@hashroll/testkit/scratch';
import { test } from 'vitest';

const HELM = 'via: { helm: { release: shop, chart: chart } }';
const API = 'kubernetes: { deployment: api }';

test.concurrent.for([
  ['set without via', 'atomic: true', `${API}, set: { image: "{reference}" }`, /set needs a via/],
  ['a placeholder without quotes', HELM, `${API}, set: { image: {reference} }`, /set\.image.*quote/s],
  ['an unknown placeholder', HELM, `${API}, set: { image: "{reference}{tag}" }`, /may have only/],
  ['no digest', HELM, `${API}, set: { image: "{repository}" }`, /needs a value with/],
  [
    'two owners',
    'via: { helm: { release: a, chart: b }, git: { repository: c, file: d } }',
    API,
    /helm.*git/,
  ],
  ['an empty via', 'via: {}', API, /helm.*git/],
])('via: %s is an error in the config', async ([, via, target, message], { expect }) => {
  const cwd = scratch({
    Dockerfile: 'FROM scratch\n',
    'hashroll.yaml': `services:
  api: { image: registry.invalid/api }
environments:
  staging:
    ${via}
    targets:
      api: { ${target} }
`,
  });
  const { exitCode, stderr } = await hashroll(['deploy', '--env', 'staging'], { cwd });
  expect([exitCode, stderr]).toEqual([2, expect.stringMatching(message)]);
});

test.concurrent("an adapter's hint names the environment and the config file", async ({ expect }) => {
  const cwd = scratch({
    Dockerfile: 'FROM scratch\n',
    'shop.yaml': `services:
  api: { image: registry.invalid/api }
environments:
  staging:
    via: { helm: { release: shop, chart: chart, args: [--dry-run] } }
    targets:
      api: { ${API} }
`,
  });
  const command = 'hashroll deploy --env staging --config shop.yaml --dry-run';
  const { stderr, json } = await hashroll(['deploy', '-e', 'staging', '-c', 'shop.yaml', '--json'], { cwd });
  const { log } = await runAction(
    { command: 'deploy', environment: 'staging', config: 'shop.yaml' },
    { cwd },
  );
  for (const text of [stderr, json.error.hint, log]) expect(text).toContain(command);
});
