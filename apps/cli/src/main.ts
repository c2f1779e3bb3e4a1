#!/usr/bin/env node
import { HashrollError } from '@hashroll/errors';
import { completeHints } from '@hashroll/present/complete-hints';
import { interruptSignal } from '@hashroll/present/interrupt';
import { failure, type Report } from '@hashroll/present/report';
import { CommanderError } from 'commander';
import { refuseFlagAsValue } from './option-values';
import { print } from './print';
import { createProgram } from './program';
import { createProgress } from './progress';
import { usageError } from './usage-error';

async function main(argv: readonly string[]): Promise<void> {
  const progress = createProgress(process.stderr, process.env);
  const signal = interruptSignal();

  let report: Report | undefined;
  const program = createProgram(async (run) => {
    report = await run({ cwd: workingDirectory(), env: { ...process.env }, signal, progress });
  });
  let flags: { env?: string; config?: string } = {};
  program.hook('preAction', (_, command) => {
    refuseFlagAsValue(command, argv);
    flags = command.opts();
  });
  try {
    await program.parseAsync(argv, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return;
    report = failure(error instanceof CommanderError ? usageError(error, argv) : error, argv[0]);
  }
  progress.stop();
  if (!report) return;
  const completed = completeHints(report, { environment: flags.env, config: flags.config });
  // Read from argv, so that a command line that can't be parsed is answered in JSON too.
  print(completed, { json: argv.includes('--json'), recent: progress.recent });
}

function workingDirectory(): string {
  try {
    return process.cwd();
  } catch (cause) {
    throw new HashrollError('INVALID_USAGE', 'the working directory no longer exists', {
      hint: 'Change to it again, or to another.',
      cause,
    });
  }
}

// The Kubernetes client loads punycode, and a user can do nothing about Node's warning.
process.noDeprecation = true;
// Some failures come outside any call of ours: a full disk under stdout, or no memory for Node's HTTP client.
process.on('uncaughtException', (error) => {
  print(failure(error, process.argv[2]), { json: process.argv.includes('--json') });
  process.exit();
});
void main(process.argv.slice(2));
