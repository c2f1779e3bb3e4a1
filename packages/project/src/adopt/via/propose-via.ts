import { posix } from 'node:path';
import { stringify } from 'yaml';
import { lastName } from '../../render/find-images';
import { type GitOptions, git } from '../../services/git';
import { literal } from '../init/draft';
import { type Chart, type ChartImage, readChart, valuesFile } from './chart';
import { type Overlay, readOverlays } from './kustomization';

export interface ViaProposal {
  readonly kind: 'chart' | 'kustomization';
  /** From the project's root. */
  readonly file: string;
  /** In the config's spelling, with capitals for what the files don't tell. */
  readonly via: object;
  /** The services that it deploys, each with its `set` if it needs one. */
  readonly services: ReadonlyMap<string, Readonly<Record<string, string>> | undefined>;
  /** What else must change for it to work. */
  readonly remarks: readonly string[];
}

export interface FoundOwners {
  /** A `via` for each chart and kustomization that deploys a service to this environment. */
  propose(environment: string): ViaProposal[];
  /** All charts and kustomizations, if none of them names a service. */
  readonly unmatched: readonly string[];
}

/** Each service's repositories. */
type Services = ReadonlyMap<string, readonly string[]>;

interface Remote {
  readonly repository?: string | undefined;
  readonly branch?: string | undefined;
  /** From the top of the repository to the project. */
  readonly prefix?: string | undefined;
}

const USUAL_ENVIRONMENTS = ['local', 'dev', 'test', 'qa', 'uat', 'preview', 'staging', 'production'];
const PATTERNS = ['**/Chart.yaml', '**/kustomization.{yaml,yml}', '**/Kustomization'];
/** Other hidden folders hold caches, which are large and have other people's charts. */
const PLACES = ['', '.{helm,k8s,kube,kubernetes,deploy}/'];
const NOT_OURS = ['**/{node_modules,vendor,testdata,third_party}/**'];

/** Reads the charts and kustomizations under `cwd`. It runs neither Helm nor Kustomize. */
export async function findOwners(
  place: GitOptions,
  services: Services,
  environments: readonly string[],
): Promise<FoundOwners> {
  const { cwd: root, signal } = place;
  // Imported at the top, it would be loaded by every command.
  const { glob } = await import('tinyglobby');
  const options = { cwd: root, ignore: NOT_OURS, followSymbolicLinks: false, ...(signal && { signal }) };
  const paths = (
    await glob(
      PLACES.flatMap((place) => PATTERNS.map((pattern) => place + pattern)),
      options,
    )
  ).sort();
  const isChart = (path: string) => posix.basename(path) === 'Chart.yaml';

  const folders = paths.filter(isChart).map((path) => posix.dirname(path));
  const isSubchart = (folder: string) =>
    folders.some((other) => folder.startsWith(posix.join(other, 'charts/')));
  const read = await Promise.all(
    folders.filter((one) => !isSubchart(one)).map((one) => readChart(root, one)),
  );
  const charts = read.filter((chart) => chart !== undefined);
  const allOverlays = await readOverlays(
    root,
    paths.filter((path) => !isChart(path)),
  );
  const overlays = allOverlays.filter((overlay) => servicesOf(overlay, services).length > 0);
  const remote = overlays.length > 0 ? await readRemote(place) : {};
  const hasMatch = overlays.length > 0 || charts.some((chart) => imagesByService(chart, services).length > 0);

  return {
    propose(environment) {
      const own = overlays.filter(({ file }) => isFor(environment, file));
      const known = [...USUAL_ENVIRONMENTS, ...environments];
      const forAny = overlays.filter(({ file }) => !known.some((other) => isFor(other, file)));
      return [
        ...charts.flatMap((chart) => forChart(root, chart, environment, services) ?? []),
        ...(own.length > 0 ? own : forAny).map((overlay) => forOverlay(overlay, remote, services)),
      ];
    },
    unmatched: hasMatch ? [] : [...charts, ...allOverlays].map(({ file }) => file),
  };
}

/** On one line, as it would stand in the config. */
export function inline(value: object): string {
  return stringify(value, { collectionStyle: 'flow', lineWidth: 0 }).trim();
}

