import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export interface LoadOptions {
  /** Quick requests a second. */
  readonly rate?: number;
  /** Of the quick requests. The default is GET. */
  readonly method?: 'GET' | 'POST';
  /** Makes up for the requests that a busy process has missed, up to ten at a time. */
  readonly catchUp?: boolean;
  /** How many POSTs are under way at any time. Each trickles its body for `postMs`. */
  readonly slowPosts?: number;
  readonly postMs?: number;
  /** What is going on, to be noted with each request that is lost. */
  readonly circumstances?: () => string;
}

export interface LoadReport {
  readonly sent: number;
  /** Why each request that got no 2xx answer failed, such as "POST: HTTP 502". */
  readonly lost: readonly string[];
  /** The good answers to quick requests, in order of arrival, with the time in milliseconds. */
  readonly answers: readonly { readonly at: number; readonly body: string }[];
}

export interface Load {
  /** So far. */
  report(): LoadReport;
  /** Waits for the requests under way. */
  stop(): Promise<LoadReport>;
}

const POST_CHUNKS = 4;
const MOST_AT_ONCE = 10;

/** Steady requests, each on a connection of its own and never retried. */
export function startLoad(
  url: string,
  {
    rate = 50,
    method = 'GET',
    catchUp = false,
    slowPosts = 0,
    postMs = 400,
    circumstances,
  }: LoadOptions = {},
): Load {
  const report = { sent: 0, lost: [] as string[], answers: [] as { at: number; body: string }[] };
  const pending = new Set<Promise<void>>();
  let stopped = false;

  async function send(method: 'GET' | 'POST', trickleMs?: number): Promise<void> {
    report.sent++;
    const sentAt = performance.now();
    try {
      const body = await exchange(url, method, trickleMs);
      if (trickleMs === undefined) report.answers.push({ at: performance.now(), body });
    } catch (error) {
      const why = `${method}: ${(error as NodeJS.ErrnoException).code ?? (error as Error).message}`;
      const tookMs = Math.round(performance.now() - sentAt);
      report.lost.push(circumstances ? `${why} in ${tookMs} ms, ${circumstances()}` : why);
    }
  }

  const started = performance.now();
  let begun = 0;
  const timer = setInterval(() => {
    const due = catchUp ? ((performance.now() - started) * rate) / 1000 : begun + 1;
    // A process that is starved would otherwise fall ever further behind.
    begun = Math.max(begun, due - MOST_AT_ONCE);
    for (; begun < due; begun++) {
      const quick = send(method).finally(() => pending.delete(quick));
      pending.add(quick);
    }
  }, 1000 / rate);
  const posters = Array.from({ length: slowPosts }, async (_, index) => {
    await sleep((index * postMs) / slowPosts);
    while (!stopped) await Promise.all([send('POST', postMs), sleep(postMs)]);
  });

  return {
    report: () => report,
    async stop() {
      stopped = true;
      clearInterval(timer);
      await Promise.all([...pending, ...posters]);
      return report;
    },
  };
}

/** From the first answer of the second version to the last answer of the first. */
export function mixedSeconds({ answers }: LoadReport): number {
  const old = answers[0]?.body;
  const firstNew = answers.find(({ body }) => body !== old)?.at ?? Number.POSITIVE_INFINITY;
  const lastOld = answers.findLast(({ body }) => body === old)?.at ?? 0;
  return Math.max(0, lastOld - firstNew) / 1000;
}

function exchange(url: string, method: 'GET' | 'POST', trickleMs = 0): Promise<string> {
  const chunks = trickleMs > 0 ? POST_CHUNKS : 0;
  const headers = chunks > 0 ? { 'content-length': chunks } : {};
  return new Promise((resolve, reject) => {
    const options = { method, headers, agent: false, signal: AbortSignal.timeout(30_000) };
    const outgoing = request(url, options, (response) => {
      const { statusCode = 0 } = response;
      text(response).then(
        (body) =>
          statusCode >= 200 && statusCode < 300 ? resolve(body) : reject(new Error(`HTTP ${statusCode}`)),
        reject,
      );
    }).on('error', reject);
    void (async () => {
      for (let chunk = 0; chunk < chunks; chunk++) {
        if (chunk > 0) await sleep(trickleMs / (chunks - 1));
        outgoing.write('x');
      }
      outgoing.end();
    })();
  });
}
