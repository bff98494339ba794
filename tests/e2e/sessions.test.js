// A handshake client's session: whose it is, and how long it lasts.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { after, before, test } from 'node:test';
import { allowAll, createSite, textOf, waitUntil } from './harness.js';
import {
  allowing,
  expectOn,
  libraries,
  resultOf,
  serverWatches,
  updatesOn,
} from './harness/library.js';

const site = createSite({ after });
let gateway, token;

before(async () => {
  const policy = allowAll({ pup: site.puppet(), twin: site.puppet() });
  policy.clients.second = policy.clients.agent;
  gateway = await site.start(policy);
  token = await site.token('agent');
});

const naming = (session) => ({ headers: { 'mcp-session-id': session } });
const pingStatus = async (agent, session) =>
  (await agent.request('ping', {}, naming(session))).status;

// Gives the reply to come, once the server has the call.
async function hang(agent, id, mark) {
  const reply = agent.request('tools/call', { name: 'pup__hang', arguments: { mark } }, { id });
  await waitUntil(async () => textOf(await agent.call('pup__received')).includes(mark), mark);
  return { reply };
}

test('a known revision is agreed, and any other gets the newest with a handshake', async () => {
  for (const revision of ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25', '1999-01-01']) {
    const agent = await gateway.raw(token, { revision });
    assert.equal(agent.revision, revision === '1999-01-01' ? '2025-11-25' : revision);
    assert.equal(textOf(await agent.call('pup__say', { text: 'hi' })), 'hi');
  }
});

test('no session gets 400, and an unknown or altered one 404', async () => {
  const agent = await gateway.raw(token);
  const id = agent.session;
  const altered = (at) => id.slice(0, at) + (id[at] === '1' ? '2' : '1') + id.slice(at + 1);
  assert.equal(await pingStatus(agent, null), 400);
  for (const other of ['x', 'z'.repeat(80), id.toUpperCase(), ...[1, 3, 9, 45, 79].map(altered)]) {
    assert.equal(await pingStatus(agent, other), 404, other);
  }
});

test('initialize with an old session header starts a fresh session', async () => {
  const agent = await gateway.raw(token);
  for (const old of [agent.session, 'dead']) {
    const reply = await agent.request('initialize', { protocolVersion: '2025-11-25' }, naming(old));
    assert.notEqual(reply.headers['mcp-session-id'], old);
    assert.equal(await pingStatus(agent, reply.headers['mcp-session-id']), 200);
  }
});

test('a session belongs to one user, client and endpoint, and is no credential', async () => {
  const owner = await gateway.raw(token, { server: 'pup' });
  for (const other of [
    await gateway.raw(await site.token('second'), { server: 'pup' }),
    await gateway.raw(await site.token('agent', '--user', 'other'), { server: 'pup' }),
    await gateway.raw(token, { server: 'twin' }),
    await gateway.raw(token),
  ]) {
    assert.equal(await pingStatus(other, owner.session), 404);
    for (const method of ['GET', 'DELETE']) {
      assert.equal((await other.post(undefined, { method, ...naming(owner.session) })).status, 404);
    }
  }
  for (const method of ['GET', 'DELETE']) {
    const headers = { authorization: null };
    assert.equal((await owner.post(undefined, { method, headers })).status, 401);
  }
  const renewed = await gateway.raw(await site.token('agent'), { server: 'pup' });
  assert.equal(await pingStatus(renewed, owner.session), 200);
});

test('equal ids in different sessions do not cross', async () => {
  const agents = await Promise.all(Array.from({ length: 8 }, () => gateway.raw(token)));
  const answers = await Promise.all(
    agents.map((agent, i) => agent.call('pup__sleep', { ms: 80 - 10 * i, text: `for ${i}` })),
  );
  assert.deepEqual(
    answers.map(textOf),
    agents.map((_, i) => `for ${i}`),
  );
});

