import type { Readable } from 'node:stream';
import { isHashrollError } from '@hashroll/errors';
import { unlessAborted } from '../memo';
import { inBatches } from './batches';
import { networkFailure, Outage, Oversized } from './failure';
import type { Reply, Request, StreamedBody } from './message';
import type { Pool } from './pool';
import { Watchdog } from './watchdog';

export interface ExchangeOptions {
  readonly pool: Pool;
  readonly timeoutMs: number;
  readonly closed: AbortSignal;
}

const BATCH_BYTES = 512 * 1024;
const DEFAULT_MAX_BYTES = 1024 * 1024;
/**
 * A registry moves a finished upload into place before it answers, so allow one more timeout per this many
 * bytes.
 */
const COMMIT_BYTES = 128 * 1024 * 1024;

/** One request and its answer, bounded in time and size. */
export async function exchange(
  request: Request,
  { pool, timeoutMs, closed }: ExchangeOptions,
): Promise<Reply> {
  const { what, url, method = 'GET', authorization, body, maxBytes = DEFAULT_MAX_BYTES } = request;
  const stalled = () => new Outage(what, `${url.origin} timed out after ${timeoutMs / 1000} s`);
  const watchdog = new Watchdog(stalled, [request.signal, closed]);
  const { signal } = watchdog;
  const translate = (error: unknown) => {
    if (signal.aborted) return signal.reason;
    return isHashrollError(error) ? error : networkFailure(what, url, error);
  };

  async function* upload({ chunks, size }: StreamedBody): AsyncIterable<Uint8Array> {
    watchdog.pause();
    for await (const chunk of chunks) {
      watchdog.allow(timeoutMs);
      yield chunk;
      watchdog.pause();
    }
    watchdog.allow(timeoutMs * (1 + size / COMMIT_BYTES));
  }

  async function* download(source: Readable): AsyncIterable<Uint8Array> {
    const onWait = (received: number) => watchdog.progress(received, timeoutMs);
    try {
      watchdog.allow(timeoutMs);
      for await (const batch of inBatches(source, BATCH_BYTES, onWait)) {
        watchdog.pause();
        for (const chunk of batch) yield chunk;
        watchdog.allow(timeoutMs);
      }
    } catch (error) {
      throw translate(error);
    } finally {
      watchdog.stop();
    }
  }

  const streamed = body && 'chunks' in body ? body : undefined;
  watchdog.allow(timeoutMs);
  const sending = pool.send({
    url,
    method,
    headers: {
      'user-agent': 'hashroll',
      ...request.headers,
      ...(authorization && { authorization }),
      ...(streamed && { 'content-length': String(streamed.size) }),
    },
    body: body && 'chunks' in body ? upload(body) : body,
    signal,
  });
  // undici looks at the signal only once it has a connection.
  const response = await unlessAborted(sending, signal).catch((error) => {
    watchdog.stop();
    throw translate(error);
  });

  const { status } = response;
  const headers = Object.fromEntries(
    Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(', ')]),
  );
  const secrets = [...(request.secrets ?? []), authorization?.split(' ')[1]];
  const reply = { what, url, status, headers, secrets };
  if (request.stream && status === 200) {
    watchdog.pause();
    return { ...reply, body: Buffer.alloc(0), chunks: download(response.body) };
  }

  const received: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of download(response.body)) {
    size += chunk.length;
    if (status >= 300 && size > DEFAULT_MAX_BYTES) break;
    if (status < 300 && size > maxBytes) throw new Oversized(what, maxBytes);
    received.push(chunk);
  }
  return { ...reply, body: Buffer.concat(received) };
}
