import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { HashrollError } from '@hashroll/errors';
import type * as z from 'zod/mini';
import type { Variables } from '../services/project-options';
import { withEnvFile } from './env-file';
import { type Field, list, word } from './fields';
import { didYouMean } from './nearest';
import * as schema from './schema';
import { expand, unsetIn, variablesIn } from './template';
import { type Path, readYamlFile, type YamlFile } from './yaml-file';

/** A variable expands to text only. Where a map belongs, that text would be ignored, silently dropping a gate. */
function awaitsVariable(issue: z.core.$ZodIssue): boolean {
  const wantsMap = issue.code === 'invalid_type' && ['object', 'record'].includes(issue.expected);
  const { code, input } = issue;
  return !wantsMap && code !== 'invalid_key' && typeof input === 'string' && input.includes('${');
}

function isInSign([section, , key]: Path): boolean {
  return section === 'environments' && key === 'sign';
}

/** A hashroll.yaml whose keys are all known. Its values are expanded and checked as they are read. */
export class ConfigFile {
  readonly #yaml: YamlFile;
  readonly #name: string;
  readonly #folder: string;
  /** The process's variables, without those of signing keys. Only `sign` itself may read those. */
  readonly env: Variables;
  readonly keyVariables: readonly string[];
  readonly #withKeys: Variables;
  readonly #serviceEnvs = new Map<string, Variables>();

  private constructor(yaml: YamlFile, name: string, folder: string, env: Variables) {
    this.#folder = folder;
    this.#yaml = yaml;
    this.#name = name;
    this.#withKeys = env;
    this.keyVariables = this.#findKeyVariables();
    const open = Object.entries(env).filter(([one]) => !this.keyVariables.includes(one));
    this.env = this.keyVariables.length > 0 ? Object.fromEntries(open) : env;
  }

  static async open(path: string, shownAs: string, env: Variables): Promise<ConfigFile> {
    const config = new ConfigFile(await readYamlFile(path, shownAs), shownAs, dirname(path), env);
    config.#checkWhole();
    return config;
  }

