import { HashrollError } from '@hashroll/errors';
import type { Report } from './report';

/** What the user gave the command, and another command needs too in order to act on the same thing. */
export interface Invocation {
  readonly environment: string | undefined;
  readonly config: string | undefined;
}

const COMMAND = /\b(hashroll [a-z]+(?: \w[\w.-]*)?) --env (\S+)/g;

/**
 * Makes the commands in a report's hints fit to paste. An adapter knows no environment, so its hints say
 * `--env ENV`, and only the app knows how the config file was named.
 */
export function completeHints(report: Report, { environment, config }: Invocation): Report {
  if (environment === undefined && config === undefined) return report;
  const configFlag = config === undefined ? '' : ` --config ${toShellWord(config)}`;
  const complete = (hint: string) =>
    hint.replace(COMMAND, (_, command: string, name: string) => {
      const filled = name === 'ENV' && environment !== undefined ? toShellWord(environment) : name;
      return `${command} --env ${filled}${configFlag}`;
    });
  const completeError = ({ code, message, hint, cause }: HashrollError) =>
    new HashrollError(code, message, { hint: hint && complete(hint), cause });
  const inJson = (key: string, value: unknown) =>
    key === 'hint' && typeof value === 'string' ? complete(value) : value;

  const { document, problems = [], error } = report;
  // Without an error, no hint names a command. Some of those reports are very large.
  if (problems.length === 0 && !error) return report;
  return {
    ...report,
    document: JSON.parse(JSON.stringify(document, inJson)),
    problems: problems.map((problem) => ({ ...problem, error: completeError(problem.error) })),
    error: error && completeError(error),
  };
}

function toShellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
