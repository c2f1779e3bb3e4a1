import type { Call, Notice } from '../call';
import { parseImage, sameRepository } from '../image';
import type { Owner, OwnerChange, OwnerFindings } from './owner';

/** An environment whose workloads another tool writes. */
export interface Via {
  readonly owner: Owner;
  /** Every service of the environment, whether or not a release has it. */
  readonly services: ReadonlyMap<string, OwnedService>;
}

export interface OwnedService {
  /** From a path of the owner's values to a text with `{reference}`, `{repository}` or `{digest}`. */
  readonly set: Readonly<Record<string, string>>;
  /** Every repository under which its image may stand. */
  readonly repositories: readonly string[];
}

/** What a release had the owner do, for people. */
export interface ViaReport {
  readonly owner: string;
  /** In a dry run: what it would do. */
  readonly planned?: readonly string[] | undefined;
  /** Such as "revision 7". */
  readonly applied?: string | undefined;
  /** In place of `applied`: the code of the error that ended the change, which may have been made in part. */
  readonly failed?: string | undefined;
  readonly undone?: string | undefined;
}

export interface ImageMove {
  readonly service: string;
  readonly reference: string;
  readonly previous: string | undefined;
}

export type ChangeHead = Omit<OwnerChange, 'images' | 'keeps'>;

/** Fills in each service's `set`. */
export function changeOf({ services }: Via, head: ChangeHead, moves: readonly ImageMove[]): OwnerChange {
  const images = moves.map(({ service, reference, previous }) => {
    const { set = {}, repositories = [] } = services.get(service) ?? {};
    const values = Object.entries(set).map(([path, text]) => [path, fill(text, reference)]);
    return {
      service,
      reference,
      previous,
      repositories: [...new Set([parseImage(reference).repository, ...repositories])],
      values: Object.fromEntries(values) as Record<string, string>,
    };
  });
  const written = new Set(images.flatMap(({ values }) => Object.keys(values)));
  const paths = new Set([...services.values()].flatMap(({ set }) => Object.keys(set)));
  const { release, environment, kind, commit } = head;
  return { release, environment, kind, commit, images, keeps: [...paths].filter((one) => !written.has(one)) };
}

function fill(text: string, reference: string): string {
  const { repository, digest = '' } = parseImage(reference);
  const parts = { reference, repository, digest };
  return text.replace(/\{(reference|repository|digest)\}/g, (_, name: keyof typeof parts) => parts[name]);
}

/** The owner's preflight, after ours of the values that services share. */
export async function checkChange(via: Via, change: OwnerChange, call: Call): Promise<OwnerFindings> {
  const notices = [...sharedValues(via, change)];
  return notices.length > 0 ? { notices, state: 'unknown', actions: [] } : via.owner.preflight(change, call);
}

function* sharedValues({ owner, services }: Via, { images }: OwnerChange): Generator<Notice> {
  const conflict = (message: string, hint: string): Notice => ({
    severity: 'error',
    code: 'SET_CONFLICT',
    message,
    hint,
  });
  const pinned = owner.pinsByRepository
    ? images.filter(({ values }) => Object.keys(values).length === 0)
    : [];
  for (const [name, { set, repositories }] of services) {
    const own = images.find(({ service }) => service === name);
    const sharer = pinned.find((image) =>
      image.repositories.some((one) => repositories.some((other) => sameRepository(one, other))),
    );
    if (sharer && !own && Object.keys(set).length === 0)
      yield conflict(
        `${name} shares a repository with ${sharer.service}, and would get its image too`,
        `Name both ${sharer.service} and ${name}, or give each an entry and a set of its own.`,
      );
    for (const [path, text] of Object.entries(set)) {
      const writer = images.find(({ values }) => Object.hasOwn(values, path));
      if (!writer || writer === own) continue;
      if (own && own.values[path] !== writer.values[path])
        yield conflict(
          `${writer.service} and ${name} would set ${path} to different values`,
          'Give each a path of its own.',
        );
      // Its pods would get the image with nothing to judge them.
      else if (!own && /\{(reference|digest)\}/.test(text))
        yield conflict(`${path} is also the image of ${name}`, `Name both ${writer.service} and ${name}.`);
    }
  }
}

/** Whether the owner is set to give one service this image. */
export async function ownerState(
  via: Via,
  head: ChangeHead,
  move: ImageMove,
  call: Call,
): Promise<OwnerFindings['state']> {
  // As a rollback, the question needs no sources.
  const change = changeOf(via, { ...head, kind: 'rollback' }, [move]);
  const { state, notices } = await via.owner.preflight(change, call);
  return notices.some(({ severity }) => severity === 'error') ? 'unknown' : state;
}
