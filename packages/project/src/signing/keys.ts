import type { KeyObject } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isHashrollError } from '@hashroll/errors';
import { commandSigner, keySigner, readPublicKey, type Signer } from '@hashroll/reuse';
import type { Settings } from '../config/settings';
import type { Path } from '../config/yaml-file';
import type { Workspace } from '../services/open-project';

const MAX_FILE_BYTES = 64 * 1024;
/** How "-----BEGIN" starts in base64. */
const BASE64_PEM = 'LS0tLS1CRUdJ';

/** The keys of an environment's `trust`, if it has that. */
export function trustedKeys({ settings, root }: Workspace, environment: string): KeyObject[] | undefined {
  return settings
    ?.trust(environment)
    ?.map((entry, index) =>
      publicKeyAt(settings, root, ['environments', environment, 'trust', index], entry),
    );
}

/** The environments that take this one's approvals only if they are signed. */
export function trustingEnvironments({ settings }: Workspace, environment: string): string[] {
  return (settings?.environmentNames ?? []).filter(
    (name) =>
      settings?.written('environments', name, 'from') === environment &&
      settings.locate(['environments', name, 'trust']),
  );
}

/** It needs no variable. */
export function signs({ settings }: Workspace, environment: string): boolean {
  return settings?.locate(['environments', environment, 'sign']) !== undefined;
}

/** Reads the private key of an environment that has `sign`. */
export function openSigner({ settings, root, env }: Workspace, environment: string): Signer | undefined {
  const config = settings?.sign(environment);
  if (!settings || !config) return undefined;
  const { key = '', keyFile, command, publicKey = '' } = config;
  const at = (name: string) => ['environments', environment, 'sign', name];
  if (command)
    return commandSigner({
      command,
      env,
      cwd: root,
      publicKey: publicKeyAt(settings, root, at('publicKey'), publicKey),
    });
  // A GitLab variable of the type File holds a path.
  if (existsSync(key))
    throw settings.invalid(at('key'), 'holds the name of a file, and not a key', 'Use keyFile instead.');
  if (keyFile === undefined) return parseAt(settings, at('key'), () => keySigner(key));
  return parseAt(settings, at('keyFile'), () =>
    keySigner(readKeyFile(settings, root, at('keyFile'), keyFile)),
  );
}

function publicKeyAt(settings: Settings, root: string, at: Path, entry: string): KeyObject {
  return parseAt(settings, at, () =>
    readPublicKey(isPem(entry) ? entry : readKeyFile(settings, root, at, entry)),
  );
}

function isPem(text: string): boolean {
  return text.includes('-----BEGIN') || text.startsWith(BASE64_PEM);
}

/** The path is never quoted, as a key may have been put in its place. */
function readKeyFile(settings: Settings, root: string, at: Path, path: string): string {
  if (isPem(path)) throw settings.invalid(at, 'holds a key, and not the name of a file', 'Use key instead.');
  let problem = 'it is too large for a key';
  try {
    if (statSync(resolve(root, path)).size <= MAX_FILE_BYTES)
      return readFileSync(resolve(root, path), 'utf8');
  } catch (error) {
    problem = String((error as NodeJS.ErrnoException).code);
  }
  throw settings.invalid(
    at,
    `names a file that can't be read: ${problem}`,
    path.startsWith('~')
      ? `No shell reads the path: write \${HOME} for ~.`
      : 'The path is relative to this file.',
  );
}

function parseAt<T>(settings: Settings, at: Path, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (!isHashrollError(error, 'INVALID_KEY')) throw error;
    throw settings.invalid(at, `can't be used: ${error.message}`, error.hint);
  }
}
