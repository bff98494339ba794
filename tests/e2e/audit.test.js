import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { ERAS, USERS, allowAll, createSite, textOf, waitUntil } from './harness.js';

const HOSTILE = '\x1b]0;title\x07\x1b[2J\r\n\x9b\u202e\0%n\'); DROP TABLE events; --';
const CALLS = "SELECT * FROM calls WHERE method = 'tools/call'";
const ENDED_CALLS = `${CALLS} AND outcome IS NOT NULL`;

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const lines = (text) => text.split('\n').slice(0, -1);

async function startGateway(t, { user, era = 'stateless', ...more } = {}) {
  const site = createSite(t, { user });
  const gateway = await site.start(allowAll({ pup: site.puppet() }, more));
  const token = await site.token('agent');
  return { site, gateway, token, agent: await gateway.raw(token, { era }) };
}

function textsSeenByServer(log) {
  return [...fs.readFileSync(log, 'utf8').matchAll(/"text":"([^"]+)"/g)].map(([, text]) => text);
}

function assertHas(row, wanted) {
  assert.deepEqual(Object.fromEntries(Object.keys(wanted).map((key) => [key, row[key]])), wanted);
}

function assertSafeForTerminal(text) {
  assert.doesNotMatch(text.replaceAll('\n', ''), /[\p{Cc}\p{Cf}]/u);
}

// By docs/audit.md.
async function assertChainHolds(site) {
  const columns = (await site.audit('PRAGMA table_info(events)')).filter((c) => c.name !== 'hash');
  const values = columns.map(({ name }) => `typeof(${name}) || ':' || hex(${name}) AS ${name}`);
  let hash = Buffer.alloc(32);
  const query = `SELECT hex(hash) AS hash, ${values} FROM events ORDER BY events.id`;
  for (const event of await site.auditRows(query)) {
    const hasher = createHash('sha256').update(hash);
    for (const { cid, name } of columns) {
      const [type, hex] = event[name].split(':');
      if (type === 'null') continue;
      const bytes = Buffer.from(hex, 'hex');
      const number = Buffer.alloc(8);
      number.writeBigInt64LE(BigInt(type === 'integer' ? bytes.toString() : bytes.length));
      hasher.update(Buffer.from([cid, type.charCodeAt(0)]));
      hasher.update(type === 'integer' ? number : Buffer.concat([number.subarray(0, 4), bytes]));
    }
    hash = hasher.digest();
    assert.deepEqual(Buffer.from(event.hash, 'hex'), hash);
  }
}

for (const era of ERAS) {
  test(`the views tell who did what, and how it ended (${era})`, async (t) => {
    const deny = [{ server: 'pup', tools: ['say'], where: { text: { equals: 'no' } } }];
    const { site, gateway, agent } = await startGateway(t, { era, deny });
    await agent.call('pup__say', { text: 'hi' });
    const refusal = await agent.call('pup__say', { text: 'no' });
    await agent.call('pup__fail');
    await agent.call('pup__crash');
    await gateway.stop();

    const [said, refused, failed, crashed, ...rest] = await site.audit(CALLS);
    assert.deepEqual(rest, []);
    const [{ id: tokenId, user }] = JSON.parse(await site.ok(['token', 'list', '--json']));
    assertHas(said, { user, client: 'agent', token_id: tokenId, server: 'pup', tool: 'say' });
    assertHas(said, { arguments: '{"text":"hi"}', decision: 'allow', outcome: 'ok', result: null });
    assert.equal(new Date(said.time).toISOString(), said.time);
    assert.ok(said.rule && said.duration_ms > 0 && said.result_bytes > 0);
    assertHas(refused, { decision: 'deny', outcome: 'refused', sandbox_id: null });
    assert.ok(refused.reason && refused.rule);
    assert.match(textOf(refusal), new RegExp(`\\b${refused.id}\\b`));
    assert.deepEqual([failed.outcome, crashed.outcome], ['error', 'failed']);

    const [sandbox] = await site.audit(`SELECT * FROM sandboxes WHERE id = ${said.sandbox_id}`);
    assertHas(sandbox, { user, client: 'agent', server: 'pup', engine: 'namespace' });
    assert.ok(JSON.parse(sandbox.profile) && sandbox.end_time && sandbox.end_reason);
    const [created] = await site.audit("SELECT * FROM admin WHERE action LIKE 'token%'");
    assert.equal(created.actor, user);
    await assertChainHolds(site);
  });
}

