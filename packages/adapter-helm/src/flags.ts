import { HashrollError } from '@hashroll/errors';

/** One of the user's further arguments, by its long name. */
export interface Flag {
  readonly name: string;
  readonly value: string | undefined;
}

const names = (list: string): readonly string[] => list.trim().split(/\s+/);

export const SET_FLAGS: readonly string[] = names('set set-string set-json set-literal');
/** They decide the values, so they are left out where a revision's own values are to be used. */
export const VALUES_FLAGS: readonly string[] = [
  ...SET_FLAGS,
  ...names('set-file values reuse-values reset-values reset-then-reuse-values'),
];
/** Every call gets these, since they say how to talk to the cluster. */
export const CLUSTER_FLAGS: readonly string[] = names(`
  kube-token kube-as-user kube-as-group kube-ca-file kube-tls-server-name kube-insecure-skip-tls-verify
  burst-limit qps`);
export const ROLLBACK_FLAGS: readonly string[] = names(
  'no-hooks timeout force force-replace force-conflicts server-side cleanup-on-fail',
);
export const UNINSTALL_FLAGS: readonly string[] = names('no-hooks timeout');
/** `helm template` knows all the other flags of `helm upgrade`. */
export const UPGRADE_ONLY_FLAGS: readonly string[] = names(
  'install reuse-values reset-values reset-then-reuse-values history-max cleanup-on-fail server-side',
);

/** Their value may be the next argument, even if that starts with a dash. */
const TAKES_VALUE = new Set([
  ...SET_FLAGS,
  ...names(`
    set-file values labels description timeout history-max server-side post-renderer post-renderer-args
    version repo username password ca-file cert-file key-file keyring
    kube-token kube-as-user kube-as-group kube-ca-file kube-tls-server-name burst-limit qps
    registry-config repository-cache repository-config content-cache color colour`),
]);
const SHORT: Readonly<Record<string, string>> = {
  f: 'values',
  l: 'labels',
  i: 'install',
  n: 'namespace',
  o: 'output',
  h: 'help',
};

const UNDOES_ITSELF = 'hashroll judges the rollout, and rolls a failure back itself.';
const SAME_CLUSTER = "Helm uses the targets' own kubeconfig and context. Set them there.";
const REFUSED: ReadonlyMap<string, string> = new Map([
  ['dry-run', 'Nothing would be deployed. For a dry run: hashroll deploy --env ENV --dry-run'],
  ['hide-secret', 'Helm takes it only in a dry run.'],
  ['help', 'Nothing would be deployed.'],
  ['output', "hashroll reads Helm's output."],
  ['atomic', UNDOES_ITSELF],
  ['rollback-on-failure', UNDOES_ITSELF],
  ['namespace', 'Set namespace beside release instead.'],
  ['kubeconfig', SAME_CLUSTER],
  ['kube-context', SAME_CLUSTER],
  ['kube-apiserver', SAME_CLUSTER],
]);

/** Refuses what would defeat a release. No message quotes a value, as it may be a secret. */
export function parseFlags(args: readonly string[]): Flag[] {
  const flags: Flag[] = [];
  for (let index = 0; index < args.length; index++) {
    const { name, value } = split(args[index] as string) ?? notAFlag(index);
    const why = REFUSED.get(name);
    if (why) throw new HashrollError('INVALID_CONFIG', `Helm's args can't have --${name}`, { hint: why });
    if (value !== undefined || !TAKES_VALUE.has(name)) flags.push({ name, value });
    else if (++index < args.length) flags.push({ name, value: args[index] });
    else throw new HashrollError('INVALID_CONFIG', `--${name} in Helm's args needs a value`);
  }
  return flags;
}

function split(arg: string): Flag | undefined {
  const [, long, value] = /^--([a-z][a-z0-9-]*)(?:=(.*))?$/s.exec(arg) ?? [];
  if (long) return { name: long, value };
  // Short flags may be run together, as in -if. We pass -i anyway.
  const [, letter = '', rest] = /^-i*([a-z])=?(\S.*)?$/s.exec(arg) ?? [];
  const name = SHORT[letter];
  return name ? { name, value: rest } : undefined;
}

function notAFlag(index: number): never {
  throw new HashrollError('INVALID_CONFIG', `item ${index + 1} of Helm's args is not a flag`, {
    hint: 'Write each as --name or --name=value. No shell splits them.',
  });
}

export function toArgument({ name, value }: Flag): string {
  return value === undefined ? `--${name}` : `--${name}=${value}`;
}

export function hasFlag(flags: readonly Flag[], ...wanted: string[]): boolean {
  return flags.some(({ name, value }) => wanted.includes(name) && value !== 'false');
}
