import { createHash } from 'node:crypto';
import xxhash, { type XXHashAPI } from 'xxhash-wasm';
import type { Algorithm } from '../inputs';

export interface Hasher {
  update(bytes: Uint8Array): unknown;
  writeDigest(to: DataView, offset: number): unknown;
}

/** One algorithm for file contents. It writes digests as bytes, since making hex for each file is slow. */
export interface ContentHash {
  /** The bytes in a digest. */
  readonly width: number;
  /** For bytes that are all in memory. */
  writeDigest(bytes: Uint8Array, to: DataView, offset: number): unknown;
  create(): Hasher;
}

const copy = (digest: Buffer, to: DataView, offset: number) =>
  new Uint8Array(to.buffer).set(digest, to.byteOffset + offset);

const SHA256: ContentHash = {
  width: 32,
  writeDigest: (bytes, to, offset) => copy(createHash('sha256').update(bytes).digest(), to, offset),
  create() {
    const hash = createHash('sha256');
    return {
      update: (bytes) => hash.update(bytes),
      writeDigest: (to, offset) => copy(hash.digest(), to, offset),
    };
  },
};

/** One for each thread, since an instance of WebAssembly reserves 10 GB of address space. */
let instance: Promise<XXHashAPI> | undefined;

export async function loadContentHash(algorithm: Algorithm): Promise<ContentHash> {
  if (algorithm === 'sha256') return SHA256;
  instance ??= xxhash();
  const { h64Raw, create64 } = await instance;
  return {
    width: 8,
    writeDigest: (bytes, to, offset) => to.setBigUint64(offset, h64Raw(bytes)),
    create() {
      const hash = create64();
      return {
        update: (bytes) => hash.update(bytes),
        writeDigest: (to, offset) => to.setBigUint64(offset, hash.digest()),
      };
    },
  };
}

export function hexDigest(hash: ContentHash, bytes: Uint8Array): string {
  const digest = new ArrayBuffer(hash.width);
  hash.writeDigest(bytes, new DataView(digest), 0);
  return Buffer.from(digest).toString('hex');
}
