import type { Owner, OwnerChange } from '@hashroll/deploy';
import type { MemoryPlatform } from './memory-platform';

/** An owner whose values are one image for each service, for tests of the rules of a release under `via`. */
export class MemoryOwner {
  readonly images: Record<string, string>;
  /** Each change so far, such as "deploy api web" or "undo". */
  readonly changes: string[] = [];
  syncsLater = false;
  /** What the latest checkpoint was told. */
  followsKill = false;
  /** While it is false, the platforms get nothing that the owner writes. */
  syncs = true;
  /** Stands for all else in a chart. The next change gives it to every platform. */
  setup = 'first';
  readonly #platforms: Readonly<Record<string, MemoryPlatform>>;
  /** The releases whose `apply` has got as far as writing. */
  readonly #written = new Set<string>();

  constructor(platforms: Readonly<Record<string, MemoryPlatform>>) {
    this.#platforms = platforms;
    this.images = Object.fromEntries(
      Object.entries(platforms).map(([name, one]) => [name, one.running()[0] ?? '']),
    );
  }

  /** As someone else would. */
  write(images: Readonly<Record<string, string>>): void {
    Object.assign(this.images, images);
    if (!this.syncs) return;
    for (const [name, image] of Object.entries(this.images)) this.#platforms[name]?.deployElsewhere(image);
  }

  /** `before` is awaited before each call that changes something, and again after it. */
  owner(before: (what: string) => unknown = () => {}): Owner {
    const platforms = Object.values(this.#platforms);
    const setUp = (setup: string) => {
      for (const platform of platforms) platform.setup = setup;
    };
    const has = ({ service, reference }: OwnerChange['images'][number]) => this.images[service] === reference;
    return {
      name: 'the owner',
      syncsLater: this.syncsLater,
      preflight: async ({ images, kind }) => ({
        notices: [],
        state:
          images.every(has) && (kind === 'rollback' || platforms[0]?.setup === this.setup)
            ? 'same'
            : 'differs',
        actions: ['write the images'],
      }),
      checkpoint: async ({ followsKill = false }) => {
        await before('checkpoint');
        this.followsKill = followsKill;
        return JSON.stringify({ images: this.images, setup: platforms[0]?.setup });
      },
      apply: async ({ release, kind, images }) => {
        await before('apply');
        // As in git, a release that finds its own commit makes no second one.
        if (this.syncsLater && kind === 'deploy' && this.#written.has(release))
          return { summary: 'made before' };
        this.#written.add(release);
        const changed = images.filter((one) => !has(one));
        if (changed.length > 0) this.changes.push([kind, ...changed.map(({ service }) => service)].join(' '));
        if (kind === 'deploy') setUp(this.setup);
        this.write(Object.fromEntries(images.map(({ service, reference }) => [service, reference])));
        await before('applied');
        return { summary: `change ${this.changes.length}` };
      },
      undo: async ({ release, images }, checkpoint) => {
        await before('undo');
        const then = JSON.parse(checkpoint);
        const later = images.find(
          (one) => !has(one) && this.images[one.service] !== then.images[one.service],
        );
        const ours = images.filter((one) => has(one) && one.reference !== then.images[one.service]);
        if (ours.length > 0) this.changes.push('undo');
        setUp(then.setup);
        this.write(Object.fromEntries(ours.map(({ service }) => [service, then.images[service]])));
        await before('undone');
        return later
          ? { state: 'superseded', cause: `someone else has changed ${later.service}` }
          : {
              state: 'undone',
              summary: `change ${this.changes.length}`,
              ...(!this.#written.has(release) && { foundNothing: true }),
            };
      },
    };
  }
}
