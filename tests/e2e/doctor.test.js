import assert from 'node:assert/strict';
import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { describe, test } from 'node:test';
import { promisify } from 'node:util';
import { USERS, allowAll, createSite } from './harness.js';
import { BUILD } from './harness/site.js';

const find = (name) => spawnSync('which', [name], { encoding: 'utf8' }).stdout.trim();
const BWRAP = find('bwrap');
const NO_RUNSC = !find('runsc') && 'runsc is not installed';
const [major, minor] = fs.readFileSync('/proc/sys/kernel/osrelease', 'utf8').split('.').map(Number);
const SOCKETS_GUARDED = major * 100 + minor >= 701;

async function doctor(site, status, env) {
  const result = await site.run(['doctor', '--json'], { env });
  assert.equal(result.status, status, result.stdout + result.stderr);
  const report = JSON.parse(result.stdout);
  assert.equal(report.passed, status === 0);
  return { ...report, ...Object.fromEntries(report.engines.map((e) => [e.name, e])) };
}

const unenforced = ({ checks }) => checks.filter((c) => !c.enforced).map((c) => c.name);

// An environment whose PATH has only these programs.
function onlyPrograms(site, ...names) {
  const PATH = site.mkdir('bin');
  for (const name of ['setpriv', ...names]) fs.symlinkSync(find(name), `${PATH}/${name}`);
  return { PATH };
}

// A bwrap that says this version, and runs `body` in place of a sandbox.
function fakeBwrap(site, version, body) {
  const env = onlyPrograms(site);
  const source = `#include <stdio.h>
    int main(int argc, char **argv) {
      if (argc == 2) return puts("bubblewrap ${version}") < 0;
      ${body}
    }`;
  execFileSync('cc', ['-o', `${env.PATH}/bwrap`, site.write('bwrap.c', source)]);
  return env;
}

for (const { user, skip } of USERS) {
  describe(`doctor, as ${user}`, { skip }, () => {
    test('it needs no policy, state or Node, and leaves nothing behind', async (t) => {
      const site = createSite(t, { user });
      const env = { ...onlyPrograms(site, 'bwrap'), TMPDIR: site.mkdir('tmp') };
      const { namespace, gvisor, admins, policy } = await doctor(site, 0, env);
      assert.equal(namespace.checks.length, 8);
      assert.deepEqual(unenforced(namespace), SOCKETS_GUARDED ? [] : ['host_socket']);
      const digest = createHash('sha256').update(fs.readFileSync(BWRAP)).digest('hex');
      assert.equal(namespace.programs[0].digest, digest);
      assert.match(gvisor.fix, /apt install runsc/);
      assert.equal(admins.boundary, user === 'root' ? 'own_user' : 'shared_user');
      assert.equal(policy, null);
      assert.deepEqual(fs.readdirSync(env.TMPDIR), []);
      assert.ok(!fs.existsSync(site.state));

      const text = await site.ok(['doctor'], { env });
      assert.match(text, /^gvisor: FAILS\n[^]*^namespace: passes\n[^]*^Ready\.$/m);
      assert.match(text, /yes +A hidden file cannot be read/);
    });

    test('gVisor enforces everything, and init chooses it', { skip: NO_RUNSC }, async (t) => {
      const site = createSite(t, { user });
      assert.match((await site.run(['init'])).stderr, /Its engine is gvisor/);
      assert.match(fs.readFileSync(site.policyFile, 'utf8'), /^engine: gvisor$/m);
      const { gvisor } = await doctor(site, 0);
      assert.ok(gvisor.passed && gvisor.used);
      assert.deepEqual(unenforced(gvisor), []);
    });

    test('a limit is called enforced only if a server starts with it', async (t) => {
      const site = createSite(t, { user });
      const env = onlyPrograms(site, 'bwrap');
      const { limits } = await doctor(site, 0, env);
      const { enforced } = limits.find(({ name }) => name === 'memory');
      for (const limit of limits) assert.equal(Boolean(limit.fix), !limit.enforced);
      site.setPolicy(allowAll({ pup: site.puppet({}, { limits: { memory: '512M' } }) }));
      await doctor(site, enforced ? 0 : 1, env);
      assert.equal((await site.run(['call', 'pup__say'])).status, enforced ? 0 : 1);
    });
  });
}

