import { hashroll } from '@hashroll/testkit/cli';
import { scratch } from '@hashroll/testkit/scratch';
import { expect, it } from 'vitest';

const plan = (line, options) => hashroll(['plan', ...line.split(' ')], options);
const manifest = 'kind: Deployment\nmetadata: {name: api}\nspec: {replicas: 4}\n';

it.each([
  [
    'kubernetes --replicas 10 --max-surge 2 --max-unavailable 15% --step-seconds 10',
    0,
    { minAvailable: 9, maxTotal: 12, totalSeconds: 40, mixedSeconds: 20 },
  ],
  [
    'ecs --replicas 2 --minimum-healthy-percent 75 --maximum-percent 125%',
    3,
    { verdict: 'deadlock', failureThreshold: 3 },
  ],
  [
    'ecs --replicas 4 --spare-capacity 0 --threshold-type COUNT --threshold-value 9',
    3,
    { verdict: 'no-capacity', failureThreshold: 9 },
  ],
  [
    'nginx --replicas 10 --batch-size 30% --first-batch 1 --out-of-service 1',
    0,
    { stepCount: 4, minAvailable: 6 },
  ],
])('plan %s exits %i', async (line, exitCode, fields) => {
  const run = await plan(`${line} --json`);
  expect([run.exitCode, run.json.error?.code]).toEqual([exitCode, exitCode ? 'REFUSED_PLAN' : undefined]);
  expect(run.json.plans).toMatchObject([fields]);
});

it.each([
  ['kubernetes --replicas 3 --max-surge 0 --max-unavailable 0', 'cannot both be 0'],
  ['nginx --replicas two', 'Use a whole number'],
  ['file missing.yaml', 'missing.yaml: ENOENT'],
])('plan %s exits 2 with the rule', async (line, rule) => {
  const { exitCode, json } = await plan(`${line} --json`);
  expect([exitCode, json]).toMatchObject([
    2,
    { plans: [], error: { message: expect.stringContaining(rule) } },
  ]);
});

it('reads files and standard input together, and fails if any plan does', async () => {
  const cwd = scratch({ 'api.yaml': manifest });
  const input = '{"kind": "StatefulSet", "metadata": {"name": "db"}}';
  const { exitCode, stdout, stderr } = await plan('file api.yaml - --format markdown', { cwd, input });
  expect(stdout.match(/^### .*/gm)).toEqual(['### ✅ Deployment api: ok', '### ❌ StatefulSet db: downtime']);
  expect([exitCode, stderr]).toEqual([
    3,
    expect.stringContaining('the verdict for StatefulSet db is downtime'),
  ]);
});

it.each([
  ['text', 'stdout'],
  ['svg', 'stderr'],
])('as %s, prints the cure for a refusal on %s', async (format, stream) => {
  const run = await plan(`kubernetes --replicas 1 --max-surge 0 --max-unavailable 1 --format ${format}`);
  expect(run[stream]).toContain('To cure it');
  expect(run.stderr).toContain('the verdict is downtime');
  expect(run.stderr.includes('To cure it')).toBe(stream === 'stderr');
});

it('gives a table for many workloads, draws them on request, and leaves an accepted warning out', async () => {
  const input = ['a', 'b', 'c', 'd']
    .map((name) => `kind: DaemonSet\nmetadata: {name: ${name}}\n`)
    .join('---\n');
  const [table, details] = await Promise.all([
    plan('file', { input }),
    plan('file --details --ignore-warning COUNT_ASSUMED', { input }),
  ]);
  expect(table.stdout).toMatch(
    /^workload +verdict.*COUNT_ASSUMED in DaemonSet a and 3 more.*4 plans: all ok/s,
  );
  expect(details.stdout.match(/^DaemonSet .: ok$/gm)).toHaveLength(4);
  expect(details.stdout).not.toContain('COUNT_ASSUMED');
});

it('refuses a file past the size limit', async () => {
  const { exitCode, stderr } = await plan('file big.yaml', {
    cwd: scratch({ 'big.yaml': '#'.repeat(2 ** 23 + 1) }),
  });
  expect([exitCode, stderr]).toEqual([2, 'hashroll: big.yaml: is larger than the limit of 8 MiB']);
});

it('colours text only when asked to, and prints nothing but the picture for svg', async () => {
  const run = (line, env) => plan(line, { input: manifest, env }).then(({ stdout }) => stdout);
  expect(await run('file')).not.toContain('\x1b');
  expect(await run('file', { FORCE_COLOR: '1' })).toContain('\x1b[32m####');
  expect(await run('file --format svg')).toMatch(/^<svg [\s\S]*<\/svg>$/);
});

it('recommends settings, or exits 3 if the goal allows none', async () => {
  const { json } = await plan('recommend --replicas 4 --json');
  expect(json.recommendations[1]).toMatchObject({ platform: 'ecs', settings: { maximumPercent: 125 } });
  expect((await plan('recommend --replicas 4 --max-extra 0')).exitCode).toBe(3);
});

it('reads the manifests of a folder, as kubectl does', async () => {
  const named = (name) => manifest.replace('api', name);
  const cwd = scratch({
    'k8s/b.yml': Buffer.from(`# caf\xe9\n${named('b')}`, 'latin1'),
    'k8s/a.yaml': named('a'),
    'k8s/README.md': '[',
    'k8s/more/c.yaml': named('c'),
    'empty/': '',
  });
  const names = async (line) =>
    (await plan(`file ${line} --json`, { cwd })).json.plans.map(({ name }) => name);
  expect(await names('k8s')).toEqual(['Deployment a', 'Deployment b']);
  expect(await names('-R k8s/ k8s/a.yaml')).toEqual(['Deployment a', 'Deployment b', 'Deployment c']);
  expect(await plan('file empty', { cwd })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('has no .yaml'),
  });
});

it('plan canary gives the shares that replicas come to, and the odds of each', async () => {
  const { json } = await plan('canary --replicas 4 --steps 5%,50%,100% --shares-by replicas --json');
  expect(json.strategy.steps).toMatchObject([
    { share: 0.2, asked: 0.05, instances: 1 },
    { share: 0.5, instances: 4 },
  ]);
  const [first, second] = json.strategy.steps.map(({ odds }) => odds[0]);
  expect(first.requests / second.requests).toBe(2.5);
  expect(first.badRequests).toBeLessThan(second.badRequests);
});

it.each([
  ['canary --replicas 4 --steps 50%,5%', 'must rise'],
  ['canary --replicas 4 --steps 5,50', 'Use percentages'],
  ['blue-green --replicas 4 --max-error-rate 5', 'below 1'],
])('plan %s is refused', async (line, message) => {
  expect(await plan(line)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
});

it("plan canary's warning has a code, which silences it", async () => {
  const line = 'canary --replicas 1 --steps 10%';
  expect((await plan(line)).stderr).toMatch(/^warning: this takes a second instance.* \[SECOND_INSTANCE]$/);
  expect(await plan(`${line} --ignore-warning SECOND_INSTANCE`)).toMatchObject({ exitCode: 0, stderr: '' });
});
