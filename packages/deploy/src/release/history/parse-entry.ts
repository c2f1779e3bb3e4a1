import type { ManualApproval, Release } from './entry';

type Check = (value: unknown) => boolean;

const text: Check = (value) => typeof value === 'string';
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const listOf =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);

/** Fields that it doesn't name are let through, as a later release may add some. */
function shape(
  required: readonly string[],
  others: readonly string[],
  rest: Record<string, Check> = {},
): Check {
  const checks = [
    ...required.map((key) => [key, text] as const),
    ...others.map((key) => [key, optional(text)] as const),
    ...Object.entries(rest),
  ];
  return (value) =>
    typeof value === 'object' &&
    value !== null &&
    checks.every(([key, check]) => check(Reflect.get(value, key)));
}

const HEAD = ['id', 'environment', 'kind', 'at'];
const ORIGIN = ['by', 'commit', 'url', 'reason'];
const texts = optional(listOf(text));

const isRelease = shape([...HEAD, 'outcome'], [...ORIGIN, 'endedAt', 'undoes', 'to', 'heartbeat'], {
  takesOver: texts,
  overlaps: texts,
  via: optional(shape(['owner'], ['applied', 'failed', 'undone'])),
  services: listOf(
    shape(['name', 'outcome'], ['reference', 'previous', 'left', 'commit', 'error'], {
      after: texts,
      gates: optional(listOf(shape(['name', 'outcome'], []))),
      steps: optional(listOf(shape(['name', 'stage', 'kind', 'outcome'], ['reason', 'task']))),
    }),
  ),
});
const isApproval = shape(HEAD, ORIGIN, { services: listOf(shape(['name', 'reference'], [])) });

interface Expected {
  readonly id: string;
  readonly environment: string;
  readonly isApproval: boolean;
}

/** Gives the entry, or says what is wrong with it. */
export function parseEntry(bytes: Uint8Array, expected: Expected): Release | ManualApproval | string {
  let entry: Release | ManualApproval | null;
  try {
    entry = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return 'it is not JSON';
  }
  if (typeof entry?.version === 'number' && entry.version > 1)
    return `it has format ${entry.version}, so upgrade hashroll`;
  if (entry?.version !== 1 || !(expected.isApproval ? isApproval : isRelease)(entry))
    return 'it is not an entry of the history';
  if (entry.id !== expected.id || entry.environment !== expected.environment)
    return 'it holds another entry than its tag says';
  return entry;
}