  /** The keys of the map at `path`. */
  keys(path: Path): string[] {
    return Object.keys(this.#at(path) || {});
  }

  /** The value at `path`, with variables filled in. */
  read<T>(path: Path, field: Field<T>): T | undefined {
    const value = this.#at(path);
    if (value === undefined) return undefined;
    const result = field.safeParse(this.#expand(value, path));
    if (!result.success) throw this.#describe(result.error.issues, path);
    return result.data;
  }

  /** The variables for a service's own settings: the process's, and those of its `envFile`. */
  variablesOf(service: string): Variables {
    const known = this.#serviceEnvs.get(service);
    if (known) return known;
    const files = this.read(['services', service, 'envFile'], list(word)) ?? [];
    const env = files.reduce(
      (given, file) => withEnvFile(given, resolve(this.#folder, file), file),
      this.env,
    );
    this.#serviceEnvs.set(service, env);
    return env;
  }

  /** Those of a service's `envFile` that are not there. */
  absentEnvFiles(service: string): string[] {
    const files = this.read(['services', service, 'envFile'], list(word)) ?? [];
    return files.filter(
      (file) => !statSync(resolve(this.#folder, file), { throwIfNoEntry: false })?.isFile(),
    );
  }

  /** The variables that are used at or below `path`, and are not set. */
  unsetVariables(path: Path): string[] {
    const value = this.#at(path);
    if (typeof value !== 'string')
      return this.keys(path).flatMap((key) => this.unsetVariables([...path, key]));
    return unsetIn(value, this.#variablesAt(path), (problem, hint) => {
      throw this.invalid(path, problem, hint);
    });
  }

  /** The text at `path` as it is written. */
  written(path: Path): string | undefined {
    const value = this.#at(path);
    return typeof value === 'string' ? value : undefined;
  }

  /** The line of `path`, if the file has it. */
  lineOf(path: Path): number | undefined {
    return this.#at(path) === undefined ? undefined : this.#yaml.lineOf(path);
  }

  invalid(path: Path, problem: string, hint?: string): HashrollError {
    const subject = path.length > 0 ? path.join('.') : 'the file';
    return new HashrollError(
      'INVALID_CONFIG',
      `${this.#name}:${this.#yaml.lineOf(path)}: ${subject} ${problem}`,
      { hint },
    );
  }

  #checkWhole(): void {
    const { data } = this.#yaml;
    // As in Compose, x- keys hold anchors.
    const isMap = typeof data === 'object' && !Array.isArray(data);
    const own = isMap
      ? Object.fromEntries(Object.entries(data ?? {}).filter(([key]) => !key.startsWith('x-')))
      : data;
    const issues = schema.file.safeParse(own, { reportInput: true }).error?.issues ?? [];
    const certain = issues.filter((issue) => !awaitsVariable(issue));
    if (certain.length > 0) throw this.#describe(certain, []);

    const services = this.keys(['services']);
    if (services.length === 0) throw this.invalid(['services'], 'needs at least one service');
    for (const environment of this.keys(['environments'])) {
      for (const part of ['images', 'targets']) {
        const path = ['environments', environment, part];
        const stranger = this.keys(path).find((name) => !services.includes(name));
        if (stranger)
          throw this.invalid([...path, stranger], 'is not a service', didYouMean(stranger, services));
      }
      const targets = ['environments', environment, 'targets'];
      const setter = this.keys(targets).find((name) => this.keys([...targets, name, 'set']).length > 0);
      if (setter && this.keys(['environments', environment, 'via']).length === 0)
        throw this.invalid([...targets, setter, 'set'], 'needs a via in its environment');
    }
  }

  #describe(issues: readonly z.core.$ZodIssue[], base: Path): HashrollError {
    // A misspelt key also shows as a missing one; the misspelling says more.
    const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? (issues[0] as z.core.$ZodIssue);
    const path = [...base, ...(issue.path as Path)];
    if (issue.code !== 'unrecognized_keys')
      return this.invalid(path, issue.message, this.#emptyVariable(path));
    const at = [...path, issue.keys[0] ?? ''];
    // Inside { }, a comma makes a key of the rest of an unquoted password.
    if (path[0] === 'registries' && this.#at([...path, 'password']) !== undefined) {
      const hint = `${issue.message} Quote a password that has a comma.`;
      return this.invalid(path, `has an unknown key on line ${this.#yaml.lineOf(at)}`, hint);
    }
    // A key that was pasted without `key:` must not be quoted back.
    if (isInSign(path) && !/^\w{1,20}$/.test(String(at.at(-1))))
      return this.invalid(path, `has an unknown key on line ${this.#yaml.lineOf(at)}`);
    return this.invalid(at, 'is an unknown key', issue.message);
  }

  /** GitHub gives a job an empty variable for a secret that it lacks. */
  #emptyVariable(path: Path): string | undefined {
    const name = /^\$\{(\w+)\}$/.exec(this.written(path) ?? '')?.[1];
    return name && this.#withKeys[name] === '' ? `It takes \${${name}}, which is set but empty.` : undefined;
  }

  #at(path: Path): unknown {
    const child = (value: unknown, step: string | number) =>
      typeof value === 'object' && value && Object.hasOwn(value, step) ? Reflect.get(value, step) : undefined;
    return path.reduce(child, this.#yaml.data);
  }

  #findKeyVariables(): string[] {
    return this.keys(['environments']).flatMap((name) => {
      const written = (key: string) => this.written(['environments', name, 'sign', key]) ?? '';
      // A variable that is only a part of the path, such as HOME, has other uses.
      const path = /^\$\{\w+\}$/.test(written('keyFile')) ? written('keyFile') : '';
      return [...variablesIn(written('key')), ...variablesIn(path)];
    });
  }

  #variablesAt(path: Path): Variables {
    if (isInSign(path)) return this.#withKeys;
    const [section, service, key] = path;
    return section === 'services' && key !== 'envFile' ? this.variablesOf(String(service)) : this.env;
  }

  #expand(value: unknown, path: Path): unknown {
    if (typeof value === 'string') {
      const key = this.keyVariables.find((name) => !isInSign(path) && variablesIn(value).includes(name));
      if (key) throw this.invalid(path, `uses \${${key}}, a signing key, which only sign may read`);
      return expand(value, this.#variablesAt(path), (problem, hint) => {
        // The usual hint is to give a default, which would put a key into the file.
        throw this.invalid(path, problem, isInSign(path) ? 'Set it in each job that approves.' : hint);
      });
    }
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((item, index) => this.#expand(item, [...path, index]));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, this.#expand(item, [...path, key])]),
    );
  }
}