test('without a sandbox, the canary finds every wall missing', async (t) => {
  const site = createSite(t);
  for (const name of ['outside', 'read/shown', 'read/hidden']) site.write(name, 'text');
  const listeners = [[`${site.mkdir('write')}/socket`], [0, '127.0.0.1']].map((address) =>
    net.createServer((socket) => socket.destroy()).listen(...address),
  );
  t.after(() => listeners.forEach((listener) => listener.close()));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const canary = `${BUILD}/src/sandbox/canary/sandbox-canary`;
  const { stdout } = await promisify(execFile)(canary, [site.dir, listeners[1].address().port]);
  assert.equal(stdout, '--------');
});

test("the policy's engines and pins decide the exit status", async (t) => {
  const site = createSite(t);
  const env = onlyPrograms(site, 'bwrap');
  const { digest } = (await doctor(site, 0, env)).namespace.programs[0];
  const cases = [
    [{ engines: { namespace: { digest, min_version: '0.1' } } }, 0],
    [{ engines: { namespace: { min_version: '99.0' } } }, 1, 'namespace', /asks for 99\.0/],
    [{ engines: { namespace: { digest: 'a'.repeat(64) } } }, 1, 'namespace', new RegExp(digest)],
    [{ engine: 'gvisor' }, 1, 'gvisor', /no runsc/],
    [{ servers: { a: { command: BWRAP, engine: 'gvisor' } } }, 1, 'gvisor', /no runsc/],
    [{ clients: { a: { scopes: [], min_engine: 'gvisor' } } }, 1, 'gvisor', /no runsc/],
    [{ engine: 'cardboard' }, 2],
  ];
  for (const [policy, status, engine, problem] of cases) {
    site.setPolicy(policy);
    const report = await doctor(site, status, env);
    if (engine) assert.match(report[engine].problem, problem);
    if (engine) assert.ok(report[engine].used && report[engine].fix);
  }
});

test('init falls back to namespace, and says so if nothing works', async (t) => {
  const site = createSite(t);
  const env = onlyPrograms(site, 'bwrap');
  assert.match((await site.run(['init'], { env })).stderr, /Its engine is namespace/);
  assert.match(fs.readFileSync(site.policyFile, 'utf8'), /^engine: namespace$/m);

  fs.rmSync(site.policyFile);
  fs.rmSync(`${env.PATH}/bwrap`);
  await doctor(site, 1, env);
  const { status, stderr } = await site.run(['init'], { env });
  assert.equal(status, 1);
  assert.match(stderr, /No engine works here[^]*apt install bubblewrap/);
  await site.ok(['check']);
});

test('an old bubblewrap is named, with its known escape', async (t) => {
  const site = createSite(t);
  const env = fakeBwrap(site, '0.8.0', 'fputs("bwrap: Unknown option --bind-fd", stderr);');
  const { namespace } = await doctor(site, 1, env);
  assert.match(namespace.fix, /too old/);
  assert.deepEqual(namespace.advisories.map(({ id }) => id), ['CVE-2026-87766']);
});

test('an engine that hangs is given up on', async (t) => {
  const site = createSite(t);
  const env = fakeBwrap(site, '0.12.0', 'extern unsigned sleep(unsigned); sleep(120);');
  const { namespace } = await doctor(site, 1, env);
  assert.match(namespace.problem, /did not finish within/);
  assert.deepEqual(namespace.advisories, []);
});

test('where user namespaces are turned off, it names the sysctl', (t) => {
  const site = createSite(t, { user: 'ordinary' });
  // The setting belongs to the new user namespace, and goes with it.
  const script = `echo 0 > /proc/sys/user/max_user_namespaces &&
    exec setpriv --inh-caps=-all --ambient-caps=-all "$0" doctor --policy "$1"`;
  const [command, ...args] = site.asUser([
    ...['unshare', '--map-current-user', '--keep-caps', 'sh', '-c', script],
    ...[site.reachable(`${BUILD}/postern`), site.policyFile],
  ]);
  const { status, stdout, stderr } = spawnSync(command, args, { encoding: 'utf8', cwd: site.dir });
  assert.equal(status, 1, stdout + stderr);
  assert.match(stdout, /^namespace: FAILS\n[^]*user\.max_user_namespaces=\d+ \| sudo tee/m);
});