test('long arguments and results are cut, with a digest of the whole', async (t) => {
  const { site, agent } = await startGateway(t, { audit: { results: '1K' } });
  const result = JSON.stringify({ content: [{ type: 'text', text: 'é'.repeat(500_000) }] });
  const args = { text: `{"jsonrpc":"2.0","id":$ID,"result":${result}}` };
  await agent.call('pup__raw', args);

  const [row] = await site.auditRows(ENDED_CALLS);
  const whole = JSON.stringify(args);
  assertHas(row, { argument_bytes: Buffer.byteLength(whole), argument_digest: sha256(whole) });
  assert.ok(whole.startsWith(row.arguments));
  assert.ok(row.arguments.length > 100 && row.arguments.length < 100_000);
  assertHas(row, { result_bytes: Buffer.byteLength(result), result_digest: sha256(result) });
  assert.ok(result.startsWith(row.result));
  assert.ok([1023, 1024].includes(Buffer.byteLength(row.result)));
});

test('failed authentication is recorded, and no state file holds a token', async (t) => {
  const { site, gateway, token, agent } = await startGateway(t);
  const wrong = token.slice(0, -1) + (token.endsWith('0') ? '1' : '0');
  const stranger = await gateway.raw(wrong, { era: 'stateless' });
  assert.equal((await stranger.request('tools/list')).status, 401);
  await agent.call('pup__say', { text: 'hi' });
  await gateway.kill();

  const assertNoToken = () => {
    const files = fs.readdirSync(site.state, { recursive: true, withFileTypes: true });
    for (const file of files.filter((entry) => entry.isFile())) {
      const bytes = fs.readFileSync(path.join(file.parentPath, file.name));
      assert.ok(!bytes.includes(token.slice(-24, -1)), `${file.name} holds a token`);
    }
  };
  assertNoToken();
  const calls = JSON.parse(await site.ok(['audit', 'list', '--json']));
  assertNoToken();
  assertHas(calls[0], { user: null, client: null, decision: 'deny', outcome: 'refused' });
  assert.match(calls[0].reason, /token/);
  assert.equal(calls.at(-1).tool, 'say');
});

test('calls are answered under sync: every_call', async (t) => {
  const { site, agent } = await startGateway(t, { audit: { sync: 'every_call' } });
  const texts = Array.from({ length: 40 }, () => randomUUID());
  const answers = await Promise.all(texts.map((text) => agent.call('pup__say', { text })));
  assert.deepEqual(answers.map(textOf), texts);
  assert.equal((await site.auditRows(`${CALLS} AND outcome = 'ok'`, 40)).length, 40);
});

test('after 50 kills under load, every request that a server saw has one row', async (t) => {
  const site = createSite(t);
  const log = site.path('seen/requests');
  site.setPolicy(allowAll({ pup: site.puppet({ log }) }));
  const token = await site.token('agent');
  for (let round = 0; round < 50; round++) {
    const gateway = await site.start();
    const agent = await gateway.raw(token, { era: 'stateless' });
    let answered = 0;
    const callUntilKilled = async () => {
      for (let i = 0; i < 1000; i++) {
        await agent.call('pup__say', { text: randomUUID() });
        if (++answered === 10 + round * 4) gateway.signal('SIGKILL');
      }
    };
    await Promise.allSettled(Array.from({ length: 16 }, callUntilKilled));
    assert.equal((await gateway.kill()).status, 'SIGKILL');
    assert.ok(answered >= 10 + round * 4, gateway.stderr);
  }
  await (await site.start()).stop();

  const rows = await site.audit(CALLS);
  const recorded = new Set(rows.map((row) => JSON.parse(row.arguments).text));
  assert.equal(recorded.size, rows.length);
  const seen = textsSeenByServer(log);
  assert.ok(seen.length > 5000);
  assert.equal(new Set(seen).size, seen.length);
  assert.deepEqual(
    seen.filter((text) => !recorded.has(text)),
    [],
  );
  assert.deepEqual(new Set(rows.map((row) => row.outcome)), new Set(['ok', 'unknown']));
  assert.deepEqual(await site.audit("SELECT * FROM admin WHERE action LIKE 'audit.%'"), []);
  await assertChainHolds(site);
});

// Runs one test of this file again, in a mount namespace whose temporary folder is a small disk.
function rerunOnSmallDisk(t) {
  const disk = createSite(t).dir;
  const mounts = ['--dev-bind', '/', '/', '--perms', '1777', '--size', 32 << 20, '--tmpfs', disk];
  const node = [process.execPath, `--test-name-pattern=${t.name}`, fileURLToPath(import.meta.url)];
  const env = { ...process.env, TMPDIR: disk, ON_SMALL_DISK: '1', NODE_TEST_CONTEXT: undefined };
  const run = spawnSync('bwrap', [...mounts, ...node], { env, encoding: 'utf8' });
  assert.equal(run.status, 0, run.stdout + run.stderr);
  assert.match(run.stdout, /pass 1\n/);
}

