import { stripVTControlCharacters } from 'node:util';
import type { Call } from '@hashroll/deploy';
import { HashrollError, withTimeout } from '@hashroll/errors';
import { clusterArguments, helmEnvironment } from './cluster';
import {
  CLUSTER_FLAGS,
  type Flag,
  hasFlag,
  parseFlags,
  ROLLBACK_FLAGS,
  toArgument,
  UNINSTALL_FLAGS,
  UPGRADE_ONLY_FLAGS,
  VALUES_FLAGS,
} from './flags';
import { HelmError } from './helm-error';
import { formatLabels, LABELS_TEMPLATE, parseLabels, type RevisionLabels } from './labels';
import { DEFAULT_TIMEOUT_MS, type HelmOptions } from './options';
import { parseHistory, parseJson, parseStatus, type Rendered, type Status } from './output';
import type { Revision } from './revision';
import { runTethered } from './run-tethered';
import { Secrets } from './secrets';
import { type Settings, toSetArguments, type Values } from './values';

export interface Upgrade {
  readonly settings: Settings;
  /** For a way back: a revision's values, in place of the configured ones. As in `helm rollback`, no upgrade hooks run. */
  readonly values?: Values | undefined;
  readonly forceConflicts: boolean;
}

/** For calls that change nothing. Helm sets no limit of its own on them. */
const READ_TIMEOUT_MS = 180_000;
const LONGEST_MESSAGE = 2000;
const NO_RELEASE = /release: not found\s*$/;
const INSTALL_LACKS_CRD = /objects from release manifest.*ensure CRDs are installed first/s;

/** The user's `helm`, pointed at one release. It hides how versions 3 and 4 differ. */
export class Helm {
  readonly name: string;
  readonly options: HelmOptions;
  /** The user's settings and further arguments. */
  readonly flags: readonly Flag[];
  readonly #secrets = new Secrets();
  #major: number | undefined;
  #lastStatus: Status | undefined;
  #cluster: readonly string[] | undefined;

