import { eventView } from '@hashroll/present/show-event';
import type { ProjectOptions } from '@hashroll/project';
import type { Session } from './command';
import type { ProjectFlags } from './project-flags';

export function projectOptions(services: string[], flags: ProjectFlags, session: Session): ProjectOptions {
  const { cwd, env, signal, progress } = session;
  return {
    cwd,
    env,
    signal,
    services,
    config: flags.config,
    concurrency: flags.concurrency,
    insecureRegistries: flags.insecureRegistry,
    onEvent: eventView(progress),
    onKeyVariable: (name) => delete process.env[name],
    overrides: {
      image: flags.image,
      context: flags.context,
      file: flags.file,
      builder: flags.builder,
      buildArgs: flags.buildArg,
      volatileArgs: flags.volatileArg,
      contexts: flags.buildContext,
      target: flags.target,
      platforms: flags.platform,
      exclude: flags.exclude,
      // Commander gives true when the flag is absent, which must not overrule the config.
      defaultExcludes: flags.defaultExcludes === false ? false : undefined,
      scope: flags.scope,
      workspace: flags.workspace,
      algorithm: flags.algorithm,
      salt: flags.salt,
      cache: flags.cache?.toString(),
      labels: flags.label,
      secrets: flags.secret,
    },
  };
}
