import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { TestContext } from 'vitest';
import { CLI, cliEnvironment } from './cli';
import { type EcsSimulator, startEcs } from './ecs';
import { STEP_SECONDS } from './ecs/scheduler';
import { liveTasks } from './ecs/tasks';
import { startFaultProxy } from './fault-proxy';
import { digestAt, pushImage } from './image';
import type { Loose } from './kubernetes/admin-api';
import { createApp, eventually, isServing } from './kubernetes/app';
import type { Cluster } from './kubernetes/cluster';
import { exposeApp } from './kubernetes/service';
import { startLoad } from './load';
import { fingerprintsOf, SERVICES, sourcesOf } from './mixed-shop-sources';
import { IMAGES, type Rig, rigFor } from './nginx-rig';
import { scratch, writeTree } from './scratch';

export interface ShopOptions {
  /** Adds the service `worker`, as a second container of api's pods, with an image of its own or with api's. */
  readonly worker?: 'own-image' | 'same-image';
  /** Laid over each service's target. */
  readonly targets?: Readonly<Record<string, object>>;
}

export interface RunOptions {
  /** The sources of the checkout. Without it, there is only the config. */
  readonly version?: number;
  /** The service whose gate fails. */
  readonly broken?: string;
  /**
   * Sees each line of the log, each write to the history or to a tag of auth or web, each call to ECS, and each
   * command on an nginx instance. `kill` sends SIGKILL.
   */
  readonly onMoment?: (moment: string, kill: () => void) => void;
}

export interface Run {
  /** Its moments, one to a line. */
  readonly log: string;
  readonly json: Loose;
}

/** auth on simulated ECS, then api with its migration on Kubernetes, then web behind nginx, all under load. */
export interface MixedShop {
  readonly ecs: EcsSimulator;
  readonly nginx: Rig;
  /** Each run has a checkout, a home and a TMPDIR of its own, as on another runner. */
  run(line: string, exit: number | 'SIGKILL', options?: RunOptions): Promise<Run>;
  image(service: string, version: number): string;
  /** The version on each task, pod and instance. It asks them, and not hashroll. */
  running(): Promise<Record<string, number[]>>;
  /** What `running` gives if all have this version. */
  allAt(version: number): Record<string, number[]>;
  approved(version: number): Promise<string[]>;
  /** The version of each migration that has begun, as its own pod noted it. */
  migrations(): number[];
  setMigration(behaviour: 'passes' | 'fails' | 'waits'): void;
  /** Ends the load once the old pods are gone. Gives the versions that answered, and throws if a request was lost. */
  traffic(): Promise<{ api: number[]; web: number[]; fewestHealthyTasks: number }>;
}

export const REPLICAS = 2;

const MIGRATE = `echo $VERSION >>/db/migrations; echo migrating
  while [ -e /db/waits ]; do sleep 1; done; sleep 1; [ ! -e /db/fails ]`;

const WORK = "trap 'exit 0' TERM; sleep 3600 & wait";

