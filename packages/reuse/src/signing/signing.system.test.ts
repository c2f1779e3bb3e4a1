import { readFileSync } from 'node:fs';
import { createRegistry } from '@hashroll/registry';
import { connect, proxyTo } from '@hashroll/testkit/connect';
import { startHarbor } from '@hashroll/testkit/harbor';
import { digestAt, pushBlob, pushImage, pushManifest } from '@hashroll/testkit/image';
import { lacks } from '@hashroll/testkit/machine';
import { startRegistry } from '@hashroll/testkit/registry';
import { callRegistry, MANIFEST_TYPES } from '@hashroll/testkit/registry-client';
import { scratch } from '@hashroll/testkit/scratch';
import { newKeyPair } from '@hashroll/testkit/signing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import {
  admitImage,
  approveImage,
  checkSigner,
  commandSigner,
  findImage,
  keySigner,
  readPublicKey,
  reuseImage,
  revokeApproval,
  verifyImage,
} from '../index';
import { attestationTag } from '../own-tags';

const [ours, theirs] = [newKeyPair(), newKeyPair()].map(({ privateKey }) => keySigner(privateKey));
const claims = { services: ['api'], manual: true, gates: [], by: 'ada' };
const fingerprint = `v1-${'a'.repeat(32)}`;
const APPROVAL = `hr-${fingerprint}-staging`;
const trust = { keys: [ours.publicKey], service: 'api' };
const gate = { kind: 'approved', environment: 'staging', trust };

const servers = {};
let registry;
let made = 0;
beforeAll(async () => {
  if (lacks('docker-registry')) return;
  [servers.distribution, servers.harbor] = await Promise.all([startRegistry(), startHarbor()]);
  registry = createRegistry({
    keychain: { resolve: async () => servers.harbor.credentials },
    retryDelayMs: 1,
  });
});
afterAll(() => Promise.all([registry?.close(), ...Object.values(servers).map((server) => server.stop())]));

/** One image in a repository of its own, and what people can do to it. */
async function built(server, { path = `shop/api${made++}`, ...image } = {}) {
  const labels = { 'hashroll.fingerprint': fingerprint };
  const rebuild = () => pushImage(server, `${path}:hr-${fingerprint}`, { labels, ...image });
  const digest = await rebuild();
  const repository = `${server.host}/${path}`;
  const warnings = [];
  const job = {
    registry,
    repository,
    fingerprint,
    onEvent: (event) => event.code && warnings.push(event.code),
  };
  const signing = (signer = ours) => ({ signer, claims });
  return {
    ...{ path, repository, digest, job, warnings, rebuild },
    signedTag: attestationTag(fingerprint, 'staging', digest),
    approve: (options, signer) =>
      approveImage({ ...job, environment: 'staging', signing: signing(signer), ...options }),
    revoke: (options) =>
      revokeApproval({ ...job, environment: 'staging', signing: async () => signing(), ...options }),
    take: (options) => reuseImage({ ...job, gate, ...options }),
    read: (version) => registry.getImage(repository, version),
    move: (tag, manifest) => registry.tag(repository, manifest, tag),
  };
}

const refused = (code, words) => ({
  outcome: 'refused',
  error: { code, message: expect.stringContaining(words) },
});
const untrusted = (words) => refused('REFUSED_UNTRUSTED', words);
const withdrawn = refused('REFUSED_NOT_APPROVED', 'withdrawn');
const json = async (server, address) => JSON.parse((await callRegistry(server, address)).body);

async function referrersOf(server, path, digest) {
  const address = server === servers.harbor ? `referrers/${digest}` : `manifests/${digest.replace(':', '-')}`;
  return (await json(server, `${path}/${address}`)).manifests.map((entry) => entry.digest);
}

