import fs, { constants, type Stats } from 'node:fs';
import type { ContentHash } from './content';

/** Files to read, and memory for the results that every thread shares. */
export interface Batch {
  /** Ends in a slash. */
  readonly root: string;
  /** Text is relative to the root. Bytes are a whole path that isn't UTF-8. */
  readonly paths: readonly (string | Uint8Array)[];
  /** The index of the next file that no thread has taken. */
  readonly next: Int32Array;
  /** For each file, 0 until a thread is done with it, and then its flags. */
  readonly states: Uint8Array;
  readonly digests: DataView;
}

export interface Reader {
  /** Reads files until none is left to take, pausing after each piece. */
  drain(batch: Batch): Generator<void, void>;
  /** Reads one file, pausing after each piece, and gives its flags. */
  read(batch: Batch, index: number): Generator<void, number>;
}

export const FLAGS = { read: 1, executable: 2, lfsPointer: 4, changed: 8, failed: 16 } as const;

/** Should a pipe or a link have taken the place of a file, opening it must neither block nor follow. */
const OPEN_MODE = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;
const PIECE_BYTES = 128 * 1024;
const LFS_HEADER = 'version https://git-lfs.github.com/spec/v1';

export function createReader(hash: ContentHash): Reader {
  // Some file systems round times to two seconds.
  const longAgo = Date.now() - 2000;
  const piece = Buffer.alloc(PIECE_BYTES);
  const spare = Buffer.alloc(PIECE_BYTES);

  // State that `begin` passes to `complete`.
  let file = 0;
  let count = 0;
  let stats: Stats;

  /** Gives the flags of a small file that has not changed lately. For others it gives 0, and leaves them open. */
  function begin(batch: Batch, index: number): number {
    const path = batch.paths[index];
    let done = true;
    file = fs.openSync(typeof path === 'string' ? batch.root + path : (path as Buffer), OPEN_MODE);
    try {
      // A stat costs as much as reading a small file, and one after the read shows any recent change.
      count = fs.readSync(file, piece, 0, PIECE_BYTES, 0);
      stats = fs.fstatSync(file);
      if ((stats.mode & constants.S_IFMT) !== constants.S_IFREG) return FLAGS.changed;
      done = count === stats.size && stats.ctimeMs < longAgo;
      if (!done) return 0;
      hash.writeDigest(piece.subarray(0, count), batch.digests, index * hash.width);
      return flagsOfRead();
    } finally {
      if (done) fs.closeSync(file);
    }
  }

  function* complete(batch: Batch, index: number): Generator<void, number> {
    try {
      if (stats.ctimeMs >= longAgo) {
        // The change may have come between the first read and the stat.
        const again = fs.readSync(file, spare, 0, PIECE_BYTES, 0);
        if (piece.compare(spare, 0, again, 0, count) !== 0) return FLAGS.changed;
      }
      const hasher = hash.create();
      let total = 0;
      while (count > 0) {
        hasher.update(piece.subarray(0, count));
        total += count;
        if (total >= stats.size) break;
        yield;
        count = fs.readSync(file, piece, 0, PIECE_BYTES, total);
      }
      const { size, mtimeMs, ctimeMs } = fs.fstatSync(file);
      const same = size === stats.size && mtimeMs === stats.mtimeMs && ctimeMs === stats.ctimeMs;
      if (!same || total !== size) return FLAGS.changed;
      hasher.writeDigest(batch.digests, index * hash.width);
      return flagsOfRead();
    } finally {
      fs.closeSync(file);
    }
  }

  function flagsOfRead(): number {
    const mayPoint =
      stats.size > LFS_HEADER.length && stats.size < 1024 && piece[0] === LFS_HEADER.charCodeAt(0);
    const pointer = mayPoint && piece.toString('latin1', 0, LFS_HEADER.length) === LFS_HEADER;
    return FLAGS.read | (stats.mode & 0o100 ? FLAGS.executable : 0) | (pointer ? FLAGS.lfsPointer : 0);
  }

  /** Takes a few files, and stops at any that needs `complete`. Generators are too slow for this loop. */
  function sweep(batch: Batch): number | undefined {
    for (let turn = 0; turn < 32; turn++) {
      const index = Atomics.add(batch.next, 0, 1);
      if (index >= batch.paths.length) break;
      let outcome: number = FLAGS.failed;
      try {
        outcome = begin(batch, index);
      } catch {
        // The main thread tries it again, and so learns the reason.
      }
      if (outcome === 0) return index;
      Atomics.store(batch.states, index, outcome);
    }
    return undefined;
  }

  return {
    *drain(batch) {
      while (Atomics.load(batch.next, 0) < batch.paths.length) {
        const index = sweep(batch);
        try {
          if (index !== undefined) Atomics.store(batch.states, index, yield* complete(batch, index));
        } catch {
          Atomics.store(batch.states, index as number, FLAGS.failed);
        }
        yield;
      }
    },

    *read(batch, index) {
      return begin(batch, index) || (yield* complete(batch, index));
    },
  };
}
