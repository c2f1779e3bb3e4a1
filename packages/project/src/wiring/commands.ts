import * as z from 'zod/mini';
import { command, duration, flag, optional, section } from '../config/fields';
import { secretVariables } from '../pipeline/secret-variables';
import type { OwnerKind } from './owner';

interface Config {
  readonly apply: readonly string[];
  readonly undo: readonly string[];
  readonly syncsLater?: boolean | undefined;
  readonly timeout?: number | undefined;
}

export const commands: OwnerKind<Config> = {
  schema: section({
    apply: command,
    undo: command,
    syncsLater: optional(flag, 'Set if the cluster follows only some time after the commands have ended.'),
    timeout: optional(
      duration.check(z.refine((ms) => ms > 0, 'must be more than 0')),
      'For each command. Default: 30m.',
    ),
  }),

  async create({ timeout, ...config }, { root, env, cluster }) {
    const { commandOwner } = await import('@hashroll/deploy');
    return commandOwner({
      ...config,
      timeoutMs: timeout,
      cwd: root,
      env: {
        ...env,
        KUBECONFIG: cluster.kubeconfig ?? env.KUBECONFIG,
        HASHROLL_KUBE_CONTEXT: cluster.context ?? '',
      },
      secrets: secretVariables(env).map(([, value]) => value),
    });
  },
};
