import { HashrollError, isHashrollError, toHashrollError } from '@hashroll/errors';
import { printable } from './printable';
import { readable } from './readable';

/** What a command found or did. The app writes it out. */
export interface Report {
  /** For `--json`. */
  readonly document: object;
  /** For people. */
  readonly text: string;
  /** Set if `text` is a file for another program, which must be written as it is. */
  readonly isFile?: boolean | undefined;
  /** Set if `text` is such a file, and even the blanks and line ends at its end must stay. */
  readonly isExact?: boolean | undefined;
  readonly problems?: readonly Problem[];
  /** If these two are not given, the most severe problem decides them. */
  readonly error?: HashrollError | undefined;
  readonly exitCode?: number;
}

export interface Problem {
  readonly service?: string;
  readonly error: HashrollError;
}

/** The list in a command's JSON, where that is not `services`. */
const LISTS = new Map(Object.entries({ plan: 'plans', history: 'releases', prune: 'images' }));

/** For a command that threw. Its JSON still has its list, so that a script can always read that. */
export function failure(thrown: unknown, command = ''): Report {
  const document = { [LISTS.get(command) ?? 'services']: [] };
  return { document, text: '', problems: [{ error: toHashrollError(thrown) }] };
}

export function exitCodeOf({ code }: HashrollError): number {
  if (code.startsWith('INVALID_')) return 2;
  return code.startsWith('REFUSED_') ? 3 : 1;
}

/** The error and the exit code that stand for the whole report. */
export function conclude(report: Report): { error: HashrollError | undefined; exitCode: number } {
  const error = report.error ?? mostSevere(report.problems ?? []);
  return { error, exitCode: report.exitCode ?? (error ? exitCodeOf(error) : 0) };
}

/** The message, the hint and, for a bug of ours, the stack. A hint keeps whole digests, as it may be copied. */
export function errorLines(error: HashrollError): string[] {
  const trace = error.code === 'UNEXPECTED' && error.cause instanceof Error ? error.cause.stack : undefined;
  const rest = [error.hint, trace].flatMap((text) => text?.split('\n').map(printable) ?? []);
  return [...error.message.split('\n').map(readable), ...rest];
}

/** One problem for all the services that have the same error, as when the registry is down. */
export function distinctProblems({ problems = [] }: Report): Problem[] {
  const merged = new Map<string, Problem>();
  const reported = new Set(problems.map(({ error }) => error));
  for (const { service, error: whole } of problems) {
    const error = withoutReportedCause(whole, reported);
    const key = JSON.stringify([error.code, error.message, error.hint]);
    const names = [merged.get(key)?.service, service].filter(Boolean).join(', ');
    merged.set(key, { ...(names && { service: names }), error });
  }
  return withoutRepeatedCauses([...merged.values()]);
}

/** A message is "subject: cause", and services with subjects of their own may still share the cause. */
function withoutRepeatedCauses(problems: readonly Problem[]): Problem[] {
  const firstWith = new Map<string, string>();
  return problems.map((problem) => {
    const { service, error } = problem;
    const [, subject, cause] = /^(.+?): (.+)$/s.exec(error.message) ?? [];
    if (!service || !cause) return problem;
    const key = JSON.stringify([error.code, cause, error.hint]);
    const first = firstWith.get(key);
    if (first) return { service, error: new HashrollError(error.code, `${subject}: as for ${first}`) };
    firstWith.set(key, service);
    return problem;
  });
}

/** The error of a service whose parent failed quotes the parent's, which may be a problem of its own. */
function withoutReportedCause(error: HashrollError, reported: ReadonlySet<HashrollError>): HashrollError {
  for (let { cause } = error; isHashrollError(cause); cause = cause.cause) {
    const quote = `: ${cause.message}`;
    if (reported.has(cause) && error.message.endsWith(quote))
      return new HashrollError(error.code, error.message.slice(0, -quote.length));
  }
  return error;
}

/** An outage outranks a refusal, since the refusal alone would suggest that all else went well. */
function mostSevere(problems: readonly Problem[]): HashrollError | undefined {
  return problems.map(({ error }) => error).sort((a, b) => exitCodeOf(a) - exitCodeOf(b))[0];
}
