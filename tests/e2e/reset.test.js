import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { describe, test } from 'node:test';
import { USERS, allowAll, createSite, textOf } from './harness.js';
import { Program } from './harness/program.js';

const NOTE = '/run/postern/home/note';
const ask = async (agent, tool, args) => JSON.parse(textOf(await agent.call(tool, args)));

// Two users have each left a note with the servers `pup` and `pup2`.
async function prepare(t, user) {
  const site = createSite(t, { user });
  const gateway = await site.start(allowAll({ pup: site.puppet(), pup2: site.puppet() }));
  const agents = [];
  for (const name of ['ann', '.b/ob']) {
    const agent = await gateway.raw(await site.token('agent', '--user', name));
    await agent.call('pup__write_file', { path: NOTE, text: 'old' });
    await agent.call('pup2__write_file', { path: NOTE, text: 'kept' });
    agents.push(agent);
  }
  return { site, gateway, agents, folder: `${site.state}/homes/ann/agent` };
}

async function reset(site, server, status, message) {
  const result = await site.run(['reset', server]);
  assert.equal(result.status, status, result.stderr);
  assert.match(result.stderr, message);
}

const node = (site, script, ...args) =>
  site.asUser([site.reachable(process.execPath), '-e', script, ...args]);

const PLANT = `
  const [home, precious] = process.argv.slice(1);
  process.chdir(home);
  fs.symlinkSync(precious, 'link');
  fs.linkSync(precious + '/file', 'hard');
  fs.writeFileSync(Buffer.from([0xff, 0x0a]), '');
  for (let depth = 0; depth < 5000; depth++) {
    fs.mkdirSync('d');
    process.chdir('d');
    fs.chmodSync('..', 0);
  }
  fs.symlinkSync(precious, 'link');`;

// Swaps folders for symlinks and back, in a HOME that it holds open, until that is gone.
const SWAP = `
  const [home, precious] = process.argv.slice(1);
  process.chdir(home);
  for (let i = 0; i < 200; i++) fs.mkdirSync(i + '/inner', { recursive: true });
  console.error('swapping');
  for (let i = 0; i < 200000 && fs.statSync('.').nlink > 0; i++) {
    const name = String(i % 200);
    try {
      fs.renameSync(name, name + '.real');
      fs.symlinkSync(precious, name);
      fs.unlinkSync(name);
      fs.renameSync(name + '.real', name);
    } catch {}
  }`;

for (const { user, skip } of USERS) {
  describe(`reset, as ${user}`, { skip }, () => {
    test("it ends one server's instances and wipes their HOMEs", async (t) => {
      const { site, agents, folder } = await prepare(t, user);
      const before = await ask(agents[0], 'pup__whoami');
      const other = await ask(agents[0], 'pup2__whoami');
      await reset(site, 'pup', 0, /Ended \d+ instances of pup, and wiped 2 HOMEs/);
      assert.deepEqual(fs.readdirSync(folder), ['pup2']);

      assert.notEqual((await ask(agents[0], 'pup__whoami')).instance, before.instance);
      assert.equal((await ask(agents[0], 'pup2__whoami')).instance, other.instance);
      for (const agent of agents) {
        assert.deepEqual(await ask(agent, 'pup__list_folder', { path: '.' }), { names: [] });
        assert.deepEqual(await ask(agent, 'pup2__read_file', { path: NOTE }), { text: 'kept' });
      }
      const [row] = await site.auditRows("SELECT * FROM admin WHERE action = 'server.reset'");
      assert.equal(row.subject, 'pup');
      assert.equal(JSON.parse(row.detail).homes, 2);
      await site.auditRows("SELECT * FROM sandboxes WHERE end_reason = 'an admin reset it'", 2);
    });

    test('with the gateway down, it deletes a hostile tree and nothing else', async (t) => {
      const { site, gateway, folder } = await prepare(t, user);
      await gateway.stop();
      const file = site.write('precious/file', 'safe');
      const modes = () => [file, site.path('precious')].map((path) => fs.statSync(path).mode);
      const before = modes();
      const [command, ...args] = node(site, PLANT, `${folder}/pup`, site.path('precious'));
      execFileSync(command, args);
      fs.symlinkSync(site.path('precious'), `${folder}/.pup~left-by-an-interrupted-reset`);

      await reset(site, 'pup', 0, /Ended 0 instances of pup, and wiped 2 HOMEs/);
      assert.deepEqual(fs.readdirSync(folder), ['pup2']);
      assert.equal(fs.readFileSync(file, 'utf8'), 'safe');
      assert.deepEqual(modes(), before);
      await site.auditRows("SELECT * FROM admin WHERE action = 'server.reset'");
    });

    test('a symlink that is swapped in meanwhile is not followed', async (t) => {
      const { site, folder } = await prepare(t, user);
      const file = site.write('precious/inner/file', 'safe');
      const swapper = new Program(node(site, SWAP, `${folder}/pup`, site.path('precious')));
      site.onClose(() => swapper.stop());
      await swapper.waitForLog(/swapping/);
      await reset(site, 'pup', 0, /wiped 2 HOMEs/);
      assert.deepEqual(fs.readdirSync(folder), ['pup2']);
      assert.equal(fs.readFileSync(file, 'utf8'), 'safe');
    });
  });
}

test('a server that has left the policy can be reset, but no unknown one', async (t) => {
  const { site, gateway, folder } = await prepare(t);
  for (const name of ['nope', '..', '.', '', '../agent/pup', 'PUP']) {
    await reset(site, name, 1, /the policy has no server/);
  }
  assert.deepEqual(fs.readdirSync(folder), ['pup', 'pup2']);

  await gateway.stop();
  site.setPolicy(allowAll({ pup2: site.puppet() }));
  await reset(site, 'pup', 0, /wiped 2 HOMEs/);
  await reset(site, 'pup', 1, /the policy has no server "pup"; it has pup2/);
  site.setPolicy('servers: [');
  await reset(site, 'pup2', 0, /wiped 2 HOMEs/);
  await reset(site, 'pup2', 1, /has no HOMEs, and the policy does not load/);
});

test("root says nothing to another user's socket", { skip: process.getuid() !== 0 && 'it needs root' }, async (t) => {
  const site = createSite(t, { user: 'root' });
  await site.start(allowAll({ pup: site.puppet() }));
  let heard = '';
  const service = net.createServer((socket) => socket.on('data', (bytes) => socket.end((heard += bytes))));
  t.after(() => service.close());
  await once(service.listen(site.path('service.sock')), 'listening');
  fs.rmSync(`${site.state}/admin.sock`);
  fs.symlinkSync(site.path('service.sock'), `${site.state}/admin.sock`);
  await reset(site, 'pup', 1, /leads to a process of another user/);
  assert.equal(heard, '');
});
