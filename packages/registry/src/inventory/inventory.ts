import { askApi as askReferrersApi } from '../copy/referrers';
import { isHarbor } from '../harbor/detect';
import { ApiUnavailable, type Artifact, listArtifacts, readPage } from '../harbor/list-artifacts';
import { listTags } from '../list-tags';
import { readDigest } from '../lookup';
import { headManifest } from '../manifest';
import { inParallel } from '../parallel';
import type { Repository } from '../repository';
import { checkDelete, type Deletion, deleteManifest, deleteParts } from './delete';
import { readStoredManifest, type StoredManifest } from './stored-manifest';

export interface InventoryOptions {
  /** The keys of the labels to keep. */
  readonly labels: readonly string[];
  /** Tags that are listed, but whose manifests are of no interest. */
  readonly skips: (tag: string) => boolean;
  /** Counts tags and manifests as they are first read. The total grows as more are found. */
  readonly onProgress?: ((done: number, total: number) => void) | undefined;
}

/** All that a repository holds, as far as its registry shows it. Only Harbor shows what no tag leads to. */
export interface Inventory {
  readonly repository: string;
  readonly manifests: ReadonlyMap<string, StoredManifest>;
  /** The digest of each tag. One that was skipped, or that leads nowhere, has none. */
  readonly tags: ReadonlyMap<string, string | undefined>;
  /** On Harbor, by digest: when it or any of its tags was last pushed, and whether a tag is immutable. */
  readonly pushes: ReadonlyMap<string, { readonly at: number | undefined; readonly isImmutable: boolean }>;
  /** Also reads these manifests, if they exist. Says whether any was new. */
  include(digests: Iterable<string>): Promise<boolean>;
  /**
   * Lists the tags again, and says whether anything has changed. A list doesn't show that a tag has moved, so
   * `focus` names the tags to ask about. Harbor is also asked for all tags of its digest.
   */
  refresh(focus?: { readonly digest: string; readonly tags: readonly string[] }): Promise<boolean>;
  /** Throws what a deletion would. It deletes nothing. */
  checkDelete(): Promise<void>;
  /**
   * Deletes a manifest with all its tags, and then its parts. `confirm` is asked just before each attempt. It
   * gives the parts, an index before its entries, or nothing to call the deletion off.
   */
  delete(
    digest: string,
    confirm: () => Promise<readonly string[] | undefined>,
  ): Promise<Deletion | undefined>;
}

const WITH_CHILDREN = 'base=*';

export class RepositoryInventory implements Inventory {
  readonly repository: string;
  readonly manifests: Map<string, StoredManifest> = new Map();
  readonly tags: Map<string, string | undefined> = new Map();
  readonly pushes: Map<string, { at: number | undefined; isImmutable: boolean }> = new Map();
  readonly #source: Repository;
  readonly #options: InventoryOptions;
  /** Digests that were asked for, and are not there. */
  readonly #absent = new Set<string>();
  #hasHarborApi = false;
  #hasReferrersApi = true;
  #progress: { done: number; total: number } | undefined = { done: 0, total: 0 };

  private constructor(source: Repository, options: InventoryOptions) {
    this.repository = source.name;
    this.#source = source;
    this.#options = options;
  }

  static async take(source: Repository, options: InventoryOptions): Promise<Inventory> {
    const inventory = new RepositoryInventory(source, options);
    if (await isHarbor(source)) await inventory.#listHarbor();
    await inventory.refresh();
    inventory.#progress = undefined;
    return inventory;
  }

  async include(digests: Iterable<string>): Promise<boolean> {
    const before = this.manifests.size;
    await this.#read([...digests].filter((digest) => !this.#absent.has(digest)));
    return this.manifests.size > before;
  }

