import { findRejection } from '@hashroll/deploy';
import type { Registry } from '@hashroll/registry';
import type { Workspace } from '../services/open-project';
import { historyOf } from './repositories';

/** The id of the release in which an environment's gates failed a service's image, if they did. */
export function rejectionOf(
  workspace: Workspace,
  registry: Registry,
  query: { readonly environment: string; readonly service: string; readonly image: string },
): Promise<string | undefined> {
  const history = historyOf(workspace, registry, query.environment, [query.service]);
  return findRejection({ ...query, history, signal: workspace.signal });
}
