import { HashrollError } from '@hashroll/errors';
import { isValidTag } from '@hashroll/registry';
import { isOwnTag } from './own-tags';

export interface TagValues {
  /** A branch or git tag. */
  readonly ref?: string | undefined;
  readonly commit?: string | undefined;
  readonly fingerprint?: string | undefined;
  readonly environment?: string | undefined;
}

const DEFAULT_TEMPLATE = '{ref}-{sha}';
/** Leaves room for the commit and a prefix within a tag's 128 characters. */
const MAX_REF = 100;

/**
 * Fills in `{ref}`, `{sha}`, `{fingerprint}` and `{env}`. Without templates the tag is `{ref}-{sha}`,
 * or as much of that as is known.
 */
export function renderTags(templates: readonly string[] | undefined, values: TagValues): string[] {
  const known = new Map([
    ['ref', slug(values.ref ?? '')],
    ['sha', values.commit?.slice(0, 7)],
    ['fingerprint', values.fingerprint],
    ['env', values.environment],
  ]);
  const fallback = known.get('sha') ? [known.get('ref') ? DEFAULT_TEMPLATE : '{sha}'] : [];
  const tags = (templates ?? fallback).map((template) =>
    template.replace(/\{(\w*)\}/g, (placeholder, name: string) => {
      const value = known.get(name);
      if (value) return value;
      throw new HashrollError(
        'INVALID_TAG',
        `the tag "${template}" uses ${placeholder}, which has no value`,
        {
          hint: known.has(name)
            ? '{ref} and {sha} need a git checkout or CI variables, and {env} needs an environment.'
            : 'Use {ref}, {sha}, {fingerprint} or {env}.',
        },
      );
    }),
  );
  assertUserTags(tags);
  return [...new Set(tags)];
}

export function assertUserTags(tags: readonly string[]): void {
  for (const tag of tags) {
    if (!isValidTag(tag)) {
      throw new HashrollError('INVALID_TAG', `"${tag}" is not a valid tag`, {
        hint: 'A tag is a bare name of up to 128 letters, digits, "_", "." and "-", not starting with "." or "-".',
      });
    }
    // Otherwise a tag could stand in for an approval.
    if (isOwnTag(tag)) {
      throw new HashrollError('INVALID_TAG', `the tag "${tag}" is reserved for hashroll's own records`, {
        hint: 'Choose another name. To record an approval: hashroll approve --env ENV',
      });
    }
  }
}

function slug(ref: string): string {
  const words = ref.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return words.join('-').slice(0, MAX_REF).replace(/-$/, '');
}
