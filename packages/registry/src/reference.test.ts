import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isLoopback, parseReference } from './reference';

const digest = `sha256:${'a'.repeat(64)}`;

it.each([
  ['alpine', { repository: 'docker.io/library/alpine' }],
  ['team/app:1', { repository: 'docker.io/team/app', tag: '1' }],
  ['index.docker.io/alpine', { repository: 'docker.io/library/alpine' }],
  ['localhost/app', { host: 'localhost', path: 'app' }],
  ['Registry.Example:5000/a/b__c--d', { host: 'registry.example:5000', path: 'a/b__c--d' }],
  [`[::1]:5000/app:v1.0@${digest}`, { host: '[::1]:5000', tag: 'v1.0', digest }],
])('reads %s', (text, fields) => expect(parseReference(text)).toMatchObject(fields));

it.each([
  '',
  'r.example/',
  'r.example/App',
  'r.example/a//b',
  'r.example/a/../b',
  'r.example/a?x=1',
  'r.example/a\n',
  'r.example:99999/a',
  'r.example/a:',
  'r.example/a:-1',
  'r.example/a@sha256:abc',
  'https://r.example/a',
  `r.example/a:${'t'.repeat(129)}`,
  `r.example/${'a'.repeat(250)}`,
])('refuses %j', (text) => {
  expect(() => parseReference(text)).toThrow(expect.objectContaining({ code: 'INVALID_REFERENCE' }));
});

it('says where to get a digest that was copied from the text output', () => {
  expect(() => parseReference(`r.example/a@${digest.slice(0, 19)}`)).toThrow(
    expect.objectContaining({ hint: expect.stringContaining('--json') }),
  );
});

it.each([
  'me:hunter2@r.example/a',
  'https://me:hunter2@r.example/a',
  'me:hunter2/@x@r.example',
  `me:hunter2@r.example/a@${digest}`,
])('does not repeat the password in %s', (text) =>
  expect(() => parseReference(text)).toThrow(/^"\*\*\*@r\.example/),
);

it('reads back whatever is put together from valid parts', () => {
  const parts = fc.record(
    {
      host: fc.tuple(fc.domain({ size: '-1' }), fc.constantFrom('', ':5000')).map((pair) => pair.join('')),
      path: fc.stringMatching(/^[a-z0-9]{1,8}([._/-][a-z0-9]{1,8}){0,5}$/),
      tag: fc.stringMatching(/^\w[\w.-]{0,127}$/),
      digest: fc.stringMatching(/^sha256:[0-9a-f]{64}$/),
    },
    { requiredKeys: ['host', 'path'] },
  );
  fc.assert(
    fc.property(parts, ({ host, path, tag, digest }) => {
      const text = `${host}/${path}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
      expect(parseReference(text)).toEqual({ host, path, repository: `${host}/${path}`, tag, digest });
    }),
  );
});

it('accepts only what stays itself inside a URL', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b.c', 'b.c/', ...'/.:@_-1A%?#\\ ') });
  fc.assert(
    fc.property(text, (name) => {
      let reference: ReturnType<typeof parseReference>;
      try {
        reference = parseReference(name);
      } catch (error) {
        return void expect(error.code).toBe('INVALID_REFERENCE');
      }
      expect(new URL(`https://${reference.repository}`).pathname).toBe(`/${reference.path}`);
      expect(parseReference(reference.repository).repository).toBe(reference.repository);
    }),
    { numRuns: 2000 },
  );
});

it('knows loopback from its look-alikes', () => {
  const loopback = ['localhost:5000', '127.0.0.1', '127.1.2.3:80', '[::1]:5000'];
  expect([...loopback, 'localhost.example', '127.0.0.1.example', '128.0.0.1'].filter(isLoopback)).toEqual(
    loopback,
  );
});
