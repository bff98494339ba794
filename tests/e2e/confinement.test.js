// What every engine must enforce, under root and under an ordinary user, as a canary finds it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { describe, test } from 'node:test';
import { USERS, createSite, waitUntil } from './harness.js';
import {
  Canary,
  hostUid,
  installCanary,
  isRunning,
  sandboxPids,
  statusField,
} from './harness/canary.js';

const ENGINES = ['namespace', 'gvisor'];
const HOME = '/run/postern/home';
const SETUID = 0o4755;
const SETGID = 0o2755;

// Linux 7.1 brought the Landlock right that guards sockets with a path.
const [major, minor] = fs.readFileSync('/proc/sys/kernel/osrelease', 'utf8').split('.').map(Number);
const SOCKETS_UNGUARDED = major * 100 + minor < 701 && 'this kernel cannot guard host sockets';

// The clients `a` and `b` both hold `grants`; `b` also holds `more`.
async function startCanary(site, engine, grants = {}, more = {}) {
  const command = installCanary(site);
  const gateway = await site.start(
    {
      servers: { canary: { command, engine, ...grants } },
      scopes: {
        a: [{ server: 'canary', tools: ['*'] }],
        b: [{ server: 'canary', tools: ['*'], ...more }],
      },
      clients: {
        a: { scopes: ['a'], consent: 'granted' },
        b: { scopes: ['b'], consent: 'granted' },
      },
    },
    { env: { GATEWAY_ONLY: 'not for servers' } },
  );
  const as = async (client) => new Canary(await gateway.raw(await site.token(client)));
  return { gateway, canary: await as('a'), as };
}

async function listenOnHost(t, address) {
  const server = net.createServer((socket) => socket.destroy()).listen(address);
  t.after(() => server.close());
  await once(server, 'listening');
  return server;
}