function forChart(
  root: string,
  chart: Chart,
  environment: string,
  services: Services,
): ViaProposal | undefined {
  const images = imagesByService(chart, services);
  if (images.length === 0) return undefined;
  const sets = new Map<string, ChartImage['set']>(
    images.map(([name, own]) => [name, Object.assign({}, ...own.map(({ set }) => set))]),
  );
  const folder = posix.dirname(chart.file);
  // Setting one item of a list drops the chart's own list, unless that comes as a values file too.
  const setsInList = [...sets.values()].flatMap(Object.keys).some((path) => /(?<!\\)\[/.test(path));
  const values = [
    setsInList && posix.join(folder, 'values.yaml'),
    valuesFile(root, chart, environment),
  ].flatMap((file) => (file ? literal(file) : []));
  const helm = { release: chart.name, chart: literal(folder), ...(values.length > 0 && { values }) };
  const remarks = images.flatMap(([name, own]) =>
    own.flatMap(({ registryPath }) =>
      registryPath
        ? `Only the digest of ${name} is set, so ${registryPath} and the repository beside it must name its image`
        : [],
    ),
  );
  return { kind: 'chart', file: chart.file, via: { helm }, services: sets, remarks };
}

function forOverlay(overlay: Overlay, remote: Remote, services: Services): ViaProposal {
  const { repository = 'URL', branch = 'BRANCH', prefix = '' } = remote;
  const names = servicesOf(overlay, services);
  const remarks = names.flatMap((name) => {
    const known = services.get(name) ?? [];
    if (known.length === 0 || known.some((one) => overlay.repositories.includes(one))) return [];
    return `It has the image of ${name} under another name, so give that an entry under images, with newName: ${known[0]}`;
  });
  return {
    kind: 'kustomization',
    file: overlay.file,
    via: { git: { repository: literal(repository), branch, file: literal(prefix + overlay.file) } },
    services: new Map(names.map((name) => [name, undefined])),
    remarks,
  };
}

function imagesByService(chart: Chart, services: Services): (readonly [string, ChartImage[]])[] {
  return [...services]
    .map(([name, repositories]) => [name, imagesOf(chart, name, repositories, services)] as const)
    .filter(([, images]) => images.length > 0);
}

/** Values often hold only a placeholder, so where no repository is the service's, names decide. */
function imagesOf(
  { images }: Chart,
  name: string,
  repositories: readonly string[],
  services: Services,
): ChartImage[] {
  const isIn = (known: readonly string[], { repository = '' }: ChartImage) => known.includes(repository);
  const holders = (image: ChartImage) => [...services.values()].filter((known) => isIn(known, image)).length;
  const exact = images.filter(
    (one) => isIn(repositories, one) && (holders(one) === 1 || one.container === name),
  );
  if (exact.length > 0) return exact;
  return images.filter(
    (image) =>
      holders(image) === 0 &&
      (image.container === name || isLike(name, repositories, image.repository ?? '')),
  );
}

function servicesOf(overlay: Overlay, services: Services): string[] {
  return [...services].flatMap(([name, repositories]) =>
    overlay.repositories.some((repository) => isLike(name, repositories, repository)) ? name : [],
  );
}

function isLike(name: string, repositories: readonly string[], repository: string): boolean {
  return [name, ...repositories.map(lastName)].includes(lastName(repository));
}

/** `prod` is for production, and `stage` for staging. */
function isFor(environment: string, file: string): boolean {
  const stem = (name: string) =>
    name.toLowerCase().replace(/^(prod|stag|dev)(uction|e|ing|elop(ment)?)?$/, '$1');
  const folders = posix.dirname(file).split('/');
  return folders.some((folder) =>
    [folder, ...folder.split(/[-_.]/)].some((word) => stem(word) === stem(environment)),
  );
}

async function readRemote(place: GitOptions): Promise<Remote> {
  const ask = (...args: string[]) => git(args, place).catch(() => undefined);
  const [url, head, prefix] = await Promise.all([
    ask('config', 'remote.origin.url'),
    ask('symbolic-ref', '--short', 'refs/remotes/origin/HEAD'),
    ask('rev-parse', '--show-prefix'),
  ]);
  // A runner's clone often has a token in its URL.
  const repository = url?.replace(/^(https?:\/\/)[^/]*@/i, '$1').replace(/^(\w+:\/\/[^/:]*):[^/]*@/, '$1@');
  return { repository, branch: head?.replace(/^origin\//, ''), prefix };
}
