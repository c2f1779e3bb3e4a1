import { createPrivateKey, X509Certificate } from 'node:crypto';
import { HashrollError } from '@hashroll/errors';
import { memo } from '../memo';
import type { Request } from './message';
import { nodePool } from './node-pool';
import type { Pool, TlsSettings } from './pool';
import { type Env, proxyFor } from './proxy';
import { undiciPool } from './undici-pool';

export interface Trust {
  /** Skips the check of the certificate, and allows plain HTTP where the host has no TLS. */
  readonly insecure?: boolean | undefined;
  /** Certificates in PEM form, trusted beside the public ones. */
  readonly ca?: string | undefined;
  /** A certificate in PEM form to show to a registry that asks for one, and its unencrypted private key. */
  readonly clientCert?: string | undefined;
  readonly clientKey?: string | undefined;
}

/** The connection pools of one registry: direct ones, one to download layers, and one for each proxy. */
export class Connections {
  readonly #pools = new Map<string, Promise<Pool>>();
  readonly #trust: Trust;
  readonly #env: Env;

  constructor(host: string, trust: Trust, env: Env) {
    if (trust.ca !== undefined) checkCertificate(host, trust.ca);
    if (trust.clientCert !== undefined || trust.clientKey !== undefined) checkClientPair(host, trust);
    this.#trust = trust;
    this.#env = env;
  }

  to({ url, stream }: Request): Promise<Pool> {
    const proxy = proxyFor(url, this.#env);
    return memo(this.#pools, proxy ?? (stream ? 'layers' : url.protocol), async () => {
      const tls = await this.#tlsSettings();
      return proxy || stream ? undiciPool(proxy, tls) : nodePool(url.protocol, tls);
    });
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#pools.values()].map(async (pool) => (await pool).close()));
  }

  async #tlsSettings(): Promise<TlsSettings> {
    const { ca, insecure, clientCert: cert, clientKey: key } = this.#trust;
    const trusted = ca === undefined ? {} : { ca: [...(await import('node:tls')).rootCertificates, ca] };
    return { ...trusted, cert, key, rejectUnauthorized: !insecure };
  }
}

/** TLS passes over a malformed authority in silence, and then blames the server. */
function checkCertificate(host: string, pem: string): void {
  try {
    new X509Certificate(pem);
  } catch (cause) {
    throw new HashrollError('INVALID_REGISTRY_SETTING', `the "ca" of ${host} is not a PEM certificate`, {
      hint: 'It should start with -----BEGIN CERTIFICATE-----.',
      cause,
    });
  }
}

function checkClientPair(host: string, { clientCert = '', clientKey = '' }: Trust): void {
  try {
    if (!new X509Certificate(clientCert).checkPrivateKey(createPrivateKey(clientKey)))
      throw new Error('the key is of another certificate');
  } catch (cause) {
    throw new HashrollError(
      'INVALID_REGISTRY_SETTING',
      `the "clientCert" and "clientKey" of ${host} are not a certificate and its key`,
      {
        hint: 'Set both, in PEM form. The key must not be encrypted.',
        cause,
      },
    );
  }
}
