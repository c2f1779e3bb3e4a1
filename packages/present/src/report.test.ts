import { HashrollError } from '@hashroll/errors';
import { expect, test } from 'vitest';
import { distinctProblems, errorLines, failure } from './report';

const base = new HashrollError('BUILD_FAILED', 'buildah exited 1', { hint: 'no such file' });
const childOf = (parent, cause) =>
  new HashrollError('PARENT_FAILED', `it is built from ${parent}, which failed: ${cause.message}`, {
    hint: cause.hint,
    cause,
  });
const printed = (errors) =>
  distinctProblems({ problems: Object.entries(errors).map(([service, error]) => ({ service, error })) }).map(
    ({ service, error }) => `${service}: ${errorLines(error).join(' / ')}`,
  );

test("a parent's failure is given once, however many are built from it", () => {
  const [api, web] = [childOf('base', base), childOf('base', base)];
  expect(printed({ api, web, cron: childOf('tools', childOf('base', base)), base })).toEqual([
    'api, web: it is built from base, which failed',
    'cron: it is built from tools, which failed: it is built from base, which failed',
    'base: buildah exited 1 / no such file',
  ]);
});

test('it is quoted if the parent was not chosen', () => {
  expect(printed({ api: childOf('base', base) })).toEqual([
    'api: it is built from base, which failed: buildah exited 1 / no such file',
  ]);
});

test('a cause that several targets share is given once', () => {
  const refused = (name, cause = 'no nginx runs') =>
    new HashrollError('REFUSED_PREFLIGHT', `upstream ${name}: ${cause}`, { hint: 'Start it.' });
  expect(printed({ api: refused('a'), web: refused('w'), cron: refused('c', 'it is empty') })).toEqual([
    'api: upstream a: no nginx runs / Start it.',
    'web: upstream w: as for api',
    'cron: upstream c: it is empty / Start it.',
  ]);
});

test.each([
  [`sha256:${'a'.repeat(64)}.`, 'sha256:aaaaaaaaaaaa.'],
  [`sha512:${'a'.repeat(128)}`, 'sha512:aaaaaaaaaaaa'],
  ...[63, 65].map((length) => Array(2).fill(`sha256:${'a'.repeat(length)}`)),
])('an error shows %s as %s', (digest, shown) => {
  expect(errorLines(new HashrollError('INVALID_REFERENCE', digest))).toEqual([shown]);
});

test.each([
  ['prune', { images: [] }],
  ['deploy', { services: [] }],
])('after %s has thrown, its JSON has %j', (command, document) => {
  expect(failure(base, command).document).toEqual(document);
});
