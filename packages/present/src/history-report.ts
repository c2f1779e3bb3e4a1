import type { EnvironmentHistory, ManualApproval, Release, ReleasedService } from '@hashroll/deploy';
import { describeVia } from './describe-via';
import { readable } from './readable';
import type { Report } from './report';
import { columns, shortDigest, shortTime } from './short';

export function historyReport(history: EnvironmentHistory, environment: string): Report {
  const entries = [...history.releases, ...history.approvals].sort((a, b) => (a.id < b.id ? 1 : -1));
  const blocks = entries.map((entry) => {
    const { at, by, commit, url } = entry;
    const [title, ...details] = 'outcome' in entry ? describeRelease(entry) : describeApproval(entry);
    const origin = [shortTime(at), by && `by ${by}`, commit && `commit ${commit.slice(0, 7)}`]
      .filter(Boolean)
      .join(', ');
    const lines = [`${title}  ${origin}`, ...[...details, ...(url ? [url] : [])].map((line) => `  ${line}`)];
    return lines.map(readable).join('\n');
  });
  return { document: history, text: blocks.join('\n\n') || `${environment} has no releases on record` };
}

function describeRelease(release: Release): string[] {
  const { id, kind, outcome, undoes, to, reason, takesOver = [], overlaps = [], via, services } = release;
  const purpose = to ? `rollback to ${to}` : undoes ? `rollback of ${undoes}` : 'rollback';
  const title =
    kind === 'rollback'
      ? `${purpose}${outcome === 'rolled-back' ? '' : `, ${outcome}`}`
      : outcome === 'rolled-back'
        ? `failed and ${services.some((one) => one.outcome === 'deployed') ? 'partly ' : ''}undone`
        : outcome;
  return [
    `${id}  ${title}`,
    ...(reason ? [`gates skipped: ${reason}`] : []),
    ...columns(
      services.map((service) =>
        service.error === 'REFUSED_AFTER_FAILURE'
          ? [service.name, 'not started', imagesOf(service), remarksOn({ ...service, error: undefined })]
          : [service.name, service.outcome, imagesOf(service), remarksOn(service)],
      ),
    ),
    ...describeVia(via),
    ...takesOver.map((other) => `took over ${other}`),
    ...overlaps.map((other) => `overlapped with ${other}`),
  ];
}

function imagesOf({ outcome, reference, previous, left }: ReleasedService): string {
  const [before, wanted, after] = [previous, reference, left].map((image) => image && shortDigest(image));
  if (after && after !== wanted) return `${after}, not ${wanted}`;
  return [...new Set([outcome === 'unchanged' ? undefined : before, wanted])].filter(Boolean).join(' → ');
}

function remarksOn({ steps = [], gates = [], approved, error }: ReleasedService): string {
  const names = gates.filter(({ outcome }) => outcome === 'passed').map(({ name }) => name);
  const passed = names.filter((name) => !name.startsWith('smoke ')).length;
  const lacking = gates.filter(({ outcome }) => outcome === 'inconclusive').length;
  return [
    ...steps.map(({ name, outcome }) => `${name} ${outcome === 'pending' ? 'not run' : outcome}`),
    names.length > passed && 'smoke tests passed',
    passed > 0 && `${passed} ${passed === 1 ? 'gate' : 'gates'} passed`,
    lacking > 0 && `${lacking} ${lacking === 1 ? 'gate' : 'gates'} let through with too little data`,
    approved && 'approved',
    error,
  ]
    .filter(Boolean)
    .join(', ');
}

function describeApproval({ kind, reason, services }: ManualApproval): string[] {
  return [
    kind === 'approval' ? 'approved by hand' : 'approval withdrawn',
    ...(reason ? [`reason: ${reason}`] : []),
    ...columns(services.map(({ name, reference }) => [name, shortDigest(reference)])),
  ];
}
