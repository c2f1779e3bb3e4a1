import { type Pool, READ_AHEAD_BYTES, type TlsSettings } from './pool';

/** For proxies, and for layers: Node's own client copies each chunk once more, which slows a promotion. */
export async function undiciPool(proxy: string | undefined, tls: TlsSettings): Promise<Pool> {
  // Once bundled, a CommonJS package has only a default export.
  const { Agent, ProxyAgent } = (await import('undici')).default;
  const untimed = { headersTimeout: 0, bodyTimeout: 0 };
  const agent = proxy
    ? new ProxyAgent({
        ...untimed,
        uri: proxy,
        requestTls: tls,
        proxyTls: { ca: tls.ca },
        proxyTunnel: false,
      })
    : new Agent({ ...untimed, connect: tls });
  return {
    async send({ url, method, headers, body, signal }) {
      const answer = await agent.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers,
        // undici takes any async iterable, which its types don't say.
        body: body as Uint8Array | undefined,
        highWaterMark: READ_AHEAD_BYTES,
        signal,
      });
      return { status: answer.statusCode, headers: answer.headers, body: answer.body };
    },
    close: () => agent.destroy(),
  };
}
