import { HashrollError } from '@hashroll/errors';
import { isDigest } from './digest';

export interface Reference {
  /** With its port, if it has one. Docker Hub is `docker.io`. */
  readonly host: string;
  readonly path: string;
  /** `host/path` */
  readonly repository: string;
  readonly tag?: string;
  readonly digest?: string;
}

export const DOCKER_HUB = 'docker.io';
const MAX_NAME = 255;
const HOST = /^([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:\d+)?$/;
const COMPONENT = /^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$/;
const TAG_RULE = 'a tag is up to 128 letters, digits, "_", "." and "-", and does not start with "." or "-"';
const SHORT_DIGEST_HINT = 'hashroll cuts digests short in its text. Its --json has them whole.';

/** Reads `[host/]path[:tag][@digest]` as Docker does, except that no tag is assumed. */
export function parseReference(text: string): Reference {
  if (text.includes('://')) throw invalid(text, 'it must not start with a scheme such as https://');
  const [named, digest] = cutAt(text, text.indexOf('@'));
  const [name, tag] = cutAt(named, named.indexOf(':', named.lastIndexOf('/') + 1));
  const [first, rest] = cutAt(name, name.indexOf('/'));
  const hasHost = rest !== undefined && (/[.:A-Z]/.test(first) || first === 'localhost');
  const host = hasHost ? canonicalHost(first) : DOCKER_HUB;
  const given = hasHost ? rest : name;
  const path = host === DOCKER_HUB && !given.includes('/') ? `library/${given}` : given;
  const repository = `${host}/${path}`;

  if (repository.length > MAX_NAME) throw invalid(text, `its name is longer than ${MAX_NAME} characters`);
  if (!HOST.test(host) || !URL.canParse(`https://${host}`)) throw invalid(text, 'its host is malformed');
  if (!path.split('/').every((component) => COMPONENT.test(component))) {
    throw invalid(text, 'a path is lower-case letters and digits, joined by "/", ".", "_" or "-"');
  }
  if (tag !== undefined && !isValidTag(tag)) throw invalid(text, TAG_RULE);
  if (digest !== undefined && !isDigest(digest)) {
    const hint = /^sha\d+:[0-9a-f]{12}$/.test(digest) ? SHORT_DIGEST_HINT : undefined;
    throw invalid(text, 'a digest is "sha256:" and 64 lower-case hex digits', hint);
  }
  return { host, path, repository, ...(tag && { tag }), ...(digest && { digest }) };
}

export function parseRepository(text: string): Reference {
  const reference = parseReference(text);
  if (reference.tag || reference.digest) throw invalid(text, 'a repository has no tag or digest');
  return reference;
}

export function isValidTag(text: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(text);
}

export function checkTag(text: string): string {
  if (!isValidTag(text)) throw invalid(text, TAG_RULE);
  return text;
}

/** Whether a host, with or without a port, is this machine. */
export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i.test(host);
}

export function canonicalHost(host: string): string {
  const lower = host.toLowerCase();
  return lower === 'index.docker.io' || lower === 'registry-1.docker.io' ? DOCKER_HUB : lower;
}

function cutAt(text: string, index: number): [string, string?] {
  return index < 0 ? [text] : [text.slice(0, index), text.slice(index + 1)];
}

function invalid(
  text: string,
  reason: string,
  hint = 'An image is written like registry.example.com/shop/api:1.0.',
): HashrollError {
  // People paste `user:password@host/app`.
  const at = text.replace(/@sha\d+:[^@/]*$/, '').lastIndexOf('@');
  const shown = (at < 0 ? text : `***${text.slice(at)}`).slice(0, 400);
  return new HashrollError('INVALID_REFERENCE', `${JSON.stringify(shown)} is not valid: ${reason}`, { hint });
}
