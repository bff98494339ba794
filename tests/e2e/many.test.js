// Five hundred sandboxes at once, and nothing left of them however they end.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { allowAll, createSite, waitUntil } from './harness.js';
import { descendantsOf, jsonFrom, statusOf, waitForEnd } from './harness/observe.js';
import { BUILD } from './harness/site.js';

const COUNT = 500;
const CANARY = path.join(BUILD, 'tests/fixtures/canary');
const AT_A_TIME = 20;
const NOT_ROOT = process.getuid() !== 0 && "only root may list Postern's descriptors";

const procLines = (pid, name) => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8').trim().split('\n');
const mountPoints = (pid) => procLines(pid, 'mountinfo').map((line) => line.split(' ')[4]);
const descriptorCount = (pid) => fs.readdirSync(`/proc/${pid}/fd`).length;

// The folders of the cgroups that hold any of `pids`, and not this test.
function cgroupsOf(pids) {
  const ours = new Set(procLines('self', 'cgroup'));
  const theirs = new Set(pids.flatMap((pid) => procLines(pid, 'cgroup')));
  const mounts = procLines('self', 'mountinfo').map((line) => line.split(' '));
  return [...theirs]
    .filter((line) => !ours.has(line))
    .map((line) => {
      const [, controllers, group] = line.match(/^\d+:([^:]*):(.*)/);
      const [, , , root, point] = mounts.find((fields) =>
        controllers
          ? fields.at(-3) === 'cgroup' && `${fields.at(-1)},`.includes(`,${controllers},`)
          : fields.at(-3) === 'cgroup2',
      );
      const folder = path.join(point, path.relative(root, group));
      assert.ok(fs.existsSync(folder), `${line} is not at ${folder}`);
      return folder;
    });
}

async function inBatches(items, step) {
  const results = [];
  for (let from = 0; from < items.length; from += AT_A_TIME) {
    results.push(...(await Promise.all(items.slice(from, from + AT_A_TIME).map(step))));
  }
  return results;
}

async function becomes(probe, expected, what) {
  await waitUntil(
    () => isDeepStrictEqual(probe(), expected),
    () => `${what} to be ${JSON.stringify(expected)}, not ${JSON.stringify(probe())}`,
  );
}

class Crowd {
  async start(t) {
    const site = createSite(t);
    const command = site.write('bin/canary', fs.readFileSync(CANARY));
    fs.chmodSync(command, 0o755);
    const canary = { command, instance: 'session' };
    this.site = site;
    this.gateway = await site.start(allowAll({ canary }, { instances: { per_principal: COUNT } }));
    this.token = await site.token('agent');
    this.own = [String(this.gateway.pid), ...descendantsOf(this.gateway.pid)];
    this.launcher = this.own[1];
    return this;
  }

  // Each session leaves a mark in its /tmp, and finds it there once all of them have.
  async gather(t, count) {
    const began = performance.now();
    const marks = Array.from({ length: count }, (_, index) => `mark-${index}`);
    this.agents = await inBatches(marks, async (mark) => {
      const agent = await this.gateway.raw(this.token);
      const made = await jsonFrom(agent, 'canary__mkdir', { path: `/tmp/${mark}` });
      assert.equal(made.error, null);
      return Object.assign(agent, { mark });
    });
    t.diagnostic(`${count} started and answered in ${Math.round(performance.now() - began)} ms`);
    await inBatches(this.agents, async (agent) => {
      const { value } = await jsonFrom(agent, 'canary__list', { path: '/tmp' });
      assert.deepEqual(
        value.filter((name) => name.startsWith('mark-')),
        [agent.mark],
      );
    });
    // The one that was asked for the server's tools may not have ended yet.
    const running = async () => (await statusOf(this.site)).instances.length;
    await waitUntil(async () => (await running()) === count, `${count} instances`);
    this.processes = descendantsOf(this.gateway.pid).filter((pid) => !this.own.includes(pid));
    assert.ok(this.processes.length >= count);
    this.cgroups = cgroupsOf(this.processes);
    t.diagnostic(`in ${this.processes.length} processes and ${this.cgroups.length} cgroups`);
  }

  async endSessions() {
    await inBatches(this.agents, async (agent) => {
      const { status } = await agent.post(undefined, { method: 'DELETE' });
      assert.ok(status < 300, `a session's end got HTTP ${status}`);
    });
  }

  async leavesNothing() {
    await waitForEnd(this.processes);
    await becomes(() => this.cgroups.filter(fs.existsSync), [], 'the cgroups left');
    const isOurs = (point) => point.startsWith(this.site.dir);
    assert.deepEqual(mountPoints('self').filter(isOurs), []);
  }
}

test(`${COUNT} sandboxes leave nothing when their sessions end`, async (t) => {
  const crowd = await new Crowd().start(t);
  const { own, gateway } = crowd;
  const mounts = own.map(mountPoints);
  const descriptors = () => own.map(descriptorCount);
  // Some descriptors are opened for the first sandbox, and kept for all.
  await crowd.gather(t, 1);
  await crowd.endSessions();
  await crowd.leavesNothing();
  await statusOf(crowd.site);
  const before = NOT_ROOT ? [] : descriptors();

  await crowd.gather(t, COUNT);
  await crowd.endSessions();
  await crowd.leavesNothing();
  await becomes(() => descendantsOf(gateway.pid), own.slice(1), 'the processes, zombies included');
  assert.deepEqual(own.map(mountPoints), mounts);
  await t.test('not even a descriptor', { skip: NOT_ROOT }, () =>
    waitUntil(
      () => descriptors().every((count, index) => count <= before[index]),
      () => `the gateway's and the launcher's ${descriptors()} descriptors to be ${before}`,
    ),
  );
});

const VICTIMS = {
  gateway: ({ gateway }) => gateway.signal('SIGKILL'),
  launcher: ({ launcher }) => process.kill(Number(launcher), 'SIGKILL'),
};

for (const [victim, kill] of Object.entries(VICTIMS)) {
  test(`${COUNT} sandboxes leave nothing after kill -9 of the ${victim}`, async (t) => {
    const crowd = await new Crowd().start(t);
    await crowd.gather(t, COUNT);
    kill(crowd);
    // Their descriptors go with them.
    await waitForEnd(crowd.own);
    await crowd.gateway.kill();
    await waitForEnd(crowd.processes);
    // Only a launcher removes cgroups. Those of a killed one stay, empty, until the next starts.
    if (victim === 'launcher') await crowd.site.start();
    await crowd.leavesNothing();
  });
}
