import { stripVTControlCharacters } from 'node:util';
import { HashrollError, redact } from '@hashroll/errors';
import type { BuilderOptions } from './builder';

export interface BuildStep {
  /** What an error calls it. */
  readonly name: string;
  readonly command: readonly [string, ...string[]];
  /** Its whole environment. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Text that must not reach the output. */
  readonly masked: readonly string[];
}

const TAIL_LINES = 15;

/** For builders: runs a program, passing its output on with secrets masked. */
export async function runBuildStep(step: BuildStep, { signal, onEvent }: BuilderOptions): Promise<void> {
  const { execa } = await import('execa');
  const [program, ...args] = step.command;
  let tail: string[] = [];
  // biome-ignore lint/correctness/useYield: execa keeps only the lines that are yielded
  function* show(raw: unknown) {
    const line = redact(stripVTControlCharacters(String(raw)), step.masked).trimEnd();
    if (line === '') return;
    tail = [...tail.slice(1 - TAIL_LINES), line];
    onEvent?.({ type: 'output', line });
  }
  const stdio = ['ignore', show, show] as const;
  const ended = await execa(program, args, {
    env: step.env,
    extendEnv: false,
    stdio,
    reject: false,
    cancelSignal: signal,
  });
  signal?.throwIfAborted();
  if (!ended.failed) return;
  // execa's own message would quote the build args.
  const how = ended.signal ?? ended.code ?? `exit code ${ended.exitCode}`;
  throw new HashrollError('BUILD_FAILED', `${step.name} failed with ${how}`, {
    hint: tail.join('\n') || undefined,
  });
}
