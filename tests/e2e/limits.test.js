// Limits on memory, processes, CPU and /tmp, against a server that takes bounded amounts of each.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { USERS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { NO_CGROUPS, VERSION, delegate, groupOf, groupsIn } from './harness/cgroups.js';
import { descendantsOf, isRunning, statusOf, waitForEnd } from './harness/observe.js';
import { BUILD } from './harness/site.js';

const ENGINES = (process.env.POSTERN_ENGINES ?? 'namespace gvisor host').split(' ');
const NEEDS_ROOT = process.getuid() !== 0 && 'the tests are not being run by root';

// `limits` maps the names of servers to their limits.
function hogPolicy(site, engine, limits) {
  const command = site.write('bin/hog', fs.readFileSync(path.join(BUILD, 'tests/fixtures/hog')));
  fs.chmodSync(command, 0o755);
  if (engine === 'host') fs.chmodSync(site.dir, 0o711); // under root, it runs as another user
  const entries = Object.entries(limits).map(([name, own]) => [name, { command, engine, limits: own }]);
  return allowAll(Object.fromEntries(entries));
}

async function startHogs(site, engine, limits) {
  const gateway = await site.start(hogPolicy(site, engine, limits));
  const agent = await gateway.raw(await site.token('agent'));
  const call = async (tool, n) => {
    const { error, result } = await agent.call(tool, { n });
    const text = error?.message ?? textOf(result);
    return { failed: Boolean(error ?? result.isError), text, amount: parseInt(text, 10) };
  };
  const fits = async (tool, n) => assert.deepEqual(await call(tool, n), { failed: false, text: `${n}`, amount: n });
  const fails = async (tool, n, pattern) => {
    const outcome = await call(tool, n);
    assert.ok(outcome.failed, `${tool} took ${n}`);
    assert.match(outcome.text, pattern);
    return outcome;
  };
  return { gateway, fits, fails };
}

const instanceOf = async (site, name) => (await statusOf(site)).instances.find(({ server }) => server === name);
const readIn = (group, file) => fs.readFileSync(path.join(group, file), 'utf8');
const leftIn = (groups) => groups.flatMap(groupsIn);

async function testLimits(t, user, engine) {
  const site = createSite(t, { user });
  const groups = delegate(site);
  const { gateway, fits, fails } = await startHogs(site, engine, {
    plain: {},
    small: { memory: '32M' },
    few: { processes: 10 },
    slow: { cpu: 0.1 },
    ...(engine !== 'host' && { tight: { tmp: '2M' }, filler: { memory: '32M' } }),
  });

  await t.test('the defaults hold, and status and the audit show them', async () => {
    await fits('plain__memory', 64);
    await fits('plain__reserve', 6000);
    await fits('plain__fork', 20);
    const { limits, pid } = await instanceOf(site, 'plain');
    assert.ok(limits.startsWith(`memory 2G, processes 1024, cpu shared (cgroup v${VERSION})`), limits);
    const most = readIn(groupOf(pid, 'memory'), VERSION === 2 ? 'memory.max' : 'memory.limit_in_bytes');
    assert.equal(Math.round(most / 2 ** 30), 2);
    assert.ok(readIn(groupOf(pid, 'pids'), 'pids.max') >= 1024);
    assert.ok(groupOf(pid, 'memory').startsWith(`${groups[0]}/`));
    const [row] = await site.auditRows("SELECT * FROM sandboxes WHERE server = 'plain'");
    assert.ok(JSON.stringify(row).includes(limits));
  });

  await t.test('a server that takes too much memory is killed, and the next one works', async () => {
    await fits('small__memory', 16);
    await fails('small__memory', 300, /ran out of memory \(limits\.memory is 32M\)/);
    await fits('small__memory', 16);
  });

  await t.test("a child's memory counts", async () => {
    await fails('small__child_memory', 300, /limits\.memory/);
    await fails('small__fail', 7, /^7$/);
  });

  await t.test('processes are capped', async () => {
    await fits('few__fork', 9);
    const { amount } = await fails('few__fork', 300, /limits\.processes/);
    if (engine !== 'gvisor') assert.equal(amount, 9);
    await fails('few__fail', 7, /^7$/);
  });

  await t.test('a busy server is throttled', async () => {
    await fits('slow__cpu', 100);
    const group = groupOf((await instanceOf(site, 'slow')).pid, 'cpu');
    assert.match(readIn(group, VERSION === 2 ? 'cpu.max' : 'cpu.cfs_quota_us'), /^10000\s/);
    await waitUntil(async () => {
      await fits('slow__cpu', 30);
      return /nr_throttled [1-9]/.test(readIn(group, 'cpu.stat'));
    }, 'throttling');
  });

  const skip = engine === 'host' && "it has the host's /tmp";
  await t.test('/tmp has a size, and counts as memory', { skip }, async () => {
    assert.equal((await fails('tight__tmp', 8, /^\d/)).amount, 2);
    await fails('tight__quit', 1, /exited with status 1; \/tmp is full \(limits\.tmp\)/);
    await fails('filler__tmp', 300, /limits\.memory/);
  });

  await t.test('nothing is left after kill -9 of the gateway', async () => {
    await fits('plain__leave', 1);
    const processes = descendantsOf(gateway.pid);
    assert.notDeepEqual(leftIn(groups), []);
    await gateway.kill();
    await waitForEnd(processes);
    assert.deepEqual(leftIn(groups), []);
  });
}

