import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { inheritedEnvironment } from './machine';
import { scratch } from './scratch';

/** The bundled CLI, which the integration tests build before they start. */
export const CLI: string = fileURLToPath(new URL('../../../apps/cli/dist/hashroll.js', import.meta.url));

export interface CliOptions {
  readonly cwd?: string;
  /** Its whole environment, apart from `inheritedEnvironment` and an empty HOME. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly input?: string;
}

export interface CliRun {
  readonly exitCode: number | undefined;
  readonly stdout: string;
  readonly stderr: string;
  /** Its stdout, parsed. */
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into it freely
  readonly json: any;
}

export function cliEnvironment(env: CliOptions['env']): NodeJS.ProcessEnv {
  return { ...inheritedEnvironment(), HOME: scratch(), AWS_EC2_METADATA_DISABLED: 'true', ...env };
}

/** Runs the CLI as a user would, away from this machine's logins and CI variables. */
export async function hashroll(args: readonly string[], options: CliOptions = {}): Promise<CliRun> {
  const { exitCode, stdout, stderr } = await execa(process.execPath, [CLI, ...args], {
    cwd: options.cwd ?? scratch(),
    env: cliEnvironment(options.env),
    extendEnv: false,
    input: options.input ?? '',
    reject: false,
  });
  return {
    exitCode,
    stdout,
    stderr,
    get json() {
      return JSON.parse(stdout);
    },
  };
}

const LIST_MODULES = `process.on('exit', () =>
  require('node:fs').writeFileSync(__dirname + '/loaded', JSON.stringify(Object.keys(require.cache))));`;

/** The text of the files that the CLI has loaded. `run` must give it these variables. */
export async function loadedCode(run: (env: Record<string, string>) => Promise<unknown>): Promise<string> {
  const spy = scratch({ 'list.cjs': LIST_MODULES });
  await run({ NODE_OPTIONS: `--require=${spy}/list.cjs` });
  const files: string[] = JSON.parse(readFileSync(`${spy}/loaded`, 'utf8'));
  return files.map((file) => readFileSync(file, 'utf8')).join('\n');
}