  async refresh(focus?: { readonly digest: string; readonly tags: readonly string[] }): Promise<boolean> {
    const listed = new Set<string>();
    for await (const tag of listTags(this.#source)) listed.add(tag);
    const gone = [...this.tags.keys()].filter((tag) => !listed.has(tag));
    const fresh = [...listed].filter((tag) => !this.tags.has(tag));
    for (const tag of fresh) this.tags.set(tag, undefined);
    await this.#dropTags(gone);

    // Distribution lists a new tag a moment before it leads anywhere, so such a one is asked about again.
    const unknown = [...listed].filter((tag) => this.tags.get(tag) === undefined);
    const asked = new Set([...unknown, ...(focus?.tags.filter((tag) => listed.has(tag)) ?? [])]);
    const hasMoved = await this.#follow([...asked].filter((tag) => !this.#options.skips(tag)));
    const wasPushed = focus !== undefined && this.#hasHarborApi && (await this.#askHarbor(focus.digest));
    return gone.length > 0 || fresh.length > 0 || hasMoved || wasPushed;
  }

  checkDelete(): Promise<void> {
    return checkDelete(this.#source);
  }

  async delete(
    digest: string,
    confirm: () => Promise<readonly string[] | undefined>,
  ): Promise<Deletion | undefined> {
    let parts: readonly string[] = [];
    // A retry may come a minute later, when the last look is stale.
    const deletion = await this.#source.retrying(async (): Promise<Deletion | undefined> => {
      const confirmed = await confirm();
      if (!confirmed) return undefined;
      parts = confirmed;
      return this.manifests.has(digest) ? deleteManifest(this.#source, digest) : { outcome: 'deleted' };
    });
    if (deletion?.outcome !== 'deleted') return deletion;

    const tagged = parts.map((part) => ({ digest: part, tags: this.#tagsOf(part) }));
    const deleted = await deleteParts(this.#source, digest, tagged);
    if (!deleted) return { outcome: 'back' };
    for (const one of [digest, ...deleted]) this.#forget(one);
    return deletion;
  }

  async #listHarbor(): Promise<void> {
    try {
      for await (const artifact of listArtifacts(this.#source, WITH_CHILDREN, { withImmutability: true }))
        this.#note(artifact);
      this.#hasHarborApi = true;
    } catch (error) {
      if (!(error instanceof ApiUnavailable)) throw error;
      const message = `untagged images and push times in ${this.repository} are unknown without the right Artifact: List`;
      this.#source.emit({ type: 'warning', code: 'UNTAGGED_UNKNOWN', message });
    }
    await this.#read(this.pushes.keys());
  }

  async #askHarbor(digest: string): Promise<boolean> {
    const q = `${WITH_CHILDREN},digest=${digest}`;
    const { artifacts } = await readPage(this.#source, q, 1, { withImmutability: true });
    const artifact = artifacts.find((one) => one.digest === digest);
    if (!artifact) return false;
    const hasNewTag = artifact.tags.some((tag) => this.tags.get(tag) !== digest);
    const before = this.pushes.get(digest);
    this.#note(artifact);
    return hasNewTag || before?.at !== artifact.pushedAt;
  }

  #note({ digest, tags, pushedAt, isImmutable }: Artifact): void {
    if (tags.length > 0 && tags.every(this.#options.skips)) return;
    this.pushes.set(digest, { at: pushedAt, isImmutable });
    for (const tag of tags) this.tags.set(tag, digest);
  }

  /** Someone else has removed these tags, and perhaps their manifests. */
  async #dropTags(tags: readonly string[]): Promise<void> {
    const digests = new Set(tags.flatMap((tag) => this.tags.get(tag) ?? []));
    for (const tag of tags) this.tags.delete(tag);
    await inParallel(digests, async (digest) => {
      if ((await headManifest(this.#source, digest)) === 'missing') this.#forget(digest);
    });
  }

  /** Reads what the tags name, and says whether any names something else than before. */
  async #follow(tags: readonly string[]): Promise<boolean> {
    const source = this.#source;
    const before = tags.map((tag) => this.tags.get(tag));
    const named = (list: readonly string[]) => list.flatMap((tag) => this.tags.get(tag) ?? []);
    await this.#counted(tags, async (tag) => {
      const head = await headManifest(source, tag);
      if (head === 'missing') this.tags.set(tag, undefined);
      else this.tags.set(tag, head === 'unknown' ? await readDigest(source, tag) : head.claimed);
    });
    await this.#read(named(tags));

    // Only a GET is checked. A false digest from a HEAD would hide the tag from its real image.
    const doubtful = tags.filter((tag) => named([tag]).some((digest) => !this.manifests.has(digest)));
    await inParallel(doubtful, async (tag) => this.tags.set(tag, await readDigest(source, tag)));
    await this.#read(named(doubtful));
    return tags.some((tag, index) => this.tags.get(tag) !== before[index]);
  }

  /** Reads manifests, and all that they lead to. */
  async #read(digests: Iterable<string>): Promise<void> {
    for (let level = [...digests]; level.length > 0; ) {
      const unread = [...new Set(level)].filter((digest) => !this.manifests.has(digest));
      const read = await this.#counted(unread, (digest) => this.#readOne(digest));
      // An attestation may be all that leads to an image whose tags have moved on.
      level = read.flatMap((one) => (one ? [one.children, one.referrers, one.subject ?? []].flat() : []));
    }
  }

  async #readOne(digest: string): Promise<StoredManifest | undefined> {
    const described = await readStoredManifest(this.#source, digest, this.#options.labels);
    if (!described) {
      this.#absent.add(digest);
      return undefined;
    }
    const asks = this.#hasReferrersApi && described.artifactType === undefined;
    const referrers = asks ? await askReferrersApi(this.#source, digest) : [];
    if (!referrers) this.#hasReferrersApi = false;
    const manifest = { ...described, referrers: referrers?.map((one) => one.digest) ?? [] };
    this.manifests.set(digest, manifest);
    return manifest;
  }

  #counted<R>(items: readonly string[], request: (item: string) => Promise<R>): Promise<R[]> {
    const progress = this.#progress;
    if (progress) progress.total += items.length;
    return inParallel(items, async (item) => {
      const result = await request(item);
      if (progress) this.#options.onProgress?.(++progress.done, progress.total);
      return result;
    });
  }

  #tagsOf(digest: string): string[] {
    const tags: string[] = [];
    for (const [tag, named] of this.tags) if (named === digest) tags.push(tag);
    return tags;
  }

  #forget(digest: string): void {
    for (const tag of this.#tagsOf(digest)) this.tags.delete(tag);
    this.manifests.delete(digest);
    this.pushes.delete(digest);
    this.#absent.add(digest);
  }
}
