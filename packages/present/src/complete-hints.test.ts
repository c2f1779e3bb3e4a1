import { HashrollError } from '@hashroll/errors';
import { expect, test } from 'vitest';
import { completeHints } from './complete-hints';
import { conclude, failure } from './report';
import { rolloutReport } from './rollout-report';

test.each([
  ['Undo it: hashroll rollback --env ENV', 'staging', undefined, 'Undo it: hashroll rollback --env staging'],
  ['hashroll approve --env staging', 'production', undefined, 'hashroll approve --env staging'],
  ['hashroll approve --env ENV', undefined, 'a.yaml', 'hashroll approve --env ENV --config a.yaml'],
  [
    'hashroll history --env ENV\nhashroll deploy SERVICE --env ENV --image REF',
    'qa',
    "$& it's.yaml",
    "hashroll history --env qa --config '$& it'\\''s.yaml'\n" +
      "hashroll deploy SERVICE --env qa --config '$& it'\\''s.yaml' --image REF",
  ],
  ['docker run --env ENV', 'staging', 'a.yaml', 'docker run --env ENV'],
])('completes %j', (hint, environment, config, expected) => {
  const report = failure(new HashrollError('REFUSED_LOCKED', 'no', { hint }), {});
  const { error, exitCode } = conclude(completeHints(report, { environment, config }));
  expect([error?.hint, exitCode]).toEqual([expected, 3]);
});

test("completes a release's errors and notices in its JSON too", () => {
  const hint = 'hashroll rollback --env ENV';
  const error = new HashrollError('ROLLBACK_FAILED', 'no', { hint });
  const report = rolloutReport([{ name: 'api', outcome: 'failed', error, notices: [{ hint }] }]);
  const completed = { hint: 'hashroll rollback --env qa' };
  expect(completeHints(report, { environment: 'qa', config: undefined })).toMatchObject({
    document: { services: [{ error: completed, notices: [completed] }] },
    problems: [{ service: 'api', error: completed }],
    error: completed,
    exitCode: 5,
  });
});
