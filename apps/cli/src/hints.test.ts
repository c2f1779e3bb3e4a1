import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { createProgram } from './program';

const PACKAGES = fileURLToPath(new URL('../../../packages', import.meta.url));
/** Comments, and the annotation that says what has changed a Kubernetes workload. */
const NO_ADVICE = /^\s*(\/\/|\/?\*)|changeCause/;

function sourceLines(): string[] {
  return readdirSync(PACKAGES)
    .filter((name) => name !== 'testkit')
    .flatMap((name) => {
      const folder = join(PACKAGES, name, 'src');
      return readdirSync(folder, { recursive: true, encoding: 'utf8' })
        .filter((file) => /(?<!\.test)\.ts$/.test(file))
        .flatMap((file) => readFileSync(join(folder, file), 'utf8').split('\n'));
    });
}

test('advice that names a command gives the --env that it needs, and no full stop to paste', () => {
  vi.stubGlobal('HASHROLL_VERSION', '0.0.0');
  const names = createProgram(async () => {})
    .commands.filter(({ options }) => options.some(({ long, mandatory }) => long === '--env' && mandatory))
    .map((command) => command.name());
  const mention = new RegExp(`hashroll (${names.join('|')})\\b.*?(?=['\`]|\\\\n|$)`, 'g');
  const commands = sourceLines().flatMap((line) => (NO_ADVICE.test(line) ? [] : (line.match(mention) ?? [])));
  expect(commands).toContain('hashroll rollback --env ENV');
  expect(commands.filter((command) => !/^hashroll \w+( \S+)? --env .*[^.]$/.test(command))).toEqual([]);
});