describe.skipIf(lacks('docker-registry')).each(['distribution', 'harbor'])(
  'signed approvals on %s',
  (name) => {
    test('only a trusted key lets an image in, by any route, and any key of several will do', async () => {
      const app = await built(servers[name]);
      const routes = () =>
        Promise.all([
          app.take({ force: true }),
          admitImage({ ...app.job, gate, image: app.digest }),
          app.approve({ environment: 'production', gate, signing: undefined }),
          verifyImage({ ...app.job, environment: 'staging', trust }),
        ]);
      await app.approve({ signing: undefined });
      expect(await routes()).toMatchObject(Array(4).fill(untrusted('is not signed')));
      expect(await findImage({ ...app.job, gate })).toBeUndefined();
      expect(app.warnings).toContain('APPROVAL_UNTRUSTED');

      await app.approve({}, theirs);
      expect(await routes()).toMatchObject(Array(4).fill(untrusted('trusted key')));
      for (const other of [undefined, { keys: [ours.publicKey, theirs.publicKey] }])
        expect(await app.take({ gate: { ...gate, trust: other } })).toMatchObject({ outcome: 'reused' });

      await app.approve();
      expect(await routes()).toMatchObject(Array(4).fill({ digest: app.digest }));
    });

    test('an attestation is good only for what it states', async () => {
      const app = await built(servers[name]);
      await app.approve({ environment: 'dev' });
      await app.move(APPROVAL, await app.read(app.digest));
      await app.move(app.signedTag, await app.read(attestationTag(fingerprint, 'dev', app.digest)));
      expect(await app.take()).toMatchObject(untrusted('another environment, dev'));

      await app.approve();
      const genuine = await app.read(app.signedTag);
      expect(await app.take({ gate: { ...gate, trust: { ...trust, service: 'web' } } })).toMatchObject(
        untrusted('not for web'),
      );

      const twin = `${app.repository}-twin`;
      await registry.copy({ from: app.repository, to: twin, digest: app.digest });
      await registry.tag(twin, await app.read(app.digest), APPROVAL);
      await registry.tag(twin, genuine, app.signedTag);
      expect(await app.take({ repository: twin })).toMatchObject(untrusted('another repository'));

      const other = await app.rebuild();
      await app.move(APPROVAL, await app.read(other));
      expect(await app.take()).toMatchObject(untrusted('is not signed'));
      await app.move(attestationTag(fingerprint, 'staging', other), genuine);
      expect(await app.take()).toMatchObject(untrusted('another digest'));
    });

    test('nor for another fingerprint, though a label agrees', async () => {
      const second = `v1-${'b'.repeat(32)}`;
      const app = await built(servers[name], { labels: { 'hashroll.fingerprint': fingerprint, second } });
      await app.approve();
      await app.move(`hr-${second}-staging`, await app.read(app.digest));
      await app.move(attestationTag(second, 'staging', app.digest), await app.read(app.signedTag));
      expect(await app.take({ fingerprint: second, label: 'second' })).toMatchObject(
        untrusted('another fingerprint'),
      );
    });

    test.each([
      ['signed', {}],
      ['unsigned', { signing: undefined }],
      ['failing to be signed', { signing: () => Promise.reject(new Error('the KMS is down')) }],
    ])(
      'a revocation that is %s outlasts every tag being put back, until a new approval',
      async (how, options) => {
        const app = await built(servers[name]);
        const earlier = [];
        const replay = async (attestation) => {
          await app.move(APPROVAL, await app.read(app.digest));
          await app.move(app.signedTag, attestation);
          return app.take();
        };
        for (const approvals of [2, 1]) {
          for (let count = 0; count < approvals; count++) {
            await app.approve();
            earlier.push(await app.read(app.signedTag));
          }
          expect(await app.take()).toMatchObject({ outcome: 'reused' });
          expect(await app.revoke(options)).toBe(app.digest);
          const result = await app.take();
          expect(result).toMatchObject(withdrawn);
          expect(result.error.hint.includes('by ada')).toBe(how === 'signed');
          for (const attestation of earlier) expect(await replay(attestation)).toMatchObject(withdrawn);
        }
        expect(app.warnings.includes('REVOCATION_UNSIGNED')).toBe(how !== 'signed');
      },
    );

    test('a named digest is revoked while its tags are hidden', async () => {
      const app = await built(servers[name]);
      await app.approve();
      const [image, attestation] = [await app.read(app.digest), await app.read(app.signedTag)];
      const decoy = await app.read(await pushImage(servers[name], app.path));
      for (const tag of [APPROVAL, app.signedTag]) await app.move(tag, decoy);
      await app.revoke({ digest: app.digest, fingerprint: undefined });
      await app.move(APPROVAL, image);
      await app.move(app.signedTag, attestation);
      expect(await app.take()).toMatchObject(withdrawn);
    });

    test('and while its tag names something that cannot be read', async () => {
      const server = servers[name];
      const app = await built(server);
      await app.approve();
      const image = await app.read(app.digest);
      const proxy = await proxyTo(server);
      proxy.inject({ fault: 403, match: new RegExp(`manifests/${APPROVAL}$`), forGood: true });
      await expect(
        app.revoke({ repository: `${proxy.host}/${app.path}`, digest: app.digest }),
      ).rejects.toMatchObject({ code: 'REGISTRY_FORBIDDEN' });
      await app.move(APPROVAL, image);
      expect(await app.take()).toMatchObject(withdrawn);
    });

    test("only the registry's own 404 says that there is no tombstone", async () => {
      const server = servers[name];
      const app = await built(server);
      await app.approve();
      const [image, attestation] = [await app.read(app.digest), await app.read(app.signedTag)];
      await app.revoke();
      await app.move(APPROVAL, image);
      await app.move(app.signedTag, attestation);

      const proxy = await proxyTo(server);
      const lenient = connect(server, { host: () => ({ forbiddenIsMissing: true }) });
      const toStorage = (_, response) => response.writeHead(307, { location: '/storage/lost' }).end();
      for (const fault of [403, toStorage]) {
        proxy.reset();
        proxy.inject({ fault, match: /^HEAD .*\/blobs\//, forGood: true });
        proxy.inject({ fault: 404, match: /storage/, forGood: true });
        await expect
          .soft(app.take({ registry: lenient, repository: `${proxy.host}/${app.path}` }))
          .rejects.toMatchObject({ code: expect.stringMatching(/^REGISTRY_/) });
      }
    });

    test('revoking an earlier build says so once, and leaves the later one approved', async () => {
      const app = await built(servers[name]);
      await app.approve();
      const later = await app.rebuild();
      await app.approve();
      const { digest } = app;
      for (const dryRun of [true, false]) expect(await app.revoke({ digest, dryRun })).toBe(digest);
      expect(await app.revoke({ digest })).toBeUndefined();
      expect(await app.take()).toMatchObject({ digest: later });
    });

    test('a promotion takes the attestation to the other kind of registry, and a revocation follows it', async () => {
      const far = servers[name === 'harbor' ? 'distribution' : 'harbor'];
      const app = await built(servers[name], { platforms: ['linux/amd64', 'linux/arm64'] });
      const promoteTo = `${far.host}/${app.path}-live`;
      await app.approve();
      expect(await app.take({ promoteTo })).toMatchObject({ reference: `${promoteTo}@${app.digest}` });
      const attestation = await app.read(app.signedTag);
      expect(await referrersOf(far, `${app.path}-live`, app.digest)).toEqual([attestation.digest]);

      const image = await app.read(app.digest);
      for (const { digest } of [attestation, image]) {
        await callRegistry(servers[name], `${app.path}/manifests/${digest}`, { method: 'DELETE' });
        expect(await app.take({ promoteTo })).toMatchObject({ outcome: 'reused' });
      }
      expect(await app.revoke({ copies: [promoteTo] })).toBe(app.digest);
      await registry.copy({ from: promoteTo, to: app.repository, digest: app.digest });
      for (const place of [promoteTo, app.repository]) {
        await registry.tag(place, image, APPROVAL);
        await registry.tag(place, attestation, app.signedTag);
        expect(await app.take({ promoteTo })).toMatchObject(withdrawn);
      }
    });

    test('concurrent approvals are all listed as referrers', async () => {
      const app = await built(servers[name]);
      const environments = ['staging', 'staging', 'staging', 'a', 'b', 'c'];
      await Promise.all(environments.map((environment) => app.approve({ environment })));
      expect(await referrersOf(servers[name], app.path, app.digest)).toHaveLength(environments.length);
      for (const environment of environments)
        expect(await app.take({ gate: { ...gate, environment } })).toMatchObject({ outcome: 'reused' });
    });

    test('verifying takes at most 4 more requests among any junk, and a failure of each is an error', async () => {
      const server = servers[name];
      const app = await built(server);
      await app.approve();
      const { mediaType, digest, bytes } = await app.read(app.digest);
      const subject = { mediaType, digest, size: bytes.length };
      const blob = await pushBlob(server, app.path, 'application/junk', 'junk');
      const junk = (_, n) =>
        pushManifest(server, app.path, MANIFEST_TYPES.oci.manifest, {
          config: blob,
          layers: [blob],
          subject,
          n,
        });
      const manifests = await Promise.all(Array.from({ length: 30 }, junk));
      await pushManifest(server, `${app.path}:${digest.replace(':', '-')}`, MANIFEST_TYPES.oci.index, {
        manifests,
      });

      const proxy = await proxyTo(server);
      const take = (options) =>
        app.take({ registry: connect(server), repository: `${proxy.host}/${app.path}`, ...options });
      async function requestsOf(options) {
        proxy.reset();
        expect(await take(options)).toMatchObject({ outcome: 'reused' });
        return [...proxy.requests];
      }
      const plain = await requestsOf({ gate: { ...gate, trust: undefined } });
      const added = (await requestsOf()).filter((line) => !plain.includes(line));
      expect(proxy.requests.length).toBeLessThanOrEqual(plain.length + 4);
      const checks = added.filter((line) => line.includes(app.path));
      expect(checks).toHaveLength(3);
      for (const line of checks) {
        for (const fault of [503, 403]) {
          proxy.reset();
          proxy.inject({ fault, match: new RegExp(line), forGood: true });
          await expect(take()).rejects.toMatchObject({ code: expect.stringMatching(/^REGISTRY_/) });
        }
      }
    });

    test('verifying adds at most 4 to a promotion that is repeated, and the first one writes the attestation once', async () => {
      const server = servers[name];
      const proxy = await proxyTo(server);
      async function promoteTwice(approval, taking) {
        const app = await built(server);
        await app.approve(approval);
        const repository = `${proxy.host}/${app.path}`;
        async function promote() {
          proxy.reset();
          const job = { registry: connect(server), repository, promoteTo: `${repository}-live`, ...taking };
          expect(await app.take(job)).toMatchObject({ outcome: 'reused' });
          return proxy.requests.filter((line) => line.includes(`/${app.path}`));
        }
        return { app, first: await promote(), again: await promote() };
      }
      const plain = await promoteTwice({ signing: undefined }, { gate: { ...gate, trust: undefined } });
      const { app, first, again } = await promoteTwice();
      expect(again.length).toBeLessThanOrEqual(plain.again.length + 4);
      const { digest } = await app.read(app.signedTag);
      expect(first.filter((line) => line.startsWith('PUT') && line.endsWith(digest))).toEqual([]);
      expect(await referrersOf(server, `${app.path}-live`, app.digest)).toEqual([digest]);
    });

    test.each([
      ['not a Sigstore bundle', ['{'], {}],
      ['over 1048576 bytes', ['x'.repeat(2 ** 20 + 1)], { size: 5 }],
      ['not an artifact of one file', ['a', 'b'], {}],
    ])('an attestation that is %s is passed over with a warning', async (problem, files, claimed) => {
      const server = servers[name];
      const app = await built(server);
      await app.approve();
      const blobs = await Promise.all(
        files.map((file) => pushBlob(server, app.path, 'application/junk', file)),
      );
      const config = await pushBlob(server, app.path, 'application/junk', '{}');
      const layers = blobs.map((blob) => ({ ...blob, ...claimed }));
      await pushManifest(server, `${app.path}:${app.signedTag}`, MANIFEST_TYPES.oci.manifest, {
        config,
        layers,
      });
      expect(await app.take()).toMatchObject(untrusted(problem));
      expect(app.warnings).toEqual(['ATTESTATION_UNREADABLE']);
      await app.approve();
      expect(await app.take()).toMatchObject({ outcome: 'reused' });
    });
  },
);

describe.skipIf(lacks('docker-registry'))('writing an attestation', () => {
  async function behindProxy() {
    const app = await built(servers.distribution);
    const proxy = await proxyTo(servers.distribution);
    return { app, proxy, repository: `${proxy.host}/${app.path}` };
  }

  test('a writer that drops an entry from the index, after its owner has left, puts it back', async () => {
    const { app, proxy, repository } = await behindProxy();
    proxy.inject({
      match: /^PUT .*manifests\/sha256-\w+$/,
      fault: (_request, _response, pass) => app.approve({ environment: 'dev' }).then(pass),
    });
    await app.approve({ repository });
    expect(await referrersOf(servers.distribution, app.path, app.digest)).toHaveLength(2);
  });

  test('so does a promotion', async () => {
    const { app, proxy, repository } = await behindProxy();
    await app.approve();
    const live = { repository: `${app.repository}-live`, environment: 'production', digest: app.digest };
    proxy.inject({
      match: /^PUT .*manifests\/sha256-\w+$/,
      fault: (_request, _response, pass) => app.approve(live).then(pass),
    });
    await app.take({ repository, promoteTo: `${repository}-live`, gate: { ...gate, trust: undefined } });
    expect(await referrersOf(servers.distribution, `${app.path}-live`, app.digest)).toHaveLength(2);
  });

  test('an index that names a deleted referrer can still be added to', async () => {
    const app = await built(servers.distribution);
    await app.approve();
    const { digest } = await app.read(app.signedTag);
    await callRegistry(servers.distribution, `${app.path}/manifests/${digest}`, { method: 'DELETE' });
    await app.approve();
    expect(await referrersOf(servers.distribution, app.path, app.digest)).toEqual([
      (await app.read(app.signedTag)).digest,
    ]);
  });

  test('whichever write fails, there is no approval without its attestation', async () => {
    for (let at = 1; ; at++) {
      const { app, proxy, repository } = await behindProxy();
      proxy.inject({ fault: 403, match: /^PUT /, at, forGood: true });
      const result = await app.approve({ repository }).catch(() => undefined);
      if (result) return expect(at).toBeGreaterThan(5);
      expect(await digestAt(servers.distribution, `${app.path}:${APPROVAL}`)).toBeUndefined();
    }
  });

  test('nor if the signer has another key than it says', async () => {
    const app = await built(servers.distribution);
    await expect(app.approve({}, { ...theirs, publicKey: ours.publicKey })).rejects.toMatchObject({
      code: 'SIGNING_FAILED',
    });
    expect(await app.read(APPROVAL)).toBeUndefined();
  });

  test('an approval that is withdrawn while it is signed is no success', async () => {
    const app = await built(servers.distribution);
    const sign = (...args) => app.revoke({ digest: app.digest }).then(() => ours.sign(...args));
    await expect(app.approve({}, { ...ours, sign })).rejects.toMatchObject({ code: 'TAG_MOVED' });
    expect(await app.take()).toMatchObject(withdrawn);
  });

  test('a registry that refuses its media types still keeps it', async () => {
    const { app, proxy, repository } = await behindProxy();
    proxy.inject({ fault: 400, match: /^PUT .*manifests/ });
    await app.approve({ repository });
    expect(await app.take()).toMatchObject({ outcome: 'reused' });
  });

  test("Harbor's signature policy and immutable tags keep neither an approval nor a revocation from working", async () => {
    servers.harbor.addProject('strict');
    servers.harbor.addPolicy('strict', 'signature');
    servers.harbor.makeImmutable('strict', '*.signed-*');
    const app = await built(servers.harbor, { path: 'strict/api' });
    for (const _ of ['first', 'again']) expect(await app.approve()).toMatchObject({ outcome: 'approved' });
    expect(await app.take()).toMatchObject({ outcome: 'reused' });
    await expect(app.approve({}, theirs)).rejects.toMatchObject({ code: 'TAG_IMMUTABLE' });
    await app.revoke();
    await app.move(APPROVAL, await app.read(app.digest));
    expect(await app.take()).toMatchObject(withdrawn);
  });

  test('an immutable tag at the destination does not stop the promotion of a renewed approval', async () => {
    servers.harbor.addProject('live');
    servers.harbor.makeImmutable('live', '*.signed-*');
    const app = await built(servers.distribution);
    for (const _ of ['first', 'renewed']) {
      await app.approve();
      expect(await app.take({ promoteTo: `${servers.harbor.host}/live/api` })).toMatchObject({
        outcome: 'reused',
      });
    }
    expect(app.warnings).toEqual(['ATTESTATION_NOT_COPIED']);
    expect(await referrersOf(servers.harbor, 'live/api', app.digest)).toHaveLength(2);
  });

  test('the stored format stays as it is', async ({ onTestFinished }) => {
    const server = servers.distribution;
    const pinned = JSON.parse(readFileSync(new URL('stored-attestation-v1.json', import.meta.url), 'utf8'));
    vi.useFakeTimers({ toFake: ['Date'], now: new Date('2026-03-14T09:26:53Z') });
    onTestFinished(vi.useRealTimers);
    const app = await built(server, { path: 'shop/api', layers: ['app'], gzip: false });
    // The host's name is signed too, so the client is made to believe in a fixed one.
    const fixed = (target) =>
      new Proxy(target, {
        get: (_, key) =>
          key === 'attachments'
            ? fixed(target.attachments)
            : (_name, ...rest) => target[key](app.repository, ...rest),
      });
    const place = { registry: fixed(registry), repository: 'registry.example.com/shop/api' };
    // ECDSA is random. These signatures verify only if the same bytes are signed as when they were made.
    const signatures = pinned.bundles.map((bundle) =>
      Buffer.from(bundle.dsseEnvelope.signatures[0].sig, 'base64'),
    );
    const signer = { publicKey: readPublicKey(pinned.publicKey), sign: async () => signatures.shift() };
    const gates = [{ service: 'api', name: 'smoke GET', outcome: 'passed' }];
    const origin = {
      by: 'release-bot',
      url: 'https://ci.example.com/jobs/7',
      commit: '0ffceb8'.padEnd(40, '0'),
    };
    const stored = { publicKey: pinned.publicKey, manifests: [], bundles: [] };
    async function note() {
      const manifest = await json(server, `shop/api/manifests/${app.signedTag}`);
      stored.manifests.push(manifest);
      stored.bundles.push(await json(server, `shop/api/blobs/${manifest.layers[0].digest}`));
    }

    await app.approve({
      ...place,
      signing: { signer, claims: { ...origin, services: ['api'], manual: false, gates } },
    });
    await note();
    const verified = await verifyImage({
      ...app.job,
      environment: 'staging',
      trust: { keys: [signer.publicKey] },
    });
    expect(verified.approval).toMatchObject({ ...origin, gates, at: '2026-03-14T09:26:53.000Z' });
    await app.revoke({
      ...place,
      signing: async () => ({ signer, claims: { ...claims, reason: 'leaks memory' } }),
    });
    await note();

    const tags = (await json(server, 'shop/api/tags/list')).tags.sort();
    const { layers } = await json(
      server,
      `shop/api/manifests/${tags.find((tag) => tag.includes('.revoked-'))}`,
    );
    const tombstone = (await callRegistry(server, `shop/api/blobs/${layers[0].digest}`)).body.toString();
    const index = await json(server, `shop/api/manifests/${app.digest.replace(':', '-')}`);
    expect({ ...stored, tags, tombstone, index }).toEqual(pinned);
  });
});

describe.skipIf(lacks('openssl')).concurrent('a command that signs', () => {
  const { privateKey, publicKey } = newKeyPair();
  const options = {
    cwd: scratch({ key: privateKey }),
    publicKey: readPublicKey(publicKey),
    env: { PATH: process.env.PATH, KMS_TOKEN: 's3cr3t-t0ken' },
  };
  const run = (script, more) =>
    checkSigner(commandSigner({ ...options, command: ['sh', '-c', script], ...more }));
  const SIGN = 'openssl dgst -sha256 -sign key';

  test.for([
    ['takes paths and gives DER, like gcloud', `${SIGN} -out /dev/stdout /dev/stdin`],
    [
      'signs a digest and gives base64, like aws',
      'openssl dgst -sha256 -binary | openssl pkeyutl -sign -inkey key | base64',
    ],
    ['gives the version first, like vault', `printf vault:v12:; ${SIGN} | base64`],
  ])('%s', async ([, script], { expect }) => {
    await expect(run(script)).resolves.toBeUndefined();
  });

  test.for([
    ['does not match', 'true'],
    ['does not match', 'echo {}'],
    ['does not match', 'openssl dgst -sha512 -sign key'],
    ['no answer within', 'exec sleep 600', { timeoutMs: 50 }],
    ['was not found', '', { command: ['no-such-program'] }],
    ['exit code 3', 'cat key >&2; echo "denied: $KMS_TOKEN" >&2; exit 3'],
  ])('fails with "%s" for %j', async ([words, script, more], { expect }) => {
    const error = await run(script, more).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'SIGNING_FAILED', message: expect.stringContaining(words) });
    for (const secret of ['s3cr3t', privateKey.split('\n')[2]])
      expect(JSON.stringify(error)).not.toContain(secret);
  });
});
