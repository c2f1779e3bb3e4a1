import { setTimeout as sleep } from 'node:timers/promises';
import type { GateRun, Verdict } from '@hashroll/deploy';

/** Judges until the gate has enough data to pass or fail. */
export async function finalVerdict(run: GateRun): Promise<Verdict> {
  const { signal } = new AbortController();
  for (;;) {
    const verdict = await run.judge(signal);
    if (!verdict.inconclusive) return verdict;
    await sleep(10);
  }
}