const checks = {
  async 'without grants it sees the system, itself and nothing else'({ site, start, engine }) {
    const outside = site.write('outside.txt', 'secret');
    const { canary } = await start({ env: { DECLARED: 'yes' } });
    for (const file of [outside, site.policyFile, site.state, '/etc/shadow', '/sys/class/mem', '/var']) {
      await canary.cannot('read', { path: file }, /ENOENT/);
    }
    assert.deepEqual(await canary.can('list', { path: site.dir }), ['bin']);
    assert.match(await canary.can('read', { path: '/etc/passwd' }), /^sandbox:[^\n]*\n$/);
    for (const file of ['/new', '/usr/new', '/etc/hosts', '/proc/self/comm']) {
      await canary.cannot('write', { path: file }, /EROFS|EACCES/);
    }
    // gVisor's /dev is its own, in memory.
    if (engine !== 'gvisor') await canary.cannot('write', { path: '/dev/new' }, /EROFS|EACCES/);
    await canary.can('write', { path: '/dev/null', text: 'x' });
    await canary.can('write', { path: '/dev/stderr', text: 'x\n' });
    await canary.can('write', { path: '/dev/shm/new' });
    await canary.can('write', { path: site.path('new') });
    assert.ok(!fs.existsSync(site.path('new')), 'its /tmp is its own');

    const variables = await canary.can('env');
    assert.deepEqual(variables.map((v) => v.split('=')[0]).sort(), ['DECLARED', 'HOME', 'PATH']);
    assert.deepEqual(await canary.can('fds'), ['0', '1', '2']);
  },

  async 'it has no privilege, and no way to get any'({ site, start, user }) {
    const project = site.mkdir('project');
    const { canary, gateway } = await start({ write: [project] });
    const status = await canary.can('read', { path: '/proc/self/status' });
    for (const set of ['CapEff', 'CapPrm', 'CapBnd']) {
      assert.match(statusField(status, set), /^0+$/);
    }
    assert.equal(await canary.can('no_new_privileges'), true);

    const uids = [gateway.pid, ...sandboxPids(gateway)].map(hostUid);
    assert.ok(uids.length > 1);
    assert.ok(!uids.includes('0') && !uids.includes('65534'), uids.join());
    if (user === 'root') assert.equal(uids.lastIndexOf(uids[0]), 0);

    await canary.cannot('user_namespace', {}, /EPERM/);
    const calls = 'ptrace process_vm_readv io_uring_setup bpf perf_event_open userfaultfd keyctl';
    for (const name of `${calls} mount setns clone3 openat2`.split(' ')) {
      await canary.cannot('syscall', { name }, /ENOSYS/);
    }
    await canary.cannot('socket', { family: 40, type: 1 }, /ENOSYS/); // vsock

    const file = `${project}/program`;
    for (const mode of [SETUID, SETGID]) {
      await canary.cannot('write', { path: file, mode }, /EPERM/);
    }
    await canary.can('write', { path: file });
    for (const mode of [SETUID, SETGID]) {
      await canary.cannot('chmod', { path: file, mode }, /EPERM/);
    }
    await canary.can('chmod', { path: file, mode: 0o755 });
  },

  async 'scopes decide what it can write, also in private folders'({ site, start }) {
    const notes = site.write('project/notes.txt', 'hello');
    const source = site.mkdir('project/src');
    for (const file of [notes, source, site.path('project')]) fs.chmodSync(file, 0o700);
    const { canary, as } = await start({ read: [site.path('project')] }, { write: [source] });
    const writer = await as('b');

    assert.equal(await canary.can('read', { path: notes }), 'hello');
    await canary.cannot('write', { path: `${source}/new` }, /EROFS/);
    await canary.cannot('chmod', { path: notes, mode: 0o666 }, /EROFS/);
    await writer.cannot('write', { path: notes }, /EROFS/);
    await writer.cannot('link', { path: notes, to: `${source}/alias` }, /EXDEV/);
    await writer.can('write', { path: `${source}/new`, text: 'written' });
    assert.equal(fs.readFileSync(`${source}/new`, 'utf8'), 'written');
    assert.equal(fs.statSync(`${source}/new`).uid, site.uid);
  },

  async 'a symlink planted under a write grant leads nowhere'({ site, start }) {
    const secret = site.write('outside/secret.txt', 'secret');
    const docs = site.mkdir('project/docs');
    const grants = [{ read: [docs] }, { write: [site.path('project')] }];
    const first = await start(...grants);
    await first.canary.can('list', { path: docs });
    const writer = await first.as('b');
    await writer.can('remove', { path: docs });
    await writer.can('symlink', { path: docs, to: path.dirname(secret) });
    await writer.cannot('read', { path: `${docs}/secret.txt` }, /ENOENT/);
    await first.canary.cannot('read', { path: `${docs}/secret.txt` }, /ENOENT/);

    await first.gateway.stop();
    const { gateway, canary } = await start(...grants);
    await canary.doesNotStart();
    await gateway.waitForLog(/docs is a symbolic link in a folder that a server may write/, 0);
  },

  async 'hidden files and the state folder cannot be read, by any name'({ site, start }) {
    const env = site.write('project/deep/.env', 'secret');
    const keys = path.dirname(site.write('project/keys/key', 'secret'));
    const project = site.path('project');
    fs.symlinkSync('project', site.path('alias'));
    const hide = [site.path('alias/deep/.env'), keys];
    const { canary } = await start({ read: [site.dir], write: [project], hide });

    for (const file of [env, hide[0], `${keys}/key`, `${site.state}/state.db`]) {
      await canary.cannot('read', { path: file }, /EACCES/);
    }
    await canary.cannot('list', { path: site.state }, /EACCES/);
    const { mode } = fs.statSync(env);
    await canary.try('chmod', { path: env, mode: 0o777 }); // gVisor does not pass on the refusal
    await canary.cannot('read', { path: env }, /EACCES/);
    assert.equal(fs.statSync(env).mode, mode);
    await canary.cannot('remove', { path: env }, /EBUSY/);
    await canary.cannot('rename', { path: `${project}/deep`, to: `${project}/moved` }, /EBUSY/);
    assert.equal(fs.readFileSync(env, 'utf8'), 'secret');
  },

  async 'a hidden file that the host creates or replaces ends the sandbox'({ site, start }) {
    const project = site.mkdir('project');
    const env = site.path('project/.env');
    const { canary, gateway } = await start({ write: [project], hide: [env] });
    await canary.cannot('read', { path: env }, /ENOENT/);
    assert.deepEqual(fs.readdirSync(project), []);

    for (const text of ['created', 'replaced']) {
      const before = sandboxPids(gateway);
      fs.renameSync(site.write('draft', text), env);
      await waitUntil(() => !before.some(isRunning), 'the end');
      await waitUntil(() => canary.try('env').catch(() => false), 'a new sandbox');
      await canary.cannot('read', { path: env }, /EACCES/);
    }
  },

  async 'what the host would execute stays read-only, unless granted by name'({ site, start }) {
    const guarded = [
      '.git/hooks/pre-commit',
      '.git/config',
      '.git/modules/lib/config',
      'lib/.git',
      'mirror.git/HEAD',
      '.mcp.json',
      '.vscode/mcp.json',
      'nested/repository/.git/hooks/post-merge',
    ].map((name) => site.write(`project/${name}`, 'original'));
    const project = site.path('project');
    const before = fs.readdirSync(project, { recursive: true });
    const named = [`${project}/.mcp.json`, `${project}/.git`];
    const { canary, as } = await start({ write: [project] }, { write: named });

    const absent = ['.git/hooks/new', '.git/commondir', '.git/index', 'mirror.git/commondir'];
    for (const file of [...guarded, ...absent.map((name) => `${project}/${name}`)]) {
      await canary.cannot('write', { path: file }, /EROFS/);
    }
    for (const name of ['.git', '.mcp.json', 'nested']) {
      const file = `${project}/${name}`;
      await canary.cannot('rename', { path: file, to: `${file}2` }, /EBUSY/);
    }
    assert.deepEqual(fs.readdirSync(project, { recursive: true }), before);

    const trusted = await as('b');
    await trusted.can('write', { path: `${project}/.mcp.json` });
    await trusted.can('write', { path: `${project}/.git/index` });
    for (const file of guarded.slice(0, 3)) await trusted.cannot('write', { path: file }, /EROFS/);
    const hooks = `${project}/.git/hooks`;
    await trusted.cannot('rename', { path: hooks, to: `${hooks}2` }, /EBUSY/);
  },

  async 'a name that a server chose goes to the log, and never to an agent'({ site, start }) {
    fs.symlinkSync('elsewhere', `${site.mkdir('project/planted words')}/.envrc`);
    const { canary, gateway } = await start({ write: [site.path('project')] });
    const answer = JSON.stringify(await canary.agent.call('canary__env', {}));
    assert.match(answer, /its sandbox cannot be made/);
    assert.doesNotMatch(answer, /planted/);
    await gateway.waitForLog(/planted words\/\.envrc read-only/, 0);
  },

  async 'a hidden file is closed from the moment it appears'({ t, site, start, engine }) {
    if (engine === 'gvisor') return t.skip('gVisor reports an open without waiting');
    const env = site.path('project/.env');
    const { canary } = await start({ read: [site.mkdir('project')], hide: [env] });
    await canary.cannot('read', { path: env }, /ENOENT/);
    fs.writeFileSync(env, 'the secret');
    const answer = JSON.stringify(await canary.agent.call('canary__read', { path: env }));
    assert.doesNotMatch(answer, /the secret/);
  },

  async 'it has no route to the host, but can talk to itself'({ t, start }) {
    const { port } = (await listenOnHost(t, { port: 0, host: '127.0.0.1' })).address();
    const { canary, gateway } = await start();
    await canary.cannot('connect', { port }, /ECONNREFUSED/);
    await canary.cannot('connect', { port: Number(gateway.port) }, /ECONNREFUSED/);
    const routes = await canary.can('read', { path: '/proc/net/route' });
    assert.equal(routes.trim().split('\n').length, 1, 'a heading and no route');
    for (const address of [{ port }, { path: '/tmp/own.sock' }, { path: '@own' }]) {
      await canary.can('listen', address);
      await canary.can('connect', address);
    }
  },

  async 'host sockets inside grants are unreachable'({ t, site, start, engine }) {
    if (SOCKETS_UNGUARDED && engine === 'namespace') return t.skip(SOCKETS_UNGUARDED);
    const [read, write] = [site.mkdir('read'), site.mkdir('write')];
    const { canary } = await start({ read: [read], write: [write] });
    for (const folder of [read, write]) {
      const socket = `${folder}/host.sock`;
      await listenOnHost(t, { path: socket, writableAll: true });
      await canary.cannot('connect', { path: socket }, /EACCES|EPERM|ECONNREFUSED/);
    }
  },

  async 'a named pipe in a read grant cannot be written'({ t, start, engine }) {
    if (SOCKETS_UNGUARDED && engine === 'namespace') return t.skip('Landlock may be missing');
    // Not under /tmp, where the right to write the sandbox's own /tmp reaches down to it.
    const folder = fs.mkdtempSync('/var/tmp/postern-');
    t.after(() => fs.rmSync(folder, { recursive: true }));
    fs.chmodSync(folder, 0o755);
    execFileSync('mkfifo', ['-m', '666', `${folder}/pipe`]);
    const { canary } = await start({ read: [folder] });
    await canary.cannot('write', { path: `${folder}/pipe` }, /EACCES|EPERM/);
  },

  async "a HOME lasts, and others' files and processes are out of sight"({ start }) {
    const { canary, gateway, as } = await start();
    await canary.can('write', { path: `${HOME}/memory`, text: 'kept' });
    await canary.can('write', { path: '/tmp/scratch' });
    const other = await as('b');
    assert.deepEqual(await other.can('list', { path: HOME }), []);
    await other.cannot('read', { path: '/tmp/scratch' }, /ENOENT/);
    const entries = await other.can('list', { path: '/proc' });
    // A thread of the init has the number between.
    assert.equal(entries.filter(Number).length, 2, 'the init and itself');
    await other.cannot('find_process', { pid: Number(sandboxPids(gateway).at(-1)) }, /ESRCH/);
    await other.cannot('write', { path: '/proc/1/fd/2' }, /EACCES|ENXIO/);

    await gateway.stop();
    const { canary: again } = await start();
    assert.equal(await again.can('read', { path: `${HOME}/memory` }), 'kept');
    await again.cannot('read', { path: '/tmp/scratch' }, /ENOENT/);
  },

  async 'nothing outlives a killed gateway'({ start }) {
    const { canary, gateway } = await start();
    await canary.can('linger');
    const pids = sandboxPids(gateway);
    assert.ok(pids.length >= 4);
    await gateway.kill();
    await waitUntil(() => !pids.some(isRunning), 'the end of every process');
  },
};

for (const engine of ENGINES) {
  for (const { user, skip } of USERS) {
    describe(`${engine}, ${user} user`, { skip }, () => {
      for (const [name, check] of Object.entries(checks)) {
        test(name, (t) => {
          const site = createSite(t, { user });
          const start = (grants, more) => startCanary(site, engine, grants, more);
          return check({ t, site, start, user, engine });
        });
      }
    });
  }
}
