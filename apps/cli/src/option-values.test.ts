import { Command } from 'commander';
import { expect, test } from 'vitest';
import { refuseFlagAsValue } from './option-values';

const command = new Command().option('-e, --env <name>').option('--skip-gates <reason>').option('--dry-run');
const check = (line: string) => () => refuseFlagAsValue(command, line.split(' '));

test.each(['--dry-run', '--dryrun', '--env=staging', '-e', '--help', '-h'])('%s is not a value', (flag) => {
  expect(check(`--skip-gates ${flag}`)).toThrow(
    `option '--skip-gates <reason>' needs a value before ${flag}`,
  );
});

test.each([
  '--skip-gates outage --dry-run',
  '--dry-run --env staging',
  '--skip-gates=--dry-run',
  '--skip-gates -',
  '--skip-gates -5%',
  '--skip-gates --no-flag-of-ours',
  '-- --skip-gates --dry-run',
])('%s is accepted', (line) => {
  expect(check(line)).not.toThrow();
});
