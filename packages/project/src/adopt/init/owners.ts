import { splitImage } from '../../render/find-images';
import { some } from '../doctor/finding';
import { findOwners, inline, type ViaProposal } from '../via/propose-via';
import { type Draft, resolveText } from './draft';
import type { Place } from './try-draft';

export interface OwnerComments {
  /** For each environment, lines to uncomment. A person has to do that, as the workloads' names are not known. */
  readonly lines: Readonly<Record<string, readonly string[]>>;
  readonly notes: readonly string[];
}

/** What a new config says of the charts and kustomizations that deploy its services. */
export async function commentOnOwners(
  drafts: readonly Draft[],
  environments: readonly string[],
  { root, env, signal }: Place,
): Promise<OwnerComments> {
  const repositories = drafts.map(({ name, image = '' }) => {
    const repository = splitImage(resolveText(image, env) ?? '')?.repository;
    return [name, repository ? [repository] : []] as const;
  });
  const { propose, unmatched } = await findOwners(
    { cwd: root, env, signal },
    new Map(repositories),
    environments,
  );
  if (unmatched.length > 0) {
    const note = `no service's image was recognised in ${some(unmatched)}. If one of those deploys a service, its environment needs a via`;
    return { lines: {}, notes: [note] };
  }
  const lines: Record<string, string[]> = {};
  const notes = new Map<string, string>();
  for (const environment of environments) {
    // An environment has one via, so the proposal with the most services is written out.
    const [best, ...others] = propose(environment).toSorted((a, b) => b.services.size - a.services.size);
    if (!best) continue;
    lines[environment] = toLines(best);
    notes.set(
      best.file,
      [describe(best), 'A comment in the config proposes its via', ...best.remarks].join('. '),
    );
    for (const other of others)
      if (!notes.has(other.file))
        notes.set(other.file, `${describe(other)} too. hashroll doctor shows its via`);
  }
  return { lines, notes: [...notes.values()] };
}

function describe({ kind, file, services }: ViaProposal): string {
  return `the ${kind} ${file} deploys ${[...services.keys()].join(', ')}`;
}

function toLines({ kind, via, services }: ViaProposal): string[] {
  return [
    `To deploy through the ${kind}, uncomment these lines and replace the words in capitals:`,
    `via: ${inline(via)}`,
    'targets:',
    ...[...services].flatMap(([name, set]) => [
      `  ${name}:`,
      '    kubernetes: { namespace: NAMESPACE, deployment: NAME }',
      ...(set ? [`    set: ${inline(set)}`] : []),
    ]),
  ];
}
