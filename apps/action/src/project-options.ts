import { eventView } from '@hashroll/present/show-event';
import { rolloutView } from '@hashroll/present/show-rollout';
import type { BuildServicesOptions, ProjectEvent } from '@hashroll/project';
import { count, flag, lines, list, text } from './inputs';
import type { Step } from './step';

/** The inputs that the commands on services share. `changes` fills with the causes of each miss. */
export function projectOptions({ cwd, env, signal, progress, secrets }: Step): BuildServicesOptions & {
  readonly changes: ReadonlyMap<string, readonly string[]>;
} {
  const changes = new Map<string, string[]>();
  const showEvent = eventView(progress);
  const showRollout = rolloutView(progress);
  function onEvent(tagged: ProjectEvent): void {
    showEvent(tagged);
    if (tagged.source === 'deploy') showRollout(tagged);
    if (tagged.source === 'service' && tagged.event.type === 'miss') {
      changes.set(
        tagged.service,
        tagged.event.explanation?.changes.map((change) => change.description) ?? [],
      );
    }
  }

  const tags = list('tags');
  return {
    cwd,
    env: { ...env, ...secrets.env },
    signal,
    onEvent,
    onKeyVariable: (name) => delete process.env[name],
    changes,
    config: text('config'),
    services: list('services').flatMap((names) => names.split(/\s+/)),
    environment: text('environment'),
    concurrency: count('concurrency', 1),
    insecureRegistries: list('insecure-registries'),
    // Not by the slash, or a branch named feature/x would be taken for a repository on Docker Hub.
    tags: tags.filter((tag) => !tag.includes(':')),
    fullTags: tags.filter((tag) => tag.includes(':')),
    force: flag('force'),
    requireExisting: flag('require-existing'),
    dryRun: flag('dry-run'),
    overrides: {
      image: text('image'),
      builder: text('builder'),
      context: text('context'),
      file: text('file'),
      buildArgs: lines('build-args'),
      contexts: lines('build-contexts'),
      target: text('target'),
      platforms: list('platforms'),
      labels: lines('labels'),
      secrets: secrets.flags,
      cache: text('cache'),
      volatileArgs: list('volatile-args'),
      exclude: text('exclude')?.split(/\r?\n/).filter(Boolean),
      defaultExcludes: flag('default-excludes'),
      scope: text('scope'),
      workspace: text('workspace'),
      algorithm: text('algorithm'),
      salt: text('salt'),
    },
  };
}
