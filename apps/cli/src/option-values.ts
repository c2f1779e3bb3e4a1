import { HashrollError } from '@hashroll/errors';
import type { Command } from 'commander';

/**
 * Commander takes whatever follows an option as its value, even a flag. So `--skip-gates --dry-run` would
 * deploy, and `--reason $EMPTY --revoke` would approve.
 */
export function refuseFlagAsValue(command: Command, argv: readonly string[]): void {
  const flags = [
    '-h',
    '--help',
    ...command.options.flatMap(({ short, long }) => [short ?? [], long ?? []].flat()),
  ];
  const isFlag = (word: string) => flags.some((flag) => spelling(flag) === spelling(word));
  for (const [index, word] of argv.entries()) {
    if (word === '--') return;
    const option = command.options.find(({ long, short }) => word === long || word === short);
    const next = argv[index + 1] ?? '';
    if (!option?.required || !isFlag(next)) continue;
    throw new HashrollError('INVALID_USAGE', `option '${option.flags}' needs a value before ${next}`, {
      hint: `For a value that starts with a dash, write ${option.long}=VALUE.`,
    });
  }
}

/** Takes `--dryrun` and `--dry_run` for `--dry-run`, and `--env=staging` for `--env`. */
function spelling(word: string): string {
  return word.replace(/=.*/s, '').replace(/(?<=\w)[-_]/g, '');
}
