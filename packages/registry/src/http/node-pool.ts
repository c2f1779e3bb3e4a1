import { once } from 'node:events';
import type { ClientRequest } from 'node:http';
import { type Pool, READ_AHEAD_BYTES, type TlsSettings } from './pool';

/** Under the 5 s after which many servers close an idle connection. */
const IDLE_MS = 4000;

/** On Node's own client: undici takes longer to load and to compile its parser than a whole hit's requests. */
export async function nodePool(protocol: string, tls: TlsSettings): Promise<Pool> {
  const client = protocol === 'https:' ? await import('node:https') : await import('node:http');
  const settings = { ...tls, keepAlive: true, timeout: IDLE_MS, highWaterMark: READ_AHEAD_BYTES };
  const agent = new client.Agent(settings);
  return {
    send: ({ url, method, headers, body, signal }) =>
      new Promise((resolve, reject) => {
        const path = url.pathname + url.search;
        const sent = client.request(url.origin, { path, method, headers, agent, signal });
        sent.on('error', reject).on('response', (answer) => {
          // A refusal may come before the upload has ended, and the rest is then of no use.
          answer.on('close', () => sent.writableEnded || sent.destroy());
          resolve({ status: answer.statusCode ?? 0, headers: answer.headersDistinct, body: answer });
        });
        if (!body || body instanceof Uint8Array) sent.end(body);
        else upload(body, sent).catch((error) => sent.destroy(error));
      }),
    close: async () => agent.destroy(),
  };
}

/** Not `pipeline`, which would report a failure of the source as a lost connection. */
async function upload(chunks: AsyncIterable<Uint8Array>, sent: ClientRequest): Promise<void> {
  const closed = new AbortController();
  sent.on('close', () => closed.abort());
  for await (const chunk of chunks) {
    if (!sent.write(chunk)) await once(sent, 'drain', { signal: closed.signal });
  }
  sent.end();
}
