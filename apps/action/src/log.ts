import { type AnnotationProperties, error as annotateError, info, warning } from '@actions/core';
import { createLogProgress } from '@hashroll/present/log-progress';
import { printable, withoutCiCommands } from '@hashroll/present/printable';
import type { Progress } from '@hashroll/present/progress';
import { errorLines, type Problem } from '@hashroll/present/report';

export function log(text: string): void {
  info(withoutCiCommands(printable(text)));
}

/** Progress in the step's log, with each warning as an annotation. */
export function createProgress(): Progress {
  return createLogProgress({
    line: log,
    warn: (text, code, hint) =>
      warning(`${text}${code ? ` [${code}]` : ''}${hint ? `\n${hint}` : ''}`, { title: 'hashroll' }),
  });
}

/** `inWorkspace` turns a path that the user gave into the one that GitHub knows. */
export function annotate({ service, error }: Problem, inWorkspace: (path: string) => string): void {
  const [, file, line] = (error.code === 'INVALID_CONFIG' && /^(.+?):(\d+)[: ]/.exec(error.message)) || [];
  const place: AnnotationProperties = file ? { file: inWorkspace(file), startLine: Number(line) } : {};
  annotateError(`${service ? `${service}: ` : ''}${errorLines(error).join('\n')}`, {
    title: error.code,
    ...place,
  });
}
