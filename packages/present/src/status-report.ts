import type { EnvironmentStatus, FailedService, ServiceStatus } from '@hashroll/project';
import { printable } from './printable';
import type { Report } from './report';
import { servicesReport } from './services-report';
import { columns, shortDigest, shortTime } from './short';

/** The note of how far an unfinished rollout got. For people, it joins the line about that rollout. */
const PROGRESS_NOTE = /^a rollout has not finished: it (got as far as .+)|^a rollback has not finished$/;

export function statusReport(services: readonly (ServiceStatus | FailedService)[]): Report {
  return servicesReport(services, (service) => {
    const { name, target, healthy, instances, record, previous, notes, release, drift, rejectedIn } = service;
    const details = [
      rejectedIn && `an image that serves failed its gates in release ${rejectedIn}`,
      release &&
        [
          release.commit ? `commit ${release.commit.slice(0, 7)}, released` : 'released',
          shortTime(release.at),
          release.by && `by ${release.by}`,
          `as ${release.id}`,
        ]
          .filter(Boolean)
          .join(' '),
      ...columns(instances.map(({ name, state, image = '' }) => [name, state, image])),
      drift && `drift: release ${drift.release} left ${drift.expected}`,
      describeRollout(service),
      previous && `a rollback of ${name} returns to ${previous}`,
      ...notes.filter((note) => record?.state !== 'unfinished' || !PROGRESS_NOTE.test(note)),
    ];
    return [
      `${name}: ${healthy ? 'healthy' : 'not healthy'} on ${target}`,
      ...details.flatMap((line) => (line ? `  ${line}` : [])),
    ];
  });
}

/** One line for all that the history and the platform's record say of a rollout that is not done. */
function describeRollout({ unfinished, record, notes }: ServiceStatus): string {
  const [note] = notes.map((one) => PROGRESS_NOTE.exec(one)).filter(Boolean);
  const progress = note ? (note[1] ?? 'is partly rolled back') : 'is unfinished';
  const release = unfinished && `release ${unfinished} has not ended`;
  if (!record || record.state === 'done') return release ?? '';
  const rollout = `the rollout of ${record.image} ${record.state === 'unfinished' ? progress : 'is rolled back'}`;
  return release ? `${release}: ${rollout}` : rollout;
}

/** A table of services by environment. */
export function overviewReport(environments: readonly EnvironmentStatus[]): Report {
  const all = environments.flatMap(({ name: environment, services }) =>
    services.map((one) => ({ ...one, environment })),
  );
  const rows = [...new Set(all.map(({ name }) => name))].map((name) => [
    name,
    ...environments.map(({ services }) => cellOf(services.find((one) => one.name === name))),
  ]);
  const drifts = all.flatMap((one) =>
    'drift' in one && one.drift
      ? `${one.name} has drifted in ${one.environment}: release ${one.drift.release} left ${shortDigest(one.drift.expected)}`
      : [],
  );
  const table = columns([['service', ...environments.map(({ name }) => name)], ...rows]);
  return {
    document: { services: all },
    text: [...table, ...(drifts.length > 0 ? ['', ...drifts] : [])].map(printable).join('\n'),
    problems: all.flatMap((one) =>
      'error' in one ? { service: `${one.name} in ${one.environment}`, error: one.error } : [],
    ),
  };
}

function cellOf(service: ServiceStatus | FailedService | undefined): string {
  if (!service) return '-';
  if ('error' in service) return 'unknown';
  const { reference, instances, release, drift, healthy, unfinished } = service;
  const image = reference
    ? shortDigest(reference)
    : instances.some(({ image }) => image)
      ? 'mixed'
      : 'nothing';
  const marks = [drift && 'drift', unfinished && 'unfinished', !healthy && 'not healthy']
    .filter(Boolean)
    .join(', ');
  return [image, release?.commit && `(${release.commit.slice(0, 7)})`, marks && `[${marks}]`]
    .filter(Boolean)
    .join(' ');
}