export async function openMixedShop(
  context: TestContext,
  cluster: Cluster,
  options: ShopOptions = {},
): Promise<MixedShop> {
  const { registry, images } = cluster;
  const names = SERVICES.filter((name) => name !== 'worker' || options.worker);
  const db = scratch({ migrations: '' });
  const project = `shop-${crypto.randomUUID().slice(0, 8)}`;
  const proxy = await startFaultProxy(registry);
  context.onTestFinished(proxy.stop);
  // The cluster can reach only the registry itself.
  const isPulled = (name: string) => name === 'api' || name === 'worker';
  const folderOf = (name: string) => (name === 'worker' && options.worker === 'same-image' ? 'api' : name);
  const repository = (name: string) =>
    `${isPulled(name) ? registry.host : proxy.host}/${project}/${folderOf(name)}`;

  const published = new Map<number, Record<string, string>>();
  const image = (name: string, version: number) => published.get(version)?.[name] as string;
  const versionOf = (name: string, reference: string | undefined) =>
    [...published].find(([, all]) => all[name] === reference)?.[0] ?? Number.NaN;

  /** Pushes what a build job would have, so that each deploy is a hit. */
  async function publish(version: number): Promise<void> {
    if (published.has(version)) return;
    const fingerprints = await fingerprintsOf(version);
    const push = async (name: string) => {
      const labels = { 'hashroll.fingerprint': fingerprints[name] as string };
      const tag = `${project}/${name}:hr-${fingerprints[name]}`;
      if (!isPulled(name)) return `${repository(name)}@${await pushImage(registry, tag, { labels })}`;
      return images.push(tag, images.serve(`${version}`), labels, [`VERSION=${version}`]);
    };
    const pushed = await Promise.all(names.map(async (name) => [name, await push(folderOf(name))]));
    published.set(version, Object.fromEntries(pushed));
  }
  await publish(0);

  const ecs = await startEcs({
    image: image('auth', 0),
    desiredCount: REPLICAS,
    loadBalancer: { healthySeconds: 10 },
  });
  context.onTestFinished(ecs.stop);
  const nginx = await rigFor(context, { size: REPLICAS, images: { ...IMAGES, initial: image('web', 0) } });
  const api = {
    name: 'app',
    image: image('api', 0),
    readinessProbe: {
      httpGet: { path: '/ready', port: 8080 },
      periodSeconds: 1,
      timeoutSeconds: 10,
      failureThreshold: 30,
    },
    // A busy machine's kube-proxy can be more than 10 s behind.
    lifecycle: { preStop: { sleep: { seconds: 20 } } },
    volumeMounts: [{ name: 'db', mountPath: '/db' }],
  };
  const app = await createApp(cluster, {
    replicas: REPLICAS,
    pod: {
      terminationGracePeriodSeconds: 30,
      containers: [
        api,
        ...(options.worker
          ? [{ name: 'worker', image: image('worker', 0), command: ['sh', '-c', WORK] }]
          : []),
      ],
      volumes: [{ name: 'db', hostPath: { path: db } }],
    },
  });
  context.onTestFinished(app.remove);
  /** The latest moments of all runs, which say what may have lost a request. */
  const moments: { at: number; text: string }[] = [];
  const ago = (at: number) => `${Math.round(performance.now() - at)} ms`;
  const circumstances = () =>
    moments
      .slice(-5)
      .map(({ at, text }) => `${ago(at)} after "${text}"`)
      .join(', ');
  const loads = {
    api: startLoad(await exposeApp(cluster, app), { rate: 5, circumstances }),
    web: startLoad(nginx.nginx.url, { rate: 5, slowPosts: 2, circumstances }),
  };
  context.onTestFinished(async () => void (await Promise.all([loads.api.stop(), loads.web.stop()])));

  let note = (_moment: string): void => {};
  let fewestHealthyTasks = REPLICAS;
  // With one pass of the scheduler to a poll, no state goes unseen.
  ecs.secondsPerPoll = STEP_SECONDS;
  ecs.intercept = (action) => {
    const healthy = liveTasks(ecs.state).filter((task) => task.healthy).length;
    fewestHealthyTasks = Math.min(fewestHealthyTasks, healthy);
    if (!/^(Describe|List|Get)/.test(action)) note(`ECS ${action}`);
  };
  proxy.inject({
    match: /^PUT .*\/manifests\/hr-(?!last\.alive)/,
    forGood: true,
    fault: ({ url }, _, pass) => pass().then(() => note(`PUT ${url}`)),
  });
  const report = (call: string) =>
    nginx.on(call, async (carryOut) => {
      report(call);
      await carryOut();
      note(`did ${call}`);
    });
  for (const { name } of nginx.apps) for (const action of ['stop', 'start']) report(`${action} ${name}`);

  const workload = { namespace: app.namespace, deployment: 'app' };
  const platforms: Record<string, object> = {
    auth: { ecs: { cluster: 'shop', service: 'api', pollInterval: '500ms' } },
    api: {
      kubernetes: { ...workload, container: 'app' },
      preDeploy: [{ name: 'migrate', run: ['sh', '-c', MIGRATE] }],
    },
    worker: { kubernetes: { ...workload, container: 'worker' } },
    web: { nginx: nginx.options() },
  };
  const targetOf = (name: string, index: number) => ({
    ...platforms[name],
    dependsOn: names.slice(0, index).slice(-1),
    ...(name !== 'auth' && { gates: [{ command: ['sh', '-c', `[ "$BROKEN" != ${name} ]`] }] }),
    ...options.targets?.[name],
  });
  // Written last first, with room for all at once, so that only dependsOn gives the order.
  const targets = Object.fromEntries(names.map((name, index) => [name, targetOf(name, index)]).reverse());
  const config = JSON.stringify({
    services: Object.fromEntries(
      names.map((name) => [name, { image: repository(name), context: folderOf(name) }]),
    ),
    environments: { staging: { atomic: true, parallel: names.length, targets } },
  });

  async function run(
    line: string,
    exit: number | 'SIGKILL',
    { version, broken, onMoment }: RunOptions = {},
  ): Promise<Run> {
    if (version !== undefined) await publish(version);
    const cli = spawn(process.execPath, [CLI, ...line.split(' '), '--env=staging', '--json'], {
      cwd: scratch({ 'hashroll.yaml': config, ...(version !== undefined && sourcesOf(version)) }),
      env: cliEnvironment({
        ...ecs.env,
        ...nginx.env,
        KUBECONFIG: app.kubeconfig,
        TMPDIR: scratch(),
        BROKEN: broken,
      }),
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const kill = () => void cli.kill('SIGKILL');
    context.onTestFinished(kill);
    let log = '';
    const see = (moment: string) => {
      log += `${moment}\n`;
      moments.push({ at: performance.now(), text: moment });
      onMoment?.(moment, kill);
    };
    note = see;
    createInterface(cli.stderr).on('line', see);
    const [stdout, [code, signal]] = await Promise.all([text(cli.stdout), once(cli, 'close')]);
    note = () => {};
    context.expect(signal ?? code, `${line}\n${log}\n${stdout}`).toBe(exit);
    return { log, json: signal ? undefined : JSON.parse(stdout) };
  }

  return {
    ecs,
    nginx,
    run,
    image,
    async running() {
      const pods = (await app.pods()).filter(
        (pod) => !pod.metadata.deletionTimestamp && !pod.metadata.labels['hashroll.slot'],
      );
      const inPods = (index: number) =>
        pods.map((pod) => (isServing(pod) ? pod.spec.containers[index]?.image : undefined));
      const found: Record<string, (string | undefined)[]> = {
        auth: ecs.running(),
        api: inPods(0),
        worker: inPods(1),
        // One that is left out of the upstream doesn't count.
        web: nginx.apps
          .filter(({ address }) => !new RegExp(`${address}[^;]*down`).test(nginx.file))
          .map((one) => one.image),
      };
      return Object.fromEntries(
        names.map((name) => [name, found[name]?.map((one) => versionOf(name, one)) ?? []]),
      );
    },
    allAt: (version) => Object.fromEntries(names.map((name) => [name, Array(REPLICAS).fill(version)])),
    async approved(version) {
      const fingerprints = await fingerprintsOf(version);
      const digests = await Promise.all(
        names
          .map(folderOf)
          .map((name) => digestAt(registry, `${project}/${name}:hr-${fingerprints[name]}-staging`)),
      );
      return names.filter((_, index) => digests[index] !== undefined);
    },
    migrations: () => readFileSync(join(db, 'migrations'), 'utf8').split('\n').slice(0, -1).map(Number),
    setMigration(behaviour) {
      for (const file of ['fails', 'waits']) rmSync(join(db, file), { force: true });
      writeTree(db, { [behaviour]: '' });
    },
    async traffic() {
      await eventually('the old pods to end', async () =>
        (await app.pods()).every((pod) => !pod.metadata.deletionTimestamp),
      );
      const [api, web] = await Promise.all([loads.api.stop(), loads.web.stop()]);
      const distinct = (versions: number[]) => [...new Set(versions)].sort();
      const lost = [...api.lost.map((why) => `api ${why}`), ...web.lost.map((why) => `web ${why}`)];
      // Of a test that passes at its second try, only the first error's message is kept, and not its diff.
      if (lost.length > 0)
        throw new Error(`${lost.length} requests were lost: ${lost.slice(0, 5).join('; ')}`);
      return {
        api: distinct(api.answers.map(({ body }) => Number(body))),
        web: distinct(web.answers.map(({ body }) => versionOf('web', body))),
        fewestHealthyTasks,
      };
    },
  };
}