test('a cancellation ends only its own call, and DELETE the whole session', async () => {
  const [first, second] = [await gateway.raw(token), await gateway.raw(token)];
  const calls = [await hang(first, 'same', 'FIRST'), await hang(second, 'same', 'SECOND')];
  const stream = await first.open(undefined);
  const params = { requestId: 'same' };
  await second.post(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/cancelled', params }));
  assert.deepEqual((await calls[1].reply).messages, []);

  assert.equal((await first.post(undefined, { method: 'DELETE' })).status, 200);
  assert.match((await calls[0].reply).message.error.message, /session has ended/);
  assert.equal((await stream.finish()).headers['content-type'], 'text/event-stream');
  assert.equal(await pingStatus(first, first.session), 404);
});

test('a session outlasts a restart, still bound, and an ended one stays ended', async (t) => {
  const own = createSite(t);
  const earlier = await own.start(allowAll({ pup: own.puppet() }));
  const ownToken = await own.token('agent');
  const [live, ended] = [await earlier.raw(ownToken), await earlier.raw(ownToken)];
  await ended.post(undefined, { method: 'DELETE' });
  await earlier.stop();

  const later = await own.start();
  const agent = await later.raw(ownToken);
  assert.equal(await pingStatus(await later.raw(ownToken, { server: 'pup' }), live.session), 404);
  assert.equal(await pingStatus(agent, live.session), 200);
  assert.equal(await pingStatus(agent, ended.session), 404);
  assert.equal(await pingStatus(await gateway.raw(token), live.session), 404);
});

for (const ending of ['stop', 'kill']) {
  test(`a log level and subscriptions outlast a ${ending}, if still allowed`, async (t) => {
    const own = createSite(t);
    const policy = allowing(libraries(own));
    const earlier = await own.start(policy);
    const agent = await earlier.raw(await own.token('agent'));
    const kept = ['old://plain', 'note://kept#postern=new'];
    for (const uri of [...kept, 'old://denied', 'old://dropped']) {
      await resultOf(agent, 'resources/subscribe', { uri });
    }
    await resultOf(agent, 'resources/unsubscribe', { uri: 'old://dropped' });
    await resultOf(agent, 'logging/setLevel', { level: 'alert' });
    await earlier[ending]();

    const deny = [{ server: 'old', resources: ['old://denied'] }];
    agent.url = new URL((await own.start({ ...policy, deny })).url);
    const stream = await agent.open();
    await serverWatches(agent, ['old://plain'], 'old__');
    await serverWatches(agent, ['note://kept'], 'new__');
    await agent.call('old__touch', { uri: 'old://plain' });
    await agent.call('new__touch', { uri: 'note://kept' });
    await expectOn(stream, updatesOn, kept);
    for (const name of ['old__log', 'new__log']) {
      const logs = (await agent.request('tools/call', { name })).messages.slice(0, -1);
      assert.deepEqual(
        logs.map(({ params }) => params.level),
        ['alert', 'emergency'],
      );
    }
  });
}

test('a session ends after a day without use, and use keeps it', async (t) => {
  const own = createSite(t);
  let started = await own.start(allowAll({ pup: own.puppet() }));
  const agent = await started.raw(await own.token('agent', '--user', 'ann'));
  const sql = (text) => execFileSync('sqlite3', [own.path('state', 'state.db'), text]).toString();
  async function whileStopped(text) {
    await started.stop();
    const output = sql(text);
    started = await own.start();
    agent.url = new URL(started.url);
    return output.trim();
  }
  const key = Buffer.from(await whileStopped('SELECT hex(value) FROM keys'), 'hex');
  const HOUR_US = 3_600_000_000;
  function openedAgo(hours) {
    const id = Buffer.from(agent.session, 'hex').subarray(0, 24);
    id.writeBigUInt64BE(BigInt(Date.now() * 1000 - hours * HOUR_US), 16);
    const signature = createHmac('sha256', key).update('session\0ann\0agent\0\0').update(id);
    return id.toString('hex') + signature.digest('hex').slice(0, 32);
  }
  assert.equal(await pingStatus(agent, openedAgo(25)), 404);
  const used = openedAgo(23);
  assert.equal(await pingStatus(agent, used), 200);

  // That use was noted. The note is moved to an older id, and then left to age.
  const old = openedAgo(100);
  const keyOf = (id) => `CAST('session/1/${id}' AS BLOB)`;
  await whileStopped(`UPDATE notes SET key = ${keyOf(old)} WHERE key = ${keyOf(used)}`);
  assert.equal(await pingStatus(agent, old), 200);
  await whileStopped(`UPDATE notes SET expires = expires - ${25 * HOUR_US}`);
  assert.equal(await pingStatus(agent, old), 404);
});

test('a server that never starts holds up neither the handshake nor other servers', async (t) => {
  const own = createSite(t);
  const servers = { pup: own.puppet(), mute: own.puppet({ start: 'silent' }) };
  const agent = await (await own.start(allowAll(servers))).raw(await own.token('agent'));
  assert.equal(textOf(await agent.call('pup__say', { text: 'hi' })), 'hi');
});
