import { join, posix } from 'node:path';
import { repositoriesOf } from '../../render/match-services';
import type { Project } from '../../services/open-project';
import { findOwners, inline, type ViaProposal } from '../via/propose-via';
import { type DoctorFinding, some } from './finding';

/** For each service, the charts and kustomizations that deploy it to an environment which has no `via`. */
export async function ownerFindings(
  project: Project,
  chosen: string | undefined,
): Promise<(service: string) => DoctorFinding[]> {
  const { root, env, signal, settings } = project;
  const declared = settings?.environmentNames ?? [];
  const environments = (chosen ? [chosen] : declared.length > 0 ? declared : ['staging']).filter(
    (name) => !settings?.locate(['environments', name, 'via']),
  );
  if (environments.length === 0) return () => [];
  const { propose, unmatched } = await findOwners(
    { cwd: root, env, signal },
    repositoriesOf(project),
    declared,
  );
  const proposals = environments.flatMap((environment) =>
    propose(environment).map((proposal) => ({ environment, proposal })),
  );

  function runsElsewhere(environment: string, service: string): boolean {
    const target = ['environments', environment, 'targets', service];
    return Boolean(settings?.locate(target)) && !settings?.locate([...target, 'kubernetes']);
  }

  return (service) => {
    const open = environments.filter((environment) => !runsElsewhere(environment, service));
    if (unmatched.length > 0 && open.length > 0) return [withoutProposal(unmatched)];
    // A chart serves every environment, and is shown for the first.
    const findings = new Map<string, DoctorFinding>();
    for (const { environment, proposal } of proposals) {
      if (!proposal.services.has(service) || !open.includes(environment) || findings.has(proposal.file))
        continue;
      findings.set(proposal.file, toFinding(root, environment, proposal));
    }
    return [...findings.values()];
  };
}

/** It is the same for all of the proposal's services, so that it is shown once. */
function toFinding(
  root: string,
  environment: string,
  { kind, file, via, services, remarks }: ViaProposal,
): DoctorFinding {
  const sets = [...services].flatMap(([name, set]) =>
    set ? `Under targets.${name}, add set: ${inline(set)}` : [],
  );
  const byHand = `If you apply it yourself: kustomize build ${posix.dirname(file)} | hashroll render --env ${environment} | kubectl apply -f -`;
  return {
    severity: 'info',
    code: 'VIA_MISSING',
    file: join(root, file),
    message: `this ${kind} deploys ${[...services.keys()].join(', ')}, and ${environment} has no via, so a deploy there would bypass it`,
    cure: [
      `Under environments.${environment}, add via: ${inline(via)}`,
      ...sets,
      ...remarks,
      kind === 'chart'
        ? 'If Argo CD or Flux installs it, use via.git with their values file instead.'
        : byHand,
    ].join('\n'),
  };
}

function withoutProposal(files: readonly string[]): DoctorFinding {
  return {
    severity: 'info',
    code: 'VIA_MISSING',
    message: `no service's image was recognised in ${some(files)}`,
    cure: 'If one of those deploys a service, give the environment a via, and the target a set for its values.',
  };
}
