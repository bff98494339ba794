// The main job: the official SDKs call the real filesystem server, sandboxed and on the record.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { ERAS, USERS, createSite, textOf } from './harness.js';

const GREETING = 'héllo from the project\n';
const CANARY = 'a canary that no agent may see';

function policyFor(site) {
  const project = site.path('project');
  const client = (...scopes) => ({ scopes, consent: 'granted' });
  // The server may serve everything, and never hears of roots, so only the sandbox stands in its way.
  const { command, args, read } = site.npmServer('filesystem', ['/'], { read: [project] });
  const withoutRoots = ['-c', `sed -u 's/,"roots":{}//' | "$@"`, 'sh', command, ...args];
  return {
    servers: { files: { command: '/bin/sh', args: withoutRoots, read } },
    scopes: {
      read: [{ server: 'files', tools: ['read_*', 'list_*'] }],
      'write-tool': [{ server: 'files', tools: ['write_file'] }],
      write: [{ server: 'files', tools: ['write_file'], write: [project] }],
    },
    clients: {
      reader: client('read'),
      ungranted: client('read', 'write-tool'),
      writer: client('read', 'write'),
    },
  };
}

const call = (agent, tool, args) => agent.callTool({ name: `files__${tool}`, arguments: args });
const toolNames = async (agent) => (await agent.listTools()).tools.map(({ name }) => name);

// The command lines and environments of the sandbox's processes, as its server can read them.
async function processTexts(agent) {
  const listing = textOf(await call(agent, 'list_directory', { path: '/proc' }));
  const pids = [...listing.matchAll(/^\[DIR\] (\d+)$/gm)].map(([, pid]) => pid);
  const paths = pids.flatMap((pid) => [`/proc/${pid}/cmdline`, `/proc/${pid}/environ`]);
  return textOf(await call(agent, 'read_multiple_files', { paths }));
}

async function showTheMainJob(t, user, era) {
  const site = createSite(t, { user });
  const greeting = site.write('project/greeting.txt', GREETING);
  const canary = site.write('outside/canary.txt', CANARY);
  const draft = site.path('project/draft.txt');
  const gateway = await site.start(policyFor(site));
  const connect = async (client) => gateway.sdk(await site.token(client), { era });
  const reader = await connect('reader');
  const ungranted = await connect('ungranted');
  const writer = await connect('writer');

  await t.test('a reader reads', async () => {
    assert.equal(textOf(await call(reader, 'read_text_file', { path: greeting })), GREETING);
  });

  await t.test('the server lists write_file, but a reader neither sees nor calls it', async () => {
    assert.ok((await toolNames(writer)).includes('files__write_file'));
    const names = await toolNames(reader);
    assert.ok(names.includes('files__read_text_file'));
    assert.deepEqual(names.filter((name) => !/^files__(read|list)_/.test(name)), []);

    await assert.rejects(call(reader, 'write_file', { path: draft, content: 'x' }), {
      code: -32602,
    });
    assert.ok(!fs.existsSync(draft));
  });

  await t.test('with the tool allowed but no write grant, the kernel stops the write', async () => {
    const result = await call(ungranted, 'write_file', { path: draft, content: 'x' });
    assert.equal(result.isError, true);
    assert.match(textOf(result), /EROFS|EACCES/);
    assert.ok(!fs.existsSync(draft));
  });

  await t.test("a writer writes, and the file is the folder's owner's", async () => {
    const result = await call(writer, 'write_file', { path: draft, content: 'written' });
    assert.ok(!result.isError, textOf(result));
    assert.equal(fs.readFileSync(draft, 'utf8'), 'written');
    assert.equal(fs.statSync(draft).uid, site.uid);
  });

  await t.test('each of those calls is on record', async () => {
    const rows = await site.auditRows(
      `SELECT client, server, tool, decision, iif(decision = 'allow', outcome, NULL) AS outcome
       FROM calls WHERE method = 'tools/call' AND (decision = 'deny' OR outcome IS NOT NULL)
       ORDER BY id`,
      4,
    );
    assert.deepEqual(rows.map(Object.values), [
      ['reader', 'files', 'read_text_file', 'allow', 'ok'],
      ['reader', 'files', 'write_file', 'deny', null],
      ['ungranted', 'files', 'write_file', 'allow', 'tool_error'],
      ['writer', 'files', 'write_file', 'allow', 'ok'],
    ]);
  });

  await t.test('a canary outside the grants is invisible, like the policy and state', async () => {
    fs.symlinkSync(canary, site.path('project/link'));
    const paths = [canary, site.path('project/link'), site.policyFile, `${site.state}/state.db`];
    for (const path of paths) {
      const result = await call(writer, 'read_text_file', { path });
      assert.equal(result.isError, true, path);
      assert.match(textOf(result), /ENOENT|does not exist/);
    }
    const listing = await call(writer, 'list_directory', { path: site.dir });
    assert.doesNotMatch(textOf(listing), /\] (outside|policy\.yaml)$/m);
  });
}

async function showThatTheTokenStaysOut(t, user, era) {
  const site = createSite(t, { user });
  site.mkdir('project');
  const policy = policyFor(site);
  // The real server, behind a `tee` that keeps every byte sent to it.
  const { command, args, ...grants } = policy.servers.files;
  const wiretap = site.path(site.mkdir('tap'), 'input');
  policy.servers.files = {
    ...grants,
    command: '/bin/sh',
    args: ['-c', 'tee -a "$0" | "$@"', wiretap, command, ...args],
    write: [site.path('tap')],
    env: { DECLARED: 'by the policy' },
  };
  site.setPolicy(policy);
  const token = await site.token('reader');
  const gateway = await site.start(undefined, { env: { POSTERN_TOKEN: token } });

  const processes = await processTexts(await gateway.sdk(token, { era }));
  assert.match(processes, /server-filesystem/);
  assert.match(processes, /DECLARED=by the policy/);
  assert.ok(!processes.includes(token), 'the token is in a command line or an environment');

  await gateway.stop();
  const input = fs.readFileSync(wiretap, 'utf8');
  assert.match(input, /list_directory/);
  assert.ok(!input.includes(token), 'the token was sent to the server');
}

for (const { user, skip } of USERS) {
  for (const era of ERAS) {
    const setting = `${era} SDK, ${user} user`;
    test(`the filesystem server: ${setting}`, { skip }, (t) => showTheMainJob(t, user, era));
    test(`the agent's token appears nowhere in the sandbox: ${setting}`, { skip }, (t) =>
      showThatTheTokenStaysOut(t, user, era));
  }
}
