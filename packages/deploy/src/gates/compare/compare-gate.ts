import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@hashroll/errors';
import { Comparison, formatShare } from '@hashroll/rollout';
import type { Gate, GateContext, GateRun, Verdict } from '../gate';
import { invalidGate } from '../gate-url';
import { type CounterOptions, counterSource } from './counter-source';
import { describeResult } from './describe-result';
import { logSource } from './log-source';
import { compareOdds } from './odds';
import { pathSource } from './path-source';
import type { Source } from './source';

/** It takes one of `path`, `accessLog` and `prometheus`. */
export interface CompareGateOptions {
  /** Sends GETs for this path to the instances of both versions, past the balancer. */
  readonly path?: string | undefined;
  /** Reads real requests from this file on nginx's machine. */
  readonly accessLog?: string | undefined;
  /** Reads real requests from counters. */
  readonly prometheus?: CounterOptions | undefined;
  /** The chance that a version as good as the old one is failed, over the whole release. The default is 0.01. */
  readonly falseAlarmRate?: number | undefined;
  /** The error rate that a pass shows the new version to be under, unless it is clearly better. The default is 0.05. */
  readonly maxErrorRate?: number | undefined;
  /** With `path` or `accessLog`, an answer that takes longer counts as an error. */
  readonly slowerThanMs?: number | undefined;
  /** With `accessLog`, the text of nginx's `log_format`, if it is not a usual one. */
  readonly logFormat?: string | undefined;
  /** With `path`, requests a second to each version. The default is 50. */
  readonly rate?: number | undefined;
  /** With `path`, the statuses that count as success. By default, 200 to 299. */
  readonly status?: readonly number[] | undefined;
  /** With `path`. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** How long the source may give no answer: 10 s for a request to `path`, and otherwise 30 s. */
  readonly timeoutMs?: number | undefined;
}

/** Short, because a judgement only reads counters, and a bad version fails requests until it is noticed. */
const INTERVAL_MS = 20;
const PROBLEM_MS = 30_000;

/** Judges the new version against the old, and fails as soon as it is certainly worse. */
export function compareGate(options: CompareGateOptions): Gate {
  const source = sourceOf(options);
  // Settings that are out of range are refused here, long before a rollout starts.
  comparisonOf(options, 1);
  return {
    name: source.name,
    intervalMs: INTERVAL_MS,
    compares: true,
    preflight: async (signal, context) => (context?.sides ? source.preflight(context.sides, signal) : []),
    odds: (share, { comparisons }) => compareOdds(share, options, comparisons),
    start: (context) => start(source, options, context),
  };
}

function start(source: Source, options: CompareGateOptions, { sides, comparisons }: GateContext): GateRun {
  if (!sides)
    throw invalidGate("a compare gate needs the instances of both versions, as its context's sides");
  const comparison = comparisonOf(options, comparisons);
  const open = source.open(sides, (counts, late, instance) =>
    source.isScraped ? comparison.addScrapes(counts, late) : comparison.add(counts, late, instance),
  );
  const problemMs = (options.path === undefined ? options.timeoutMs : undefined) ?? PROBLEM_MS;
  let problemSince: number | undefined;

  function verdict(): Verdict {
    const result = comparison.result();
    const detail = describeResult(result, open.causes?.());
    if (comparison.hasFailed) return { passed: false, detail };

    const problem = open.problem();
    problemSince = problem ? (problemSince ?? performance.now()) : undefined;
    if (problem) {
      // Fail once the source has been broken for this long, or the version would serve unjudged until
      // `waitForData` ends.
      const isOver = performance.now() - (problemSince ?? 0) >= problemMs;
      return { passed: false, ...(!isOver && { inconclusive: true }), detail: problem };
    }
    if (result.outcome === 'passed') {
      const { errors, requests } = result.step.new;
      if (!result.isLimitRaised || errors === 0) return { passed: true, detail };
      const warning = `its limit was raised because the old version is failing, and the new one still fails ${formatShare(errors / requests)} of its requests`;
      return { passed: true, detail, warning };
    }
    const hint = result.step.new.requests === 0 ? open.hint() : undefined;
    return { passed: false, inconclusive: true, detail: hint ? `${detail}; ${hint}` : detail };
  }

  return {
    async baseline(signal) {
      const waited = new AbortController();
      const aborted = once(signal, 'abort', { signal: waited.signal });
      await Promise.race([open.opened, aborted]).finally(() => waited.abort());
      return open.problem();
    },
    changed() {
      comparison.nextStep();
      open.nextStep();
    },
    async judge(signal) {
      const first = verdict();
      if (!first.passed || !open.underWay) return first;
      // The requests that have yet to be answered may be the ones that hang.
      const areCounted = open.underWay();
      while (!areCounted() && !comparison.hasFailed) await sleep(INTERVAL_MS, undefined, { signal });
      return verdict();
    },
    stop: () => open.close(),
  };
}

function comparisonOf(
  { path, falseAlarmRate, maxErrorRate }: CompareGateOptions,
  comparisons: number | undefined,
): Comparison {
  try {
    return new Comparison({ falseAlarmRate, maxErrorRate, comparisons, isPaired: path !== undefined });
  } catch (error) {
    throw invalidGate(`a compare gate's ${messageOf(error)}`);
  }
}

function sourceOf(options: CompareGateOptions): Source {
  const { path, accessLog, prometheus, slowerThanMs, logFormat, rate, status, headers, timeoutMs } = options;
  if ([path, accessLog, prometheus].filter((one) => one !== undefined).length !== 1)
    throw invalidGate('a compare gate needs exactly one of path, accessLog and prometheus');
  if (path === undefined && [rate, status, headers].some((one) => one !== undefined))
    throw invalidGate("a compare gate's rate, status and headers go only with path");
  if (accessLog === undefined && logFormat !== undefined)
    throw invalidGate("a compare gate's logFormat goes only with accessLog");
  if ([slowerThanMs, timeoutMs].some((ms) => ms !== undefined && !(ms > 0)))
    throw invalidGate("a compare gate's slowerThan and timeout must be above 0");

  if (path !== undefined) return pathSource({ path, rate, status, headers, timeoutMs, slowerThanMs });
  if (accessLog !== undefined) return logSource({ file: accessLog, logFormat, slowerThanMs });
  if (slowerThanMs !== undefined)
    throw invalidGate(
      "counters don't tell how long an answer took: in place of slowerThan, set prometheus.slow",
    );
  return counterSource(prometheus as CounterOptions, timeoutMs ?? PROBLEM_MS);
}
