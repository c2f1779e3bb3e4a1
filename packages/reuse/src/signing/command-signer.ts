import type { KeyObject } from 'node:crypto';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HashrollError } from '@hashroll/errors';
import type { Signer } from './keys';

export interface CommandSignerOptions {
  /** A program and its arguments. It gets the message on stdin, and prints the signature as DER or base64. */
  readonly command: readonly string[];
  readonly publicKey: KeyObject;
  /** Its whole environment. */
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string | undefined;
  /** The default is one minute. */
  readonly timeoutMs?: number | undefined;
}

const MAX_OUTPUT_BYTES = 64 * 1024;
const SHOWN_LINES = 5;
const DER_SEQUENCE = 0x30;

/** Signs through a command, such as that of a KMS. */
export function commandSigner(options: CommandSignerOptions): Signer {
  return {
    publicKey: options.publicKey,
    async sign(message, { signal }) {
      const folder = mkdtempSync(join(tmpdir(), 'hashroll-sign-'));
      try {
        return toDer(await run(options, message, folder, signal));
      } finally {
        rmSync(folder, { recursive: true, force: true });
      }
    },
  };
}

/** The streams are files, because tools that want a path can't open /dev/stdin on the sockets that Node pipes with. */
async function run(
  { command: [program = '', ...args], env, cwd, timeoutMs = 60_000 }: CommandSignerOptions,
  message: Uint8Array,
  folder: string,
  signal: AbortSignal | undefined,
): Promise<Buffer> {
  const { execa } = await import('execa');
  const [input, output, errors] = [join(folder, 'in'), join(folder, 'out'), join(folder, 'err')];
  writeFileSync(input, message);
  const files = [openSync(input, 'r'), openSync(output, 'w'), openSync(errors, 'w')];
  const ended = await execa(program, args, {
    cwd,
    env,
    extendEnv: false,
    // execa takes any open file here, though its types allow only the numbers up to 9.
    stdio: files as [9, 9, 9],
    reject: false,
    timeout: timeoutMs,
    cancelSignal: signal,
  }).finally(() => files.forEach(closeSync));
  signal?.throwIfAborted();
  if (!ended.failed) return readSmall(output);

  if (ended.code === 'ENOENT')
    throw new HashrollError('SIGNING_FAILED', `the signing command ${program} was not found`);
  const how = ended.timedOut
    ? `gave no answer within ${timeoutMs / 1000} s`
    : `failed with ${ended.signal ?? ended.code ?? `exit code ${ended.exitCode}`}`;
  // Its arguments may hold a token, and so may what it says under `set -x`.
  const said = readSmall(errors)
    .toString()
    .replace(/-----BEGIN.*?(-----END[A-Z ]*-----|$)/gs, '***');
  throw new HashrollError('SIGNING_FAILED', `the signing command ${program} ${how}`, {
    hint: said.trim().split('\n').slice(-SHOWN_LINES).join('\n') || undefined,
    secrets: Object.entries(env).flatMap(([name, value = '']) =>
      /KEY|TOKEN|SECRET|PASS|PIN$/i.test(name) && value.length >= 8 ? value : [],
    ),
  });
}

function readSmall(path: string): Buffer {
  return statSync(path).size > MAX_OUTPUT_BYTES ? Buffer.alloc(0) : readFileSync(path);
}

/** gcloud and openssl print DER, the AWS CLI base64, and Vault base64 after the key's version. */
function toDer(output: Buffer): Buffer {
  if (output[0] === DER_SEQUENCE) return output;
  return Buffer.from(
    output
      .toString()
      .trim()
      .replace(/^vault:v\d+:/, ''),
    'base64',
  );
}