for (const { user, skip } of USERS) {
  for (const engine of ENGINES) {
    test(`${engine} engine, ${user} user`, { skip: skip || NO_CGROUPS }, (t) => testLimits(t, user, engine));
  }
}

describe("a launcher's groups", { skip: NO_CGROUPS }, () => {
  test('go with their sandbox, and with the gateway', async (t) => {
    const site = createSite(t);
    const groups = delegate(site);
    const { gateway, fits, fails } = await startHogs(site, 'namespace', { hog: {} });
    await fits('hog__leave', 1);
    const group = groupOf((await instanceOf(site, 'hog')).pid, 'memory');
    await fails('hog__quit', 3, /exited with status 3\./);
    await waitUntil(() => !fs.existsSync(group), 'the group to go');
    await gateway.stop();
    assert.deepEqual(leftIn(groups), []);
  });

  test('are swept up after its death, unlike those of others', async (t) => {
    const site = createSite(t);
    const groups = delegate(site);
    const { gateway, fits } = await startHogs(site, 'namespace', { hog: {} });
    await fits('hog__leave', 1);
    const processes = descendantsOf(gateway.pid);
    gateway.signal('SIGSTOP');
    process.kill(processes[0], 'SIGKILL');
    await gateway.kill();
    await waitForEnd(processes);
    const stale = leftIn(groups);
    assert.notDeepEqual(stale, []);
    // Or the kernel would let no process start in this group.
    if (VERSION === 2) {
      for (const group of [...stale, ...groups]) fs.writeFileSync(`${group}/cgroup.subtree_control`, '-memory -pids -cpu');
    }
    const foreign = `${groups[0]}/postern-of-an-admin`;
    fs.mkdirSync(foreign);
    await (await site.start()).stop();
    assert.deepEqual(leftIn(groups), [foreign]);
  });

  test('outlast a second launcher', { skip: VERSION === 2 && 'v2 groups are not shared' }, async (t) => {
    const site = createSite(t);
    delegate(site);
    const { fits } = await startHogs(site, 'namespace', { hog: { memory: '32M' } });
    await fits('hog__leave', 1);
    const { pid } = await instanceOf(site, 'hog');
    assert.equal((await site.run(['check'])).stderr, '');
    assert.ok(isRunning(pid));
  });

  test("are not made among others' processes", { skip: VERSION === 1 && 'v1 moves nobody' }, async (t) => {
    const site = createSite(t);
    const [group] = delegate(site);
    const other = spawn('sleep', ['600']);
    site.onClose(() => other.kill() && once(other, 'exit'));
    fs.writeFileSync(`${group}/cgroup.procs`, `${other.pid}`);
    const { gateway, fails } = await startHogs(site, 'namespace', { hog: { memory: '32M' } });
    await fails('hog__memory', 1, /^(?![^]*systemd)[^]*cannot be enforced/);
    await gateway.waitForLog(/holds other processes.*Delegate=yes/);
    assert.deepEqual([other.pid, gateway.pid].map((pid) => groupOf(pid)), [group, group]);
    assert.deepEqual(groupsIn(group), []);
  });
});

test('without cgroups', { skip: NEEDS_ROOT }, async (t) => {
  const site = createSite(t, { user: 'ordinary' });
  const stated = { memory: { memory: '32M' }, processes: { processes: 10 }, cpu: { cpu: 1 } };
  const { gateway, fits, fails } = await startHogs(site, 'namespace', { ...stated, plain: {}, tight: { tmp: '2M' } });

  await t.test('a stated limit is an error, which serve and check foresee', async () => {
    const { stderr } = await site.run(['check']);
    for (const name of Object.keys(stated)) {
      const problem = new RegExp(`limits\\.${name} cannot be enforced: .* is not writable; run Postern`);
      await fails(`${name}__memory`, 1, /^(?![^]*run Postern)[^]*cannot be enforced: the gateway has no cgroup/);
      await gateway.waitForLog(new RegExp(`"${name}" cannot start: ${problem.source}`));
      assert.match(stderr, problem);
    }
  });

  await t.test('rlimits hold the defaults', async () => {
    await fits('plain__reserve', 3000);
    await fails('plain__reserve', 5000, /^5000$/);
    const { amount } = await fails('plain__fork', 1100, /^\d+$/);
    assert.ok(amount > 1000 && amount < 1024, `${amount} children`);
    const { limits } = await instanceOf(site, 'plain');
    assert.equal(limits, 'memory 4G a process (rlimit), processes 1024 (rlimit), cpu unlimited, tmp 512M');
  });

  await t.test('gVisor is given an rlimit on processes', { skip: !ENGINES.includes('gvisor') && 'it is left out' }, async () => {
    const other = createSite(t, { user: 'ordinary' });
    const policy = hogPolicy(other, 'gvisor', { plain: {} });
    const agent = await (await other.start(policy)).raw(await other.token('agent'));
    assert.equal(textOf(await agent.call('plain__task_limit', { n: 0 })), '1024');
  });

  await t.test('/tmp still has its size', async () => {
    assert.equal((await fails('tight__tmp', 8, /^\d/)).amount, 2);
  });
});
