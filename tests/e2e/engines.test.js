// Real servers under each engine, the choice of engine, `engine: host`, and pins.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { NO_PYTHON, USERS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { Canary, hostUid, installCanary, isRunning, sandboxPids } from './harness/canary.js';

const PROGRAMS = { namespace: 'bwrap', gvisor: 'runsc' };

async function serve(site, policy, options) {
  const gateway = await site.start(policy, options);
  return { gateway, agent: await gateway.raw(await site.token('agent')) };
}

async function refusal(agent) {
  const answer = await agent.call('canary__env', {});
  assert.ok(answer.error ?? answer.result.isError, 'the sandbox started');
  return answer.error?.message ?? textOf(answer);
}

const pathOf = (program) =>
  process.env.PATH.split(':')
    .map((folder) => `${folder}/${program}`)
    .find(fs.existsSync);
const digestOf = (file) => createHash('sha256').update(fs.readFileSync(file)).digest('hex');
const versionOf = (file) => execFileSync(file, ['--version'], { encoding: 'utf8' }).split('\n')[0];

for (const engine of Object.keys(PROGRAMS)) {
  describe(engine, () => {
    test('the filesystem and memory servers work', async (t) => {
      const site = createSite(t);
      const project = site.mkdir('project');
      const servers = {
        files: site.npmServer('filesystem', [project], { write: [project] }),
        memory: site.npmServer('memory', [], {
          env: { MEMORY_FILE_PATH: '/run/postern/home/memory.json' },
        }),
      };
      const { agent } = await serve(site, allowAll(servers, { engine }));
      const path = `${project}/notes.txt`;
      await agent.call('files__write_file', { path, content: 'from the server' });
      assert.equal(fs.readFileSync(path, 'utf8'), 'from the server');
      fs.writeFileSync(path, 'from the host');
      assert.equal(textOf(await agent.call('files__read_text_file', { path })), 'from the host');

      const entities = [{ name: 'gate', entityType: 'thing', observations: ['small'] }];
      await agent.call('memory__create_entities', { entities });
      const graph = JSON.parse(textOf(await agent.call('memory__read_graph', {})));
      assert.equal(graph.entities[0].name, 'gate');

      const rows = await site.auditRows('SELECT engine, engine_version, unconfined FROM sandboxes');
      const version = versionOf(pathOf(PROGRAMS[engine]));
      assert.deepEqual(rows[0], { engine, engine_version: version, unconfined: 0 });
    });

    test('a Python SDK server works', { skip: NO_PYTHON }, async (t) => {
      const site = createSite(t);
      const { agent } = await serve(site, allowAll({ python: site.pythonServer({ engine }) }));
      assert.equal(textOf(await agent.call('python__echo', { text: 'hello' })), 'hello');
    });

    test('a pin that is not met refuses the start, and says what was found', async (t) => {
      const site = createSite(t);
      const program = pathOf(PROGRAMS[engine]);
      const [old, future] = engine === 'gvisor' ? ['20221219', '29990101'] : ['0.9', '0.100'];
      const servers = { canary: { command: installCanary(site), engine } };
      const pinned = (pin) => allowAll(servers, { engines: { [engine]: pin } });
      for (const [pin, found] of [
        [{ min_version: future }, versionOf(program)],
        [{ digest: 'a'.repeat(64) }, digestOf(program)],
      ]) {
        const { gateway, agent } = await serve(site, pinned(pin));
        const why = await refusal(agent);
        assert.ok(why.includes(found), why);
        await gateway.stop();
      }
      const { agent } = await serve(site, pinned({ min_version: old, digest: digestOf(program) }));
      await new Canary(agent).can('env');
    });
  });
}

for (const engine of [...Object.keys(PROGRAMS), 'host']) {
  test(`${engine} says how a server ended, and what it wrote`, async (t) => {
    const site = createSite(t);
    const canary = { command: '/bin/sh', args: ['-c', 'echo last words >&2; exit 3'], engine };
    const { agent } = await serve(site, allowAll({ canary }));
    assert.match(await refusal(agent), /exited with status 3/);
    assert.match(await site.ok(['logs', 'canary']), /last words/);
  });

  test(`${engine} sends SIGTERM to a server that stays after its input ends`, async (t) => {
    const site = createSite(t);
    const command = installCanary(site, 0o755);
    fs.chmodSync(site.dir, 0o755);
    const folder = site.mkdir('marks');
    fs.chmodSync(folder, 0o777);
    const args = ['-c', `trap ': > ${folder}/told; exit' TERM; ${command}; sleep 60 & wait`];
    const grants = engine === 'host' ? {} : { read: [command], write: [folder] };
    const canary = { command: '/bin/sh', args, engine, instance: 'call', ...grants };
    const { agent } = await serve(site, allowAll({ canary }));
    await new Canary(agent).can('env');
    await waitUntil(() => fs.existsSync(`${folder}/told`), 'the signal');
  });
}

