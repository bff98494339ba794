// The `activity` view: what a server runs, opens and connects to, under the call that did it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import { USERS, createSite, textOf, waitUntil } from './harness.js';
import { CHECKOUT } from './harness/site.js';

const ENGINES = ['namespace', 'gvisor'];
const RUNNER = fs.readFileSync(path.join(CHECKOUT, 'tests/fixtures/runner.js'));

async function startRunner(site, engine) {
  const script = site.write('app/runner.mjs', RUNNER);
  const [docs, desk] = [site.mkdir('docs'), site.mkdir('desk')];
  site.write('docs/a.txt', 'a');
  const hide = [site.write('desk/key', 'secret')];
  const command = site.reachable(process.execPath);
  const runner = { command, args: [script], engine, read: [script, docs], write: [desk], hide };
  const gateway = await site.start({
    servers: { runner },
    scopes: { all: [{ server: 'runner', tools: ['*'] }] },
    clients: { agent: { scopes: ['all'], consent: 'granted' } },
  });
  const token = await site.token('agent');
  const agent = await gateway.raw(token);
  const run = async (code) => textOf(await agent.call('runner__run', { code }));

  // Stops the gateway, and gives the rows as text: for each call in turn, and then for none.
  async function finish() {
    await gateway.stop();
    const calls = await site.audit("SELECT id FROM calls WHERE tool = 'run' ORDER BY id");
    const rows = await site.audit('SELECT * FROM activity ORDER BY id');
    const describeRow = (row) => `${row.kind} ${row.path} ${row.count}`.replace(site.dir, '');
    return [...calls, { id: null }].map(({ id }) =>
      rows.filter((row) => row.call_id === id).map(describeRow),
    );
  }
  return { site, engine, run, finish, token, docs, desk, command };
}

const checks = {
  async 'each deed is under its call, and start-up under none'(runner) {
    const { site, run, finish, token, docs, desk, command } = runner;
    const outside = site.write('outside.txt', 'secret');
    const steps = [
      [`fs.readFileSync('${docs}/a.txt')`, ['read /docs/a.txt 1']],
      ['1 + 1', []],
      [`process.chdir('${desk}'); fs.writeFileSync('./new', '')`, ['write /desk/new 1']],
      [`fs.writeFileSync('${docs}/a.txt', '')`, ['write_refused /docs/a.txt 1']],
      [`fs.writeFileSync('${docs}/new', '')`, ['write_refused /docs/new 1']],
      ["fs.readFileSync('key')", ['read_refused /desk/key 1']],
      [`fs.readFileSync('${outside}')`, ['read_refused /outside.txt 1']],
      ["fs.readFileSync('missing')", []],
      ["for (let i = 0; i < 2000; i++) fs.readFileSync('new')", ['read /desk/new 2000']],
      ["childProcess.execFileSync('true', { stdio: 'ignore' })", ['exec /usr/bin/true 1']],
      [
        "new Promise((done) => net.connect(9, '127.0.0.1').on('error', done))",
        ['connect 127.0.0.1:9 1'],
      ],
    ];
    for (const [code] of steps) await run(code);
    site.write(`desk/tokens/${token}`, '');
    await run("fs.readFileSync('tokens/' + fs.readdirSync('tokens')[0])");

    const rows = await finish();
    const [masked, unowned] = rows.splice(steps.length);
    assert.deepEqual(rows, steps.map(([, expected]) => expected));
    assert.match(masked[1], /^read \/desk\/tokens\/.+ 1$/);
    assert.ok(!masked.join().includes(token));
    assert.ok(unowned.includes(`exec ${fs.realpathSync(command)} 1`), unowned.join('\n'));
    assert.ok(unowned.includes('read /app/runner.mjs 1'), unowned.join('\n'));
    assert.deepEqual(unowned.filter((row) => /^(\w+_refused|unseen)/.test(row)), []);
    assert.deepEqual(
      await site.audit(`SELECT DISTINCT a.client, a.server, s.engine FROM activity AS a
                        LEFT JOIN sandboxes AS s ON s.id = a.sandbox_id AND s.user = a.user`),
      [{ client: 'agent', server: 'runner', engine: runner.engine }],
    );
  },

  async 'a file opened through a symlink is on record'({ engine, run, finish, docs }) {
    const code = `fs.symlinkSync('${docs}/a.txt', 'link'); fs.readFileSync('link')`;
    assert.equal(await run(code), 'a');
    const named = engine === 'gvisor' ? '/run/postern/home/link' : '/docs/a.txt';
    assert.deepEqual((await finish())[0], [`read ${named} 1`]);
  },

  async 'a process that closes its memory is still on record'({ run, finish, docs }) {
    const [prctl, setDumpable] = [{ x64: 157, arm64: 167 }[process.arch], 4];
    const script = `syscall(${prctl}, ${setDumpable}, 0); open(F, "<${docs}/a.txt"); print <F>`;
    assert.equal(await run(`childProcess.execFileSync('perl', ['-e', '${script}'])`), 'a');
    assert.ok((await finish())[0].includes('read /docs/a.txt 1'));
  },

  async 'what an unreadable program does is counted, if it runs at all'({ engine, run, finish, docs }) {
    await run("fs.copyFileSync('/usr/bin/cat', 'cat'); fs.chmodSync('cat', 0o100)");
    const output = await run(`childProcess.execFileSync('./cat', ['${docs}/a.txt'])`);
    assert.equal(output, engine === 'gvisor' ? 'EACCES' : 'a');
    if (engine === 'gvisor') return;
    assert.match((await finish())[1].join('\n'), /^unseen /m);
  },

  async 'the longest path is on record or counted'({ engine, run, finish, docs }) {
    const code = `process.chdir('${docs}'); fs.readFileSync('./'.repeat(2045) + 'a.txt')`;
    assert.equal(await run(code), 'a');
    const row = engine === 'gvisor' ? 'read /docs/a.txt 1' : 'unseen a path cannot be followed 1';
    assert.deepEqual((await finish())[0], [row]);
  },

  async 'with two calls running, neither is blamed'({ run, finish, docs, desk }) {
    const first = run(`new Promise((done) => {
      globalThis.release = done;
      fs.mkdirSync('${desk}/waiting');
    })`);
    await waitUntil(() => fs.existsSync(`${desk}/waiting`), 'the first call');
    await Promise.all([first, run(`fs.readFileSync('${docs}/a.txt'); release()`)]);
    const [one, other, unowned] = await finish();
    assert.deepEqual([one, other], [[], []]);
    assert.ok(unowned.includes('read /docs/a.txt 1'));
  },

  async 'a flood is counted in full, and hides no later deed'({ run, finish, docs }) {
    const [count, folder] = [8000, `/absent${'/folder'.repeat(500)}`];
    await run(`for (let i = 0; i < ${count}; i++) try { fs.openSync('${folder}/' + i) } catch {}`);
    await run(`fs.writeFileSync('${docs}/a.txt', '')`);
    const [flood, later] = await finish();
    assert.ok(flood.length < count, 'every deed got a row');
    assert.ok(flood.some((row) => row.startsWith('excess ')));
    assert.equal(flood.reduce((sum, row) => sum + Number(row.split(' ').at(-1)), 0), count);
    assert.deepEqual(later, ['write_refused /docs/a.txt 1']);
  },
};

for (const engine of ENGINES) {
  for (const { user, skip } of USERS) {
    describe(`activity: ${engine} engine, ${user} user`, { skip }, () => {
      for (const [name, check] of Object.entries(checks)) {
        test(name, async (t) => check(await startRunner(createSite(t, { user }), engine)));
      }
    });
  }
}
