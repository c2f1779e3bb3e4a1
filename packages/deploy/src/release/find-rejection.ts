import { sameImage } from '../image';
import { History } from './history/history';
import { type HistoryLocation, HistoryStore } from './history/history-store';
import { findLatest, type Latest } from './history/latest';
import type { ReleaseContext } from './release-context';
import { VERDICT_LIMIT } from './standing';

export interface FindRejectionOptions extends Pick<ReleaseContext, 'environment' | 'signal'> {
  readonly history: HistoryLocation;
  readonly service: string;
  readonly image: string;
}

/**
 * The id of a recent release whose gates or smoke tests failed an image, unless it has passed since. A history
 * that can't be read gives nothing.
 */
export async function findRejection(options: FindRejectionOptions): Promise<string | undefined> {
  const { service: name, image, signal } = options;
  const store = new HistoryStore(options.history, options.environment);
  const history = await History.open(store, { signal, warn() {}, services: [name] });
  const isVerdict = ({ service: { reference, rejected, passed } }: Latest) =>
    Boolean(rejected ?? passed) && sameImage(reference, image);
  const verdict = (await findLatest(history, [name], isVerdict, VERDICT_LIMIT)).get(name);
  return verdict?.service.rejected && verdict.release.id;
}
