import { type ComparisonResult, formatShare, type RequestCounts, type SideCounts } from '@hashroll/rollout';

/** A verdict's detail: what was counted, and what follows from it. */
export function describeResult(result: ComparisonResult, causes: readonly string[] = []): string {
  const { step, total, isLimitRaised } = result;
  const limit = isLimitRaised
    ? `${formatShare(result.limit)}, a limit raised because the old version failed ${failures(total.old)}`
    : `the limit of ${formatShare(result.limit)}`;
  switch (result.outcome) {
    case 'worse':
      return `the new version fails more often than the old: ${bothSides(total, causes)}`;
    case 'over-limit':
      return `the new version's error rate went over ${limit}: ${bothSides(total, causes)}`;
    case 'suspect':
      return `the latest counts look worse for the new version, and the next will tell: ${bothSides(step)}`;
    case 'too-little-data':
      return `${bothSides(step)}; it needs ${result.requestsNeeded} more good ${result.requestsNeeded === 1 ? 'request' : 'requests'} to show a rate under ${limit}`;
    case 'passed':
      return step.old.requests === 0
        ? `${bothSides(step)}, so the new one was held only to ${limit}`
        : `${bothSides(step)}; the new one is under ${limit}`;
  }
}

function bothSides(counts: SideCounts, causes: readonly string[] = []): string {
  if (counts.new.requests === 0) return 'the new version has had no request';
  const old = counts.old.requests === 0 ? 'had none' : failures(counts.old);
  const how = causes.length > 0 ? ` (${causes.join(', ')})` : '';
  return `the new version failed ${failures(counts.new)} requests${how}, and the old ${old}`;
}

function failures({ errors, requests }: RequestCounts): string {
  return `${Math.round(errors)} of ${Math.round(requests)}`;
}
