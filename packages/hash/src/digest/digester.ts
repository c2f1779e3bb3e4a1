import type { HashrollError } from '@hashroll/errors';
import { changed, unreadable } from '../file-errors';
import type { Algorithm } from '../inputs';
import { decodeName, native } from '../names';
import type { TimeSlicer } from '../time-slicer';
import { type ContentHash, hexDigest, loadContentHash } from './content';
import { type Batch, createReader, FLAGS, type Reader } from './reader';
import { WorkerPool } from './worker-pool';

export interface FileDigest {
  readonly digest: string;
  readonly executable: boolean;
  readonly lfsPointer: boolean;
}

const BATCH_SIZE = 512;
/**
 * Threads take some 30 ms to start, so they are started only for this many files, or once reading has proved
 * slow.
 */
const FILES_FOR_THREADS = 3000;
const MS_FOR_THREADS = 40;

/** Digests files as they are found: in worker threads while the walk goes on, and then in this one too. */
export class Digester {
  readonly #algorithm: Algorithm;
  readonly #reader: Reader;
  readonly #hash: ContentHash;
  readonly #tickets: Map<string, number> | undefined;
  readonly #batches: Batch[] = [];
  readonly #hex: string[] = [];
  readonly #errors = new Map<number, HashrollError>();
  #root = '';
  #waiting: (string | Buffer)[] = [];
  #pool: WorkerPool | undefined;
  found = 0;

  /** `shared` says that the same path may be added twice. */
  static async create(algorithm: Algorithm, shared: boolean): Promise<Digester> {
    return new Digester(algorithm, await loadContentHash(algorithm), shared);
  }

  private constructor(algorithm: Algorithm, hash: ContentHash, shared: boolean) {
    this.#algorithm = algorithm;
    this.#hash = hash;
    this.#reader = createReader(hash);
    this.#tickets = shared ? new Map() : undefined;
  }

  get read(): number {
    return this.#batches.reduce((sum, { next, paths }) => sum + Math.min(next[0] ?? 0, paths.length), 0);
  }

  digestOf(bytes: Uint8Array): string {
    return hexDigest(this.#hash, bytes);
  }

  /** Queues a file, and gives the ticket for its result. The root ends in a slash. */
  add(root: string, path: string): number {
    const file = root + path;
    const earlier = this.#tickets?.get(file);
    if (earlier !== undefined) return earlier;
    if (root !== this.#root || this.#waiting.length === BATCH_SIZE) this.#seal();
    this.#root = root;
    const ticket = this.#batches.length * BATCH_SIZE + this.#waiting.length;
    this.#tickets?.set(file, ticket);
    this.#waiting.push(native(path) === path ? path : Buffer.from(native(file)));
    if (++this.found === FILES_FOR_THREADS) this.#hire();
    return ticket;
  }

  async finish(slicer: TimeSlicer): Promise<void> {
    this.#seal();
    const started = Date.now();
    for (const batch of this.#batches) {
      for (const _ of this.#reader.drain(batch)) {
        if (!slicer.due) continue;
        if (Date.now() - started > MS_FOR_THREADS && this.read < this.found) this.#hire();
        await slicer.pause();
      }
    }
    for (const [number, batch] of this.#batches.entries()) {
      while (isPending(batch) && !this.#pool?.broken) {
        await new Promise((resume) => setTimeout(resume, 1));
        if (slicer.due) await slicer.pause();
      }
      if (this.#pool?.broken) await this.#pool.stop();
      if (!batch.states.every((state) => state & FLAGS.read))
        await this.#settle(batch, number * BATCH_SIZE, slicer);
      this.#hex.push(Buffer.from(batch.digests.buffer, batch.digests.byteOffset).toString('hex'));
    }
  }

  /** Throws if the file could not be read. */
  result(ticket: number): FileDigest {
    const index = ticket % BATCH_SIZE;
    const number = (ticket - index) / BATCH_SIZE;
    const state = this.#batches[number]?.states[index] ?? 0;
    if (!(state & FLAGS.read)) throw this.#errors.get(ticket);
    const digits = this.#hash.width * 2;
    return {
      digest: (this.#hex[number] as string).slice(index * digits, (index + 1) * digits),
      executable: (state & FLAGS.executable) !== 0,
      lfsPointer: (state & FLAGS.lfsPointer) !== 0,
    };
  }

  close(): void {
    void this.#pool?.stop();
  }

  #seal(): void {
    const paths = this.#waiting;
    if (paths.length === 0) return;
    const memory = new SharedArrayBuffer(4 + paths.length * (1 + this.#hash.width));
    const batch = {
      root: this.#root,
      paths,
      next: new Int32Array(memory, 0, 1),
      states: new Uint8Array(memory, 4, paths.length),
      digests: new DataView(memory, 4 + paths.length),
    };
    this.#waiting = [];
    this.#batches.push(batch);
    this.#pool?.submit(batch);
  }

  #hire(): void {
    if (this.#pool) return;
    this.#pool = new WorkerPool(this.#algorithm);
    for (const batch of this.#batches) this.#pool.submit(batch);
  }

  /** Gives each file of the batch either a digest or an error. */
  async #settle(batch: Batch, firstTicket: number, slicer: TimeSlicer): Promise<void> {
    for (let index = 0; index < batch.paths.length; index++) {
      let state = batch.states[index] ?? 0;
      if (state & FLAGS.read) continue;
      const given = batch.paths[index] ?? '';
      const path = typeof given === 'string' ? batch.root + given : decodeName(Buffer.from(given));
      const reading = this.#reader.read(batch, index);
      try {
        while (!(state & (FLAGS.read | FLAGS.changed))) {
          try {
            state = reading.next().value ?? 0;
          } catch (cause) {
            this.#errors.set(firstTicket + index, unreadable(path, cause));
            break;
          }
          if (slicer.due) await slicer.pause();
        }
      } finally {
        reading.return(0);
      }
      if (state & FLAGS.changed) this.#errors.set(firstTicket + index, changed(path));
      batch.states[index] = state;
    }
  }
}

function isPending({ states }: Batch): boolean {
  // Atomic loads also make the digests that other threads wrote visible here.
  for (let index = 0; index < states.length; index++) if (Atomics.load(states, index) === 0) return true;
  return false;
}
