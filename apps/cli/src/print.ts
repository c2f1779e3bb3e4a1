import { jsonWithoutCiCommands, withoutCiCommands } from '@hashroll/present/printable';
import { conclude, distinctProblems, errorLines, type Problem, type Report } from '@hashroll/present/report';
import { colours } from './terminal';

interface Options {
  readonly json: boolean;
  /** The lines that progress has just written. */
  readonly recent?: readonly string[];
}

export function print(report: Report, { json, recent = [] }: Options): void {
  const problems = distinctProblems(report);
  const { error, exitCode } = conclude(report);
  const output = json
    ? `${jsonWithoutCiCommands(JSON.stringify({ ...report.document, error }, undefined, 2))}\n`
    : textOf(report);

  process.exitCode = exitCode;
  if (output) process.stdout.write(output);
  for (const problem of problems) process.stderr.write(`${withoutCiCommands(describe(problem, recent))}\n`);
}

function textOf({ text, isFile, isExact }: Report): string {
  if (isExact) return text;
  const lines = (isFile ? text : withoutCiCommands(text)).trimEnd();
  return lines && `${lines}\n`;
}

function describe({ service, error }: Problem, recent: readonly string[]): string {
  const { red } = colours(process.stderr, process.env);
  const [first, ...rest] = errorLines(error);
  // A failed build quotes the builder's last lines, which helps only once they have scrolled away.
  // They may be another service's: a parent's, or those of one with equal inputs.
  const isInView = (line: string | undefined) => recent.some((shown) => shown.endsWith(` | ${line}`));
  const unseen = isInView(rest[0]) ? rest.filter((line) => !isInView(line)) : rest;
  return [`${red(`${service ?? 'hashroll'}:`)} ${first}`, ...unseen].join('\n  ');
}
