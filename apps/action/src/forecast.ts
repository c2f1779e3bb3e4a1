import { wasStoppedByAnother } from '@hashroll/present/outcome-words';
import { readable } from '@hashroll/present/readable';
import type { DeployedService } from '@hashroll/project';
import { formatShare } from '@hashroll/rollout';
import { code, table } from './markdown';
import type { ServiceResult } from './service-results';

type Service = ServiceResult & Partial<Omit<DeployedService, 'outcome'>>;

interface Options {
  /** The changes behind each miss, since the last image. It may name a parent that was not chosen. */
  readonly misses: ReadonlyMap<string, readonly string[]>;
  /** Set for a deploy. */
  readonly environment?: string | undefined;
}

const MOST_CHANGES = 8;

/** What a dry run says on a pull request: which images will be rebuilt, because of what, and what will roll. */
export function forecast(chosen: readonly Service[], { misses, environment }: Options): string {
  const parents = [...misses.keys()].filter((name) => !chosen.some((service) => service.name === name));
  const services: Service[] = [...parents.map((name) => ({ name })), ...chosen];
  const having = (image: string) => services.filter((service) => imageOf(service, misses) === image).length;
  const rows = services.map((service) => ({
    Service: code(service.name),
    Image: imageOf(service, misses).replace('rebuilt', '**$&**'),
    'Because of': causesOf(service, misses.get(service.name)),
    Rollout: environment === undefined ? '' : rolloutOf(service),
  }));
  const total = `${services.length} ${services.length === 1 ? 'image' : 'images'}`;
  const sentences = [
    having('unknown') > 0
      ? `After an error, it is unknown whether ${having('unknown')} of ${total} will be rebuilt.`
      : `${having('rebuilt')} of ${total} will be rebuilt.`,
    environment === undefined ? '' : whatRolls(chosen, environment),
  ];
  return `**${sentences.join(' ').trim()}**\n\n${table(rows)}`;
}

function imageOf(service: Service, misses: Options['misses']): 'rebuilt' | 'reused' | 'none' | 'unknown' {
  const { name, outcome, reference } = service;
  if (misses.has(name) || outcome === 'built' || outcome === 'needs-build') return 'rebuilt';
  if (reference || !hasFailed(service)) return 'reused';
  return outcome === 'refused' ? 'none' : 'unknown';
}

function hasFailed(service: Service): boolean {
  return service.error !== undefined && !wasStoppedByAnother(service as DeployedService);
}

function rolls({ outcome }: Service): boolean {
  return outcome === 'deployed' || outcome === 'proposed';
}

function whatRolls(services: readonly Service[], environment: string): string {
  if (services.some(({ error }) => error)) return `The release to ${code(environment)} will not start.`;
  const rolling = services.filter(rolls);
  if (rolling.length === 0) return `Nothing will roll in ${code(environment)}.`;
  // An owner rolls all services at once.
  const waveOf = ({ wave = 0, via }: Service) => (via ? 0 : wave);
  const waves = [...new Set(rolling.map(waveOf))].sort((a, b) => a - b);
  const order = waves.map((turn) =>
    rolling.flatMap((service) => (waveOf(service) === turn ? code(service.name) : [])).join(' + '),
  );
  return `To roll in ${code(environment)}: ${order.join(', then ')}.`;
}

/** The running image is the better base, since the last one that was built may be another branch's. */
function causesOf({ changes: sinceRunning }: Service, sinceLast: readonly string[] | undefined): string {
  const changes = sinceRunning ?? sinceLast ?? [];
  if (changes.length === 0) return sinceLast ? 'no change is known' : '';
  const more = changes.length - MOST_CHANGES;
  return [
    ...changes.slice(0, MOST_CHANGES).map((change) => code(readable(change))),
    ...(more > 0 ? [`and ${more} more`] : []),
    `since the ${sinceRunning ? 'running' : 'last'} image`,
  ].join('<br>');
}

function rolloutOf(service: Service): string {
  const { outcome, error, strategy, steps = [] } = service;
  if (error) return hasFailed(service) ? `:x: ${code(error.code)}` : 'not started';
  const shares = strategy?.steps.map(({ share }) => formatShare(share)).join(', ');
  const how = strategy?.kind === 'canary' ? `canary at ${shares}` : (strategy?.kind ?? 'rolling update');
  const run = (stage: string) =>
    steps.flatMap((step) =>
      step.stage === stage && step.outcome === 'pending' ? `run ${code(step.name)}` : [],
    );
  const move = outcome === 'proposed' ? 'proposed for review' : rolls(service) ? how : outcome;
  return [...run('preDeploy'), move, ...run('postDeploy')].join(', then ');
}
