import type { ViaReport } from '@hashroll/deploy';

/** What a release had the owner of its workloads do, or would. */
export function describeVia({
  owner,
  planned = [],
  applied,
  failed,
  undone,
}: Partial<ViaReport> = {}): string[] {
  const done = [applied, failed && `apply: failed with ${failed}`, undone && `undo: ${undone}`]
    .filter(Boolean)
    .join('; ');
  if (done) return [`via ${owner}: ${done}`];
  return planned.length > 0 ? [`via ${owner}, it would:`, ...planned.map((line) => `  ${line}`)] : [];
}