test("min_engine raises one client's engine, and refuses a host server", async (t) => {
  const site = createSite(t);
  const command = installCanary(site);
  const policy = allowAll({ canary: { command }, bare: { command, engine: 'host' } });
  policy.clients.strict = { ...policy.clients.agent, min_engine: 'gvisor' };
  const { gateway, agent } = await serve(site, policy);
  const strict = await gateway.raw(await site.token('strict'));
  const kernelOf = (client) => new Canary(client).can('read', { path: '/proc/version' });
  const hostKernel = fs.readFileSync('/proc/version', 'utf8');
  assert.equal(await kernelOf(agent), hostKernel);
  assert.notEqual(await kernelOf(strict), hostKernel);
  assert.match(JSON.stringify(await strict.call('bare__env', {})), /runs unconfined/);
});

test('a missing or broken runsc is an error, and nothing falls back', async (t) => {
  const site = createSite(t);
  const PATH = site.mkdir('path');
  fs.symlinkSync(pathOf('bwrap'), `${PATH}/bwrap`);
  const policy = allowAll({ canary: { command: installCanary(site), engine: 'gvisor' } });
  for (const expected of [/there is no runsc on PATH/, /runsc is broken/]) {
    const { gateway, agent } = await serve(site, policy, { env: { PATH } });
    assert.match(await refusal(agent), expected);
    assert.deepEqual(sandboxPids(gateway), []);
    await gateway.stop();
    fs.copyFileSync('/bin/false', `${PATH}/runsc`);
  }
});

test('a pinned program that changes later is checked again', async (t) => {
  const site = createSite(t);
  const PATH = site.mkdir('path');
  const program = `${PATH}/bwrap`;
  fs.copyFileSync(pathOf('bwrap'), program);
  const servers = { canary: { command: installCanary(site), instance: 'call' } };
  const engines = { namespace: { digest: digestOf(program) } };
  const { gateway, agent } = await serve(site, allowAll(servers, { engines }), { env: { PATH } });
  await new Canary(agent).can('env');
  await waitUntil(() => sandboxPids(gateway).length === 0, 'the end of the sandbox');
  fs.appendFileSync(program, '\0');
  assert.ok((await refusal(agent)).includes(digestOf(program)));
});

test('a minimum version of runsc that is no date is refused', async (t) => {
  const site = createSite(t);
  const servers = { canary: { command: installCanary(site), engine: 'gvisor' } };
  const engines = { gvisor: { min_version: '0.0.29990101' } };
  const { agent } = await serve(site, allowAll(servers, { engines }));
  assert.match(await refusal(agent), /must be a date/);
});

for (const { user, skip } of USERS) {
  describe(`host, ${user} user`, { skip }, () => {
    async function start(t) {
      const site = createSite(t, { user });
      fs.chmodSync(site.dir, 0o755);
      const command = installCanary(site, 0o755);
      const servers = { canary: { command, engine: 'host', env: { DECLARED: 'yes' } } };
      const env = { GATEWAY_ONLY: 'not for servers' };
      const { gateway, agent } = await serve(site, allowAll(servers), { env });
      return { site, gateway, canary: new Canary(agent) };
    }

    test('it sees the host, but is not root, and is marked as unconfined', async (t) => {
      const { site, gateway, canary } = await start(t);
      assert.equal(await canary.can('read', { path: site.write('outside', 'seen') }), 'seen');
      const names = (await canary.can('env')).map((variable) => variable.split('=')[0]);
      assert.deepEqual(names.sort(), ['DECLARED', 'HOME', 'PATH']);
      assert.deepEqual(await canary.can('fds'), ['0', '1', '2']);
      assert.equal(await canary.can('no_new_privileges'), true);
      const uids = new Set(sandboxPids(gateway).map(hostUid));
      assert.equal(uids.size, 1);
      assert.ok(!uids.has('0'));
      if (user === 'root') await canary.cannot('list', { path: site.state }, /EACCES/);

      assert.match(await site.ok(['status']), /unconfined/);
      assert.equal(JSON.parse(await site.ok(['status', '--json'])).instances[0].unconfined, true);
      await site.auditRows("SELECT id FROM sandboxes WHERE engine = 'host' AND unconfined");
      await site.auditRows("SELECT id FROM calls WHERE tool = 'read'");
    });

    for (const ending of ['stop', 'kill']) {
      test(`its whole process tree goes when the gateway is made to ${ending}`, async (t) => {
        const { gateway, canary } = await start(t);
        await canary.can('linger');
        const pids = sandboxPids(gateway);
        assert.ok(pids.length >= 3);
        await gateway[ending]();
        await waitUntil(() => !pids.some(isRunning), 'the end of every process');
      });
    }
  });
}