  constructor(options: HelmOptions) {
    const { release, namespace, version, values = [], args = [], timeoutMs, secrets = [] } = options;
    this.name = `Helm release ${namespace ? `${namespace}/` : ''}${release}`;
    this.options = options;
    const further = parseFlags(args);
    const settings = (quote: (file: string) => string): Flag[] => [
      ...(version === undefined ? [] : [{ name: 'version', value: version }]),
      ...(timeoutMs === undefined ? [] : [{ name: 'timeout', value: `${timeoutMs / 1000}s` }]),
      ...values.map((file) => ({ name: 'values', value: quote(file) })),
      ...further,
    ];
    // Helm reads the value of --values as a line of CSV.
    this.flags = settings((file) => (/[",\n]/.test(file) ? `"${file.replaceAll('"', '""')}"` : file));
    for (const flag of settings((file) => file)) this.#secrets.addFlag(flag, options.cwd);
    for (const secret of secrets) this.#secrets.add(secret);
  }

  get timeoutMs(): number {
    return this.options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  /** The major one. It refuses a Helm that is too old. */
  async version(call: Call): Promise<number> {
    if (this.#major) return this.#major;
    const text = await this.#run(['version', '--short'], call);
    const [found = 'of an unknown version', major, minor] = /v(\d+)\.(\d+)\S*/.exec(text) ?? [];
    // Labels on a release and the dry run against the server came with 3.13.
    if (!(Number(major) > 3 || (major === '3' && Number(minor) >= 13)))
      throw new HashrollError('HELM_UNAVAILABLE', `helm is ${found}, and 3.13 or later is needed`);
    this.#major = Number(major);
    return this.#major;
  }

  /** The latest revision. A release that was uninstalled with `--keep-history` has one too. */
  async status(call: Call): Promise<Status | undefined> {
    const resources = (await this.version(call)) === 3 ? ['--show-resources'] : [];
    const text = await unlessMissing(this.#read(['status', '--output=json', ...resources], call));
    this.#lastStatus = text === undefined ? undefined : parseStatus(text);
    this.#secrets.addValues(this.#lastStatus?.values);
    return this.#lastStatus;
  }

  /**
   * Like `status`, but `live` may be as old as the last of those. `helm status` reads every object of the release,
   * whereas one request shows that the latest revision is still the same.
   */
  async statusOfRevision(call: Call): Promise<Status | undefined> {
    const known = this.#lastStatus;
    // To force conflicts or not, it matters who owns the fields now.
    if (!known || (await this.canForceConflicts(known, call))) return this.status(call);
    const text = await unlessMissing(this.#read(['history', '--output=json', '--max=1'], call));
    const [last] = parseHistory(text ?? '[]');
    const isSame = (['number', 'status', 'startedAt'] as const).every((key) => last?.[key] === known[key]);
    return isSame ? known : this.status(call);
  }

  /** Oldest first, and empty if the release is missing. */
  async history(call: Call): Promise<(Revision & { readonly chart: string })[]> {
    const text = await unlessMissing(this.#read(['history', '--output=json'], call));
    return parseHistory(text ?? '[]');
  }

  async stored(revision: number, call: Call): Promise<{ labels: RevisionLabels; manifest: string }> {
    const template = `--template=${LABELS_TEMPLATE}\n{{.Release.Manifest}}`;
    const text = await this.#read(['get', 'all', `--revision=${revision}`, template], call);
    const end = text.indexOf('\n');
    return { labels: parseLabels(text.slice(0, end)), manifest: text.slice(end + 1) };
  }

  /** `all` adds the defaults of the revision's chart to those that were `given`. */
  async values(revision: number, which: 'given' | 'all', call: Call): Promise<Values> {
    const args = ['get', 'values', '--output=json', `--revision=${revision}`, `--all=${which === 'all'}`];
    const values = parseJson<Values | null>(await this.#read(args, call)) ?? {};
    this.#secrets.addValues(values);
    return values;
  }

  /** Whether the next upgrade or rollback can meet field conflicts, and may be told to force them. */
  async canForceConflicts(latest: Status | undefined, call: Call): Promise<boolean> {
    if ((await this.version(call)) === 3 || hasFlag(this.flags, 'force', 'force-replace')) return false;
    const { value = 'auto' } = this.flags.findLast(({ name }) => name === 'server-side') ?? {};
    return value === 'true' || (value === 'auto' && (latest?.serverSide ?? true));
  }

  /** What the upgrade would write. It changes nothing. */
  async render(upgrade: Upgrade, call: Call): Promise<Rendered> {
    const run = (args: string[]) =>
      withTimeout(call.signal, READ_TIMEOUT_MS, (signal) =>
        this.#withChart(args, upgrade, { ...call, signal }),
      );
    const flags = this.#upgradeFlags(upgrade);
    try {
      const dryRun = ['upgrade', '--dry-run=server', '--install', '--output=json'];
      return parseStatus(await run([...dryRun, ...flags.map(toArgument)]));
    } catch (error) {
      // A dry run installs no CRDs, so it rejects a first install that uses the chart's own.
      if (!(error instanceof HelmError && error.matches(INSTALL_LACKS_CRD))) throw error;
      const known = flags.filter(({ name }) => !UPGRADE_ONLY_FLAGS.includes(name));
      // With this flag, Helm 3 only looks objects up, whereas Helm 4 would reject the same again.
      const lookups = (await this.version(call)) === 3 ? ['--dry-run=server'] : [];
      const manifest = await run(['template', '--include-crds', ...lookups, ...known.map(toArgument)]);
      if (!manifest.includes('CustomResourceDefinition')) throw error;
      return { manifest, hooks: '', values: {} };
    }
  }

  /** Gives the number of the new revision. It waits for the chart's hooks, but not for pods. */
  async upgrade(upgrade: Upgrade, labels: RevisionLabels, description: string, call: Call): Promise<number> {
    const flags = this.#upgradeFlags(upgrade).map(toArgument);
    const theirs = this.flags.findLast(({ name }) => name === 'description')?.value;
    const ours = [
      `--description=${description}${theirs ? `: ${theirs}` : ''}`,
      `--labels=${formatLabels(labels)}`,
    ];
    const args = ['upgrade', '--install', '--output=json', ...flags, ...ours];
    return parseStatus(await this.#withChart(args, upgrade, call)).number;
  }

  async rollback(
    revision: number,
    how: { forceConflicts?: boolean; noHooks?: boolean },
    call: Call,
  ): Promise<void> {
    // Helm could otherwise prune the very revision that a second try would need.
    const args = ['rollback', '--history-max=0', ...this.#only(ROLLBACK_FLAGS)];
    if (how.forceConflicts) args.push('--force-conflicts');
    if (how.noHooks) args.push('--no-hooks');
    await this.#onRelease(args, [`${revision}`], call);
  }

  async uninstall({ number }: Revision, call: Call): Promise<void> {
    // A first install has a higher number if someone kept the history of an earlier one.
    await this.#onRelease(
      ['uninstall', `--keep-history=${number > 1}`, ...this.#only(UNINSTALL_FLAGS)],
      [],
      call,
    );
  }

  /** The upgrade for people, with no secrets. */
  show(upgrade: Upgrade): string {
    const { release, chart, namespace } = this.options;
    this.#secrets.addValues(upgrade.settings);
    const flags = this.#upgradeFlags(upgrade).map((flag) => this.#secrets.show(flag));
    const where = namespace ? [`--namespace=${namespace}`] : [];
    const settings = toSetArguments(upgrade.settings).map((arg) => this.#secrets.mask(arg));
    return [
      'helm upgrade --install',
      release,
      this.#secrets.mask(chart),
      ...where,
      ...flags,
      ...settings,
    ].join(' ');
  }

  #upgradeFlags({ values, forceConflicts }: Upgrade): Flag[] {
    const bare = (name: string): Flag => ({ name, value: undefined });
    const flags = values
      ? [
          ...this.flags.filter(({ name }) => !VALUES_FLAGS.includes(name)),
          bare('no-hooks'),
          bare('reset-values'),
          { name: 'values', value: '-' },
        ]
      : this.flags;
    return [...flags, ...(forceConflicts ? [bare('force-conflicts')] : [])];
  }

  #only(names: readonly string[]): string[] {
    return this.flags.filter(({ name }) => names.includes(name)).map(toArgument);
  }

  #withChart(args: readonly string[], { settings, values }: Upgrade, call: Call): Promise<string> {
    this.#secrets.addValues(settings);
    const all = [...args, ...toSetArguments(settings)];
    return this.#onRelease(all, [this.options.chart], call, values && JSON.stringify(values));
  }

  #read(args: readonly string[], call: Call): Promise<string> {
    return withTimeout(call.signal, READ_TIMEOUT_MS, (signal) =>
      this.#onRelease(args, [], { ...call, signal }),
    );
  }

  #onRelease(
    args: readonly string[],
    operands: readonly string[],
    call: Call,
    input?: string,
  ): Promise<string> {
    this.#cluster ??= clusterArguments(this.options);
    const cluster = [...this.#cluster, ...this.#only(CLUSTER_FLAGS).filter((arg) => !args.includes(arg))];
    return this.#run([...args, ...cluster, '--', this.options.release, ...operands], call, input);
  }

  async #run(args: readonly string[], { signal }: Call, input?: string): Promise<string> {
    const { program = 'helm', cwd } = this.options;
    const env = helmEnvironment(this.options);
    const { exitCode, stdout, stderr } = await runTethered([program, ...args], { cwd, env, input, signal });
    if (exitCode === 0) return stdout;
    if (exitCode === 126 || exitCode === 127)
      throw new HashrollError(
        'HELM_UNAVAILABLE',
        `${program} ${exitCode === 127 ? 'was not found' : "can't be run"}`,
        {
          hint: 'Install Helm 3 or 4 on the PATH, or set program to where it is.',
        },
      );
    // Its warnings come before the error.
    const said = stripVTControlCharacters(stderr).replace(/^.*?^Error: ([A-Z]+ FAILED: )?/ms, '');
    const cause = this.#secrets.mask(said).trim().slice(0, LONGEST_MESSAGE);
    const ending = exitCode === undefined ? 'it was killed' : `it exited ${exitCode}`;
    throw new HelmError(`helm ${args[0]} failed: ${cause || ending}`, said);
  }
}

async function unlessMissing(output: Promise<string>): Promise<string | undefined> {
  try {
    return await output;
  } catch (error) {
    if (error instanceof HelmError && error.matches(NO_RELEASE)) return undefined;
    throw error;
  }
}
