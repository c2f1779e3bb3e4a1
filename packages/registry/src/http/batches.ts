import { finished, type Readable } from 'node:stream';

/**
 * Reads a stream in batches of at least `size` bytes, with a shorter last one. A socket delivers 64 KB at a
 * time, and chunks that are written in one turn leave in one system call, with no copy to join them.
 * `onWait` hears of the bytes received so far, whenever more are needed.
 */
export async function* inBatches(
  source: Readable,
  size: number,
  onWait: (received: number) => void,
): AsyncIterable<Buffer[]> {
  const waiting: Buffer[] = [];
  let received = 0;
  let passedOn = 0;
  let wake = () => {};
  let end: { error: Error | null | undefined } | undefined;
  source.on('data', (chunk: Buffer) => {
    waiting.push(chunk);
    received += chunk.length;
    if (received - passedOn >= size) source.pause();
    wake();
  });
  finished(source, (error) => {
    end = { error };
    wake();
  });
  try {
    while (!end) {
      if (received - passedOn >= size) {
        passedOn = received;
        yield waiting.splice(0);
        source.resume();
      } else {
        onWait(received);
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
    if (end.error) throw end.error;
    if (waiting.length > 0) yield waiting;
  } finally {
    source.destroy();
  }
}