test('calls are refused while the disk is full, and resume when there is room', async (t) => {
  if (!process.env.ON_SMALL_DISK) return rerunOnSmallDisk(t);
  const { site, gateway, token } = await startGateway(t);
  const answered = [];
  const isAnswered = async (through) => {
    const text = randomUUID().repeat(30);
    const agent = await through.raw(token, { era: 'stateless' });
    const { message } = await agent.request('tools/call', { name: 'pup__say', arguments: { text } });
    if (message.result && !message.result.isError) return answered.push(textOf(message));
    assert.match(JSON.stringify(message), /audit|record/);
    return false;
  };
  const fillDisk = () => {
    const fill = () => fs.appendFileSync(site.path('filler'), Buffer.alloc(32 << 20));
    assert.throws(fill, { code: 'ENOSPC' });
  };
  const makeRoom = () => fs.rmSync(site.path('filler'));

  assert.ok(await isAnswered(gateway));
  fillDisk();
  await waitUntil(async () => !(await isAnswered(gateway)), 'a refusal');
  makeRoom();
  await waitUntil(() => isAnswered(gateway), 'an answer');
  const agent = await gateway.raw(token, { era: 'stateless' });
  const received = JSON.parse(textOf(await agent.call('pup__received')));
  assert.equal(received.filter((line) => line.includes('"say"')).length, answered.length);

  await gateway.stop();
  fillDisk();
  const restarted = await site.start();
  await waitUntil(async () => !(await isAnswered(restarted)), 'a refusal');
  makeRoom();
  await waitUntil(() => isAnswered(restarted), 'an answer');
  await restarted.stop();

  const rows = await site.audit(`${CALLS} AND tool = 'say' AND outcome = 'ok'`);
  assert.deepEqual(
    rows.map((row) => JSON.parse(row.arguments).text),
    answered,
  );
  await assertChainHolds(site);
});

for (const { user, skip } of USERS) {
  test(`list filters, and shows hostile text safely (${user})`, { skip }, async (t) => {
    const { site, gateway, agent } = await startGateway(t, { user });
    await agent.call('pup__say', { text: HOSTILE });
    await agent.call(`pup__${HOSTILE}`);
    await agent.call('pup__whoami');
    const rows = await site.auditRows(ENDED_CALLS, 3);
    const list = async (...flags) => {
      const output = await site.ok(['audit', 'list', '--json', ...flags]);
      assertSafeForTerminal(output);
      return JSON.parse(output);
    };
    assert.deepEqual(await list(), rows);
    assert.equal(JSON.parse(rows[0].arguments).text, HOSTILE);
    assert.match(rows[1].tool, /␀%n'\); DROP TABLE/);
    await gateway.stop();

    assert.deepEqual(await list('--limit', '2'), rows.slice(1));
    assert.deepEqual(await list('--decision', 'deny'), [rows[1]]);
    assert.deepEqual(await list('--server', 'pup', '--tool', 'say'), [rows[0]]);
    assert.deepEqual(await list('--user', rows[0].user, '--client', 'agent'), rows);
    assert.deepEqual(await list('--client', "' OR ''='"), []);
    const table = await site.ok(['audit', 'list']);
    assertSafeForTerminal(table);
    assert.equal(lines(table).length, 4);
    assert.match(lines(table)[2], /\\x1b\[2J.* deny +refused /);
  });
}

test('list says what is wrong with its options', async (t) => {
  const site = createSite(t);
  for (const flags of ['--limit 0', '--limit 1e3', '--decision maybe']) {
    const { status, stderr } = await site.run(['audit', 'list', ...flags.split(' ')]);
    assert.equal(status, 2);
    assert.ok(stderr.includes(`${flags.split(' ')[0]} must be`), stderr);
  }
});

test('tail follows calls to their end, across a crash', async (t) => {
  const { site, gateway, token, agent } = await startGateway(t);
  await agent.call('pup__say', { text: 'earlier' });
  await site.auditRows(ENDED_CALLS);
  const [json, text] = [site.spawn(['audit', 'tail', '--json']), site.spawn(['audit', 'tail'])];
  const shown = () => lines(json.stdout).map((line) => JSON.parse(line));
  const awaitLine = (tool, outcome) =>
    waitUntil(
      () => shown().some((row) => row.tool === tool && row.outcome === outcome),
      () => `${tool} ${outcome} in:\n${json.stdout}${json.stderr}`,
    );
  await awaitLine('say', 'ok');

  const hung = assert.rejects(agent.call('pup__hang'));
  await awaitLine('hang', null);
  await gateway.kill();
  await hung;
  const next = await (await site.start()).raw(token, { era: 'stateless' });
  await awaitLine('hang', 'unknown');
  await next.call(`pup__${HOSTILE}`);
  await waitUntil(() => shown().length >= 4 && / refused /.test(text.stdout), 'the refusal');
  assert.deepEqual(
    shown().map((row) => row.outcome),
    ['ok', null, 'unknown', 'refused'],
  );
  assertSafeForTerminal(json.stdout + text.stdout);
  assert.ok(lines(text.stdout).every((line) => /^\d+ {2}\d{4}-/.test(line)));
});
