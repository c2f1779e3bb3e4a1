import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

/** Where a program is on the PATH. */
export function which(program: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

/** For `describe.skipIf`: whether any of these programs is missing. */
export function lacks(...programs: string[]): boolean {
  return programs.some((program) => which(program) === undefined);
}

export const isRoot: boolean = process.getuid?.() === 0;

/** Upstream test data is kept outside the repository, in the folder that HASHROLL_CASES names. */
export function readCases(file: string): unknown {
  const folder = process.env.HASHROLL_CASES;
  return folder ? JSON.parse(readFileSync(join(folder, file), 'utf8')) : undefined;
}

/** A program that scripts/setup.sh installed from conda-forge, such as `images/bin/crane`. */
export function tool(path: string): string | undefined {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
  const full = join(process.env.HASHROLL_TOOLS ?? join(cache, 'hashroll/tools'), path);
  return existsSync(full) ? full : undefined;
}

/** All that a program under test gets of this process's variables. The tests' config sets GOGC. */
export function inheritedEnvironment(): NodeJS.ProcessEnv {
  return { PATH: process.env.PATH, GOGC: process.env.GOGC };
}
