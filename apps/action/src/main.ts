import { statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { setOutput } from '@actions/core';
import { completeHints } from '@hashroll/present/complete-hints';
import { interruptSignal } from '@hashroll/present/interrupt';
import { conclude, distinctProblems, failure } from '@hashroll/present/report';
import { chooseCommand, commandName } from './choose-command';
import { flag, invalidInput, text } from './inputs';
import { renderSummary, writeSummary } from './job-summary';
import { annotate, createProgress, log } from './log';
import { code } from './markdown';
import { readSecrets } from './secrets';
import type { StepResult } from './step';

async function main(): Promise<void> {
  const cwd = resolve(text('working-directory') ?? '.');
  let masked: readonly string[] = [];
  let title = 'hashroll';
  let wantsSummary = true;
  let result: StepResult;
  try {
    const secrets = readSecrets(process.env);
    masked = secrets.masked;
    wantsSummary = flag('summary') ?? true;
    const command = chooseCommand();
    title = `hashroll ${commandName()} ${code(text('environment'))} ${flag('dry-run') ? '(dry run)' : ''}`;
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw invalidInput('working-directory', `names ${cwd}, which is not a folder`);
    result = await command({
      cwd,
      env: { ...process.env },
      signal: interruptSignal(),
      progress: createProgress(),
      secrets,
    });
  } catch (error) {
    result = { report: failure(error, commandName()), outputs: { outcome: 'error' }, summary: [] };
  }

  const { outputs } = result;
  const report = completeHints(result.report, { environment: text('environment'), config: text('config') });
  const { error, exitCode } = conclude(report);
  process.exitCode = exitCode;
  if (report.text) for (const line of report.text.split('\n')) log(line);
  for (const problem of distinctProblems(report))
    annotate(problem, (path) => relative('.', resolve(cwd, path)));
  for (const [name, value] of Object.entries({ ...outputs, json: { ...report.document, error } })) {
    if (value !== undefined) setOutput(name, value);
  }
  if (wantsSummary) await writeSummary(renderSummary(title.trim(), { ...result, report }, masked));
}

// The Kubernetes client loads punycode, and a workflow's author can do nothing about Node's warning.
process.noDeprecation = true;
await main();
