// scripts/quickstart, from the build on, in a copy of the checkout whose path has spaces.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { after, test } from 'node:test';
import { USERS, createSite, textOf, waitUntil } from './harness.js';
import { connectSdk } from './harness/clients.js';
import { Program } from './harness/program.js';
import { CHECKOUT } from './harness/site.js';

const BUILD_PATIENCE_MS = 480_000;
const CONNECTION = /--transport http postern (\S+) --header "Authorization: Bearer (\S+)"/;

const site = createSite({ after }, { user: 'ordinary' });
const copy = site.path('my checkout');
const script = path.join(copy, 'scripts/quickstart');
const env = { PATH: process.env.PATH, HOME: site.home, TMPDIR: site.mkdir('tmp') };

const filesIn = (folder) => fs.readdirSync(folder, { recursive: true }).sort();
const sourcesOfCopy = () => filesIn(copy).filter((name) => !/^build(\/|$)/.test(name));

function copyFromCheckout(name) {
  const source = path.join(CHECKOUT, name);
  const stat = fs.statSync(source);
  if (stat.isFile()) {
    fs.chmodSync(site.write(path.join(copy, name), fs.readFileSync(source)), stat.mode);
  } else {
    for (const entry of fs.readdirSync(source)) copyFromCheckout(path.join(name, entry));
  }
}

['CMakeLists.txt', 'cmake', 'examples', 'scripts', 'src'].forEach(copyFromCheckout);
const sources = sourcesOfCopy();

function assertNothingIsLeft() {
  assert.deepEqual(sourcesOfCopy(), sources);
  assert.deepEqual(filesIn(env.HOME), []);
  assert.deepEqual(filesIn(env.TMPDIR), []);
}

async function assertTheTour(argv) {
  const program = new Program(argv, { cwd: '/', env });
  const { status, stdout, stderr } = await program.finish(BUILD_PATIENCE_MS);
  assert.equal(status, 0, stdout + stderr);

  const [, allowed, refused, hidden, trail] = stdout.split(/^# /m);
  assert.match(allowed, /Hello from inside the sandbox/);
  assert.match(refused, /unknown tool/i);
  assert.match(hidden, /private\.txt: (No such file|Permission denied)/);
  assert.doesNotMatch(stdout, /no agent should be reading/);
  const decisions = trail.split('\n').filter((row) => /(read|write)_file/.test(row));
  assert.deepEqual(decisions.map((row) => row.match(/allow|deny/)[0]), ['allow', 'deny', 'allow']);
  assert.match(stdout, CONNECTION);
  assertNothingIsLeft();
  return stdout.match(CONNECTION)[1];
}

test('an ordinary user builds Postern and sees the tour', () =>
  assertTheTour(site.asUser([script])));

test('another port is used if the usual one is taken', async (t) => {
  const squatter = net.createServer().listen(8640, '127.0.0.1');
  t.after(() => squatter.close());
  await once(squatter, 'listening').catch((error) => assert.equal(error.code, 'EADDRINUSE'));
  assert.notEqual(new URL(await assertTheTour(site.asUser([script]))).port, '8640');
});

test('at a terminal it serves an agent until Ctrl-C', async (t) => {
  const argv = site.asUser(['script', '-qefc', 'exec scripts/quickstart', '/dev/null']);
  const terminal = new Program(argv, { cwd: copy, env });
  t.after(() => terminal.stop());
  await waitUntil(() => /until Ctrl-C/.test(terminal.stdout), () => `a tour:\n${terminal.stdout}`);

  const [, url, token] = terminal.stdout.match(CONNECTION);
  const agent = await connectSdk(new URL(url), token, {});
  const notes = { path: path.join(copy, 'examples/notes') };
  const listing = await agent.callTool({ name: 'files__list_folder', arguments: notes });
  await agent.close();
  assert.ok(JSON.parse(textOf(listing)).includes('welcome.txt'));

  terminal.stdin.write('\x03');
  assert.equal((await terminal.finish()).status, 0);
  assertNothingIsLeft();
});

// Last, since it leaves files of root's in the build folder.
test('root sees the tour too', { skip: USERS.find(({ user }) => user === 'root').skip }, () =>
  assertTheTour([script]));
