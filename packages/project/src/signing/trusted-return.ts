import { parseImage } from '@hashroll/deploy';
import { HashrollError } from '@hashroll/errors';
import type { Registry } from '@hashroll/registry';
import { checkTrust, DEFAULT_LABEL, isFingerprint } from '@hashroll/reuse';
import { repositoryIn } from '../release/repositories';
import type { Workspace } from '../services/open-project';
import { trustedKeys } from './keys';

/**
 * The check for rolling back to an image that only the history names. The history is not signed, so under
 * `trust` that image must have a signed approval, though not necessarily the latest for its inputs. The check
 * returns the reason for a refusal, and throws if the registry fails. Without `trust` there is no check.
 */
export function trustedReturnCheck(
  workspace: Workspace,
  registry: Registry,
  { environment, name }: { readonly environment: string; readonly name: string },
): ((image: string) => Promise<HashrollError | undefined>) | undefined {
  const { settings, signal, onEvent } = workspace;
  if (!settings?.locate(['environments', environment, 'trust'])) return undefined;

  // The keys are read only when they are needed, so that a missing one doesn't hold up a plain undo.
  return async (image) => {
    const refuse = (code: Uppercase<string>, problem: string) =>
      new HashrollError(code, `${image} ${problem}`, {
        hint: `Choose another release: hashroll history --env ${environment}`,
      });
    const { from = '' } = settings.environment(environment);
    const source = repositoryIn(workspace, from, name);
    if (!source)
      throw new HashrollError('INVALID_SERVICE', `the repository of ${name} in ${from} is unknown`);
    const { repository, digest } = parseImage(image);
    if (!digest || !repository) return refuse('REFUSED_NO_IMAGE', 'is on record without its digest');
    const own = [repositoryIn(workspace, environment, name), ...settings.repositories(name)];
    if (!own.includes(repository))
      return refuse(
        'REFUSED_NOT_APPROVED',
        `is in no repository of ${name}, so it did not come from ${from}`,
      );

    const found = await registry.getImage(repository, digest, { signal });
    if (!found) return refuse('REFUSED_NO_IMAGE', 'is no longer in the registry');
    const fingerprint = found.labels[settings.reuse().label ?? DEFAULT_LABEL] ?? '';
    if (!isFingerprint(fingerprint))
      return refuse('REFUSED_UNTRUSTED', 'was not built by hashroll, so it has no signed approval');
    const verdict = await checkTrust({
      registry,
      repository: source,
      copies: [repository],
      digest,
      fingerprint,
      environment: from,
      service: name,
      keys: trustedKeys(workspace, environment) ?? [],
      signal,
      onEvent: (event) => onEvent?.({ source: 'service', service: name, event }),
    });
    return verdict instanceof HashrollError ? verdict : undefined;
  };
}
