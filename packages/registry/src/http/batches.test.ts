import { PassThrough, Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { inBatches } from './batches';

const collect = (source, size, onWait = () => {}) => Readable.from(inBatches(source, size, onWait)).toArray();

it('gives the same bytes, in whole batches but for the last', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.uint8Array({ minLength: 1 })),
      fc.integer({ min: 1, max: 40 }),
      async (chunks, size) => {
        const read = await collect(Readable.from(chunks, { objectMode: false }), size);
        const batches = read.map((batch) => Buffer.concat(batch));
        expect(Buffer.concat(batches)).toEqual(Buffer.concat(chunks));
        expect(batches.slice(0, -1).filter(({ length }) => length < size)).toEqual([]);
      },
    ),
  ));

it('sees life in less than a batch, and fails when the stream does', async () => {
  const [source, onWait] = [new PassThrough(), vi.fn()];
  const reading = collect(source, 100, onWait);
  for (const waits of [1, 2, 3]) {
    await vi.waitFor(() => expect(onWait).toHaveBeenCalledTimes(waits));
    source.write('a');
  }
  expect(onWait.mock.calls.slice(0, 3)).toEqual([[0], [1], [2]]);
  source.destroy(new Error('cut'));
  await expect(reading).rejects.toThrow('cut');
});

it('reads no further while its reader is busy', async () => {
  let produced = 0;
  const source = new Readable({
    highWaterMark: 10,
    read() {
      produced += 10;
      this.push(Buffer.alloc(10));
    },
  });
  const batches = inBatches(source, 100, () => {})[Symbol.asyncIterator]();
  await batches.next();
  await setImmediate();
  expect(produced).toBeLessThanOrEqual(220);
  await batches.return();
  expect(source.destroyed).toBe(true);
});
