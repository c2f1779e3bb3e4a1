import { serve } from '@hashroll/testkit/http-server';
import { scratch, writeTree } from '@hashroll/testkit/scratch';
import { expect, onTestFinished, test } from 'vitest';
import { gitlabPipeline } from './gitlab-pipeline';
import { pipelineImages } from './pipeline-images';
import { prepareBuilds } from './prepare-builds';

const CODES = ['PIPELINE_NOT_DRY', 'JOB_WILL_FAIL', 'DOTENV_LIMIT'];

test.each([
  [[], ['JOB_WILL_FAIL', 'PIPELINE_NOT_DRY', 'JOB_WILL_FAIL', 'DOTENV_LIMIT']],
  [CODES, []],
])('with ignoreWarnings: %j, the jobs of a pipeline warn of %j', async (ignoreWarnings, expected) => {
  const empty = await serve(
    (request, response) => void response.writeHead(request.url === '/v2/' ? 200 : 404).end(),
  );
  onTestFinished(empty.stop);
  const names = Array.from({ length: 21 }, (_, index) => `s${index}`);
  const services = Object.fromEntries(
    names.map((name) => [name, { image: `${empty.host}/${name}`, context: 'app' }]),
  );
  const config = { ignoreWarnings, services, environments: { production: { build: 'never' } } };
  const cwd = scratch({ 'hashroll.yaml': JSON.stringify(config), 'app/Dockerfile': 'FROM scratch\n' });
  const warnings = [];
  const onEvent = ({ event }) => CODES.includes(event.code) && warnings.push(event.code);
  const options = { cwd, env: {}, flags: [], onEvent };

  const refused = { ...options, services: ['s0'], environment: 'production', dryRun: true };
  await gitlabPipeline({ ...refused, resolveHits: true });
  await prepareBuilds(refused);
  writeTree(cwd, { 'child.yml': (await gitlabPipeline(options)).yaml });
  await pipelineImages({ ...options, pipeline: 'child.yml' });
  expect(warnings).toEqual(expected);
});
