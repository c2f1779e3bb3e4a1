import { HashrollError, nearMisses } from '@hashroll/errors';

export interface Ordered {
  readonly name: string;
  readonly dependsOn: readonly string[];
}

/**
 * Sorts the `chosen` services topologically, and otherwise keeps their order. A dependency through a service
 * that is not chosen still counts. A cycle or an unknown name is an error.
 */
export function releaseOrder(
  services: readonly { readonly name: string; readonly dependsOn?: readonly string[] | undefined }[],
  chosen: readonly string[] = services.map(({ name }) => name),
): Ordered[] {
  const graph = new Map(services.map(({ name, dependsOn = [] }) => [name, dependsOn]));
  if (graph.size < services.length) throw invalid('a service is given twice');
  const nearest = new Map<string, string[]>();

  function chosenDependencies(name: string, chain: readonly string[]): string[] {
    const path = [...chain, name];
    if (chain.includes(name))
      throw invalid(`dependsOn has a cycle: ${path.slice(chain.indexOf(name)).join(' → ')}`);
    const direct = graph.get(name);
    if (!direct) {
      const names = [...graph.keys()];
      const [near] = nearMisses(name, names);
      const hint = near ? `Did you mean "${near}"?` : `Name one of ${names.join(', ')}.`;
      throw invalid(`${chain.at(-1)} depends on "${name}", which has no target here`, hint);
    }
    const through = (one: string) => {
      const behind = chosenDependencies(one, path);
      return chosen.includes(one) ? one : behind;
    };
    const found = nearest.get(name) ?? [...new Set(direct.flatMap(through))];
    nearest.set(name, found);
    return found;
  }
  for (const { name } of services) chosenDependencies(name, []);
  return wavesOf(
    chosen.map((name) => ({ name, dependsOn: nearest.get(name) ?? [] })),
    1,
  ).flat();
}

function invalid(message: string, hint?: string): HashrollError {
  return new HashrollError('INVALID_DEPENDENCY', message, { hint });
}

/** What `inOrder` would run together, if all work took equally long. Names that are not listed count as done. */
export function wavesOf<T extends Ordered>(items: readonly T[], parallel: number): T[][] {
  const waves: T[][] = [];
  for (let waiting = items; waiting.length > 0; ) {
    const names = new Set(waiting.map(({ name }) => name));
    const wave = waiting
      .filter(({ dependsOn }) => !dependsOn.some((name) => names.has(name)))
      .slice(0, parallel);
    waves.push(wave);
    waiting = waiting.filter((item) => !wave.includes(item));
  }
  return waves;
}

/** Starts each item once those that it depends on are done, up to `parallel` at a time. `work` must not throw. */
export async function inOrder<T extends Ordered>(
  items: readonly T[],
  parallel: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const waiting = new Set(items);
  const unfinished = new Set(items.map(({ name }) => name));
  const running = new Map<string, Promise<void>>();
  while (unfinished.size > 0) {
    for (const item of waiting) {
      if (running.size >= parallel || item.dependsOn.some((name) => unfinished.has(name))) continue;
      waiting.delete(item);
      const done = work(item).then(() => {
        running.delete(item.name);
        unfinished.delete(item.name);
      });
      running.set(item.name, done);
    }
    await Promise.race(running.values());
  }
}

/** The order for undoing: last first, and each after those that depend on it. */
export function reversed<T extends Ordered>(items: readonly T[]): T[] {
  return items.toReversed().map((item) => ({
    ...item,
    dependsOn: items.filter(({ dependsOn }) => dependsOn.includes(item.name)).map(({ name }) => name),
  }));
}

export function parallelOf({ parallel = 1 }: { readonly parallel?: number | undefined }): number {
  if (Number.isInteger(parallel) && parallel >= 1) return parallel;
  throw new HashrollError('INVALID_USAGE', 'parallel must be a whole number, 1 or more');
}
