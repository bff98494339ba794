// The endpoint as HTTP: who may reach it, and what bad framing costs.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { allowAll, createSite, textOf, waitUntil } from './harness.js';

const LISTED = 'https://app.example.test';
const FOREIGN_TOKEN = `pst_${'ab'.repeat(32)}`;
const LIMIT = 1024 * 1024;
const site = createSite({ after });
let gateway, token, agent;

before(async () => {
  const more = { hosts: ['gate.example.test'], origins: [LISTED], max_message: '1M' };
  gateway = await site.start(allowAll({ pup: site.puppet() }, more));
  token = await site.token('agent');
  agent = await gateway.raw(token);
});

const ping = (headers) => agent.request('ping', {}, { headers });

function head(lines, as = agent) {
  const usual = [
    'POST /mcp HTTP/1.1',
    'Host: localhost',
    `Authorization: Bearer ${as.token}`,
    'Content-Type: application/json',
    `Mcp-Session-Id: ${as.session}`,
  ];
  return `${[...usual, ...lines].join('\r\n')}\r\n\r\n`;
}

async function send(bytes, to = gateway) {
  const socket = await to.socket();
  await socket.write(bytes);
  return socket;
}

const chunk = (text) => `${text.length.toString(16)}\r\n${text}\r\n`;
const chunked = (...pieces) => `${pieces.map(chunk).join('')}0\r\n\r\n`;

test('/healthz needs no token and says nothing', async () => {
  const { status, text } = await gateway.http('/healthz');
  assert.deepEqual([status, text], [200, '']);
});

test('other paths, methods and media types are refused', async () => {
  for (const path of ['/', '/mcpx', '/mcp/pup/x', '/mcp/%70up', `/mcp/${'a'.repeat(99)}`]) {
    assert.equal((await agent.post(agent.body('ping'), { path })).status, 404, path);
  }
  assert.equal((await agent.post(agent.body('ping'), { method: 'PUT' })).status, 405);
  for (const type of [null, 'text/plain', 'application/json; charset=utf-16']) {
    assert.equal((await ping({ 'content-type': type })).status, 415, type);
  }
  assert.equal((await ping({ 'content-encoding': 'gzip' })).status, 415);
  assert.equal((await ping({ 'content-type': 'Application/JSON; charset=UTF-8' })).status, 200);
});

test('Host must be an address, localhost or listed', async () => {
  for (const host of ['localhost:1', '[::1]:80', '127.0.0.1', 'GATE.example.test:443']) {
    assert.equal((await ping({ host })).status, 200, host);
  }
  for (const host of ['other.test', 'localhost.other.test', '127.0.0.1.other.test', '[x]']) {
    assert.equal((await ping({ host })).status, 403, host);
  }
});

test("Origin must be the gateway's own or listed, and only those get CORS", async () => {
  const preflight = (origin) => gateway.http('/mcp', { method: 'OPTIONS', headers: { origin } });
  for (const origin of [LISTED, new URL(gateway.url).origin]) {
    for (const reply of [await ping({ origin }), await preflight(origin)]) {
      assert.ok(reply.status < 300, origin);
      assert.equal(reply.headers['access-control-allow-origin'], origin);
    }
  }
  assert.match((await preflight(LISTED)).headers['access-control-allow-headers'], /Authorization/);
  for (const origin of ['null', '', 'http://localhost:1', `${LISTED}.other.test`, `${LISTED}:1`]) {
    for (const reply of [await ping({ origin }), await preflight(origin)]) {
      assert.equal(reply.status, 403, origin);
      assert.equal(reply.headers['access-control-allow-origin'], undefined);
    }
  }
});

test('a missing, foreign or expired token gets 401 and a record, session or not', async () => {
  const expired = await site.token('agent', '--expires', '1ms');
  for (const [authorization, cause, challenge] of [
    [null, /no bearer token/, /^Bearer realm/],
    [`Basic ${token}`, /no bearer token/, /^Bearer/],
    [`Bearer ${FOREIGN_TOKEN}`, /not issued/, /invalid_token/],
    [`Bearer ${token.slice(0, -1)}`, /not issued/, /invalid_token/],
    [`Bearer ${expired}`, /expired/, /invalid_token/],
  ]) {
    const reply = await ping({ authorization });
    assert.equal(reply.status, 401);
    assert.match(reply.headers['www-authenticate'], challenge);
    assert.match(reply.message.error.message, cause);
    const [, id] = reply.message.error.message.match(/audit record (\d+)/);
    await site.auditRows(`SELECT * FROM calls WHERE id = ${id} AND decision = 'deny'`);
  }
});

test('an upload whose token is revoked meanwhile is refused', async () => {
  const doomed = await site.token('agent', '--user', 'doomed');
  const as = await gateway.raw(doomed);
  const body = as.body('ping');
  const socket = await send(head([`Content-Length: ${body.length}`, 'Expect: 100-continue'], as));
  await socket.waitFor(/100 Continue/);
  const tokens = JSON.parse(await site.ok(['token', 'list', '--json']));
  await site.ok(['token', 'revoke', tokens.find(({ user }) => user === 'doomed').id]);
  await socket.write(body);
  await socket.waitFor(/HTTP\/1.1 401[^]*WWW-Authenticate: Bearer/);
});

test('malformed or ambiguous HTTP is refused, and its connection closed', async () => {
  const body = agent.body('ping');
  const length = `Content-Length: ${body.length}`;
  const cases = {
    'not HTTP': 'hello there you\r\n\r\n',
    'length and chunks': head([length, 'Transfer-Encoding: chunked']) + chunked(body),
    'two lengths': head([length, 'Content-Length: 0']) + body,
    'a signed length': head([`Content-Length: +${body.length}`]) + body,
    'a list of lengths': head([`${length}, ${body.length}`]) + body,
    'another encoding': head(['Transfer-Encoding: gzip, chunked']) + chunked(body),
    'a space before the colon': head([length, 'Transfer-Encoding : chunked']) + body,
    'a folded encoding': head([length, 'Transfer-Encoding:', ' chunked']) + body,
    'a folded name': head([`Content-Lengt: ${body.length}`, ' h']) + body,
    'a NUL in a length': head([`${length}\0 9`]) + body,
    'a header with no name': head([length, ': x']).slice(0, -2) + body,
    'a bad chunk size': `${head(['Transfer-Encoding: chunked'])}zz\r\n${body}\r\n0\r\n\r\n`,
    'two tokens': head([length, `Authorization: Bearer ${FOREIGN_TOKEN}`]) + body,
    'two hosts': head([length, 'Host: other.test']) + body,
    'huge headers': head([length, `X-Pad: ${'x'.repeat(40000)}`]) + body,
  };
  for (const [name, bytes] of Object.entries(cases)) {
    const socket = await send(bytes + head([length]) + body);
    await waitUntil(() => socket.closed, `${name}: a close after ${socket.text}`);
    assert.match(socket.text, /^(HTTP\/1.1 [45]\d\d|$)/, name);
    assert.doesNotMatch(socket.text, /"result"/, name);
  }
});

test('chunked and pipelined requests are answered in order', async () => {
  const [first, second] = ['first', 'second'].map((id) => agent.body('ping', {}, id));
  const socket = await send(
    head(['Transfer-Encoding: chunked']) +
      chunked(...first) +
      head([`Content-Length: ${second.length}`]) +
      second,
  );
  await socket.waitFor(/"first","result"[^]*"second","result"/);
});

test('the size limit is exact, however the size is declared', async () => {
  const padded = (size) => agent.body('ping').padEnd(size);
  for (const headers of [{}, { 'transfer-encoding': 'chunked' }]) {
    assert.equal((await agent.post(padded(LIMIT), { headers })).status, 200);
    for (const size of [LIMIT + 1, 4 * LIMIT]) {
      const reply = await agent.post(padded(size), { headers });
      assert.equal(reply.status, 413);
      assert.match(reply.message.error.message, /max_message/);
    }
  }
  const socket = await send(head([`Content-Length: ${LIMIT + 1}`, 'Expect: 100-continue']));
  await socket.waitFor(/^HTTP\/1.1 413[^]*max_message/);
});

test('stalled clients cost nobody else, and a slow one is still served', async () => {
  const body = agent.body('ping');
  const request = head([`Content-Length: ${body.length}`]) + body;
  const cuts = [1, 40, request.length - body.length, request.length - 1];
  const stalled = await Promise.all(cuts.map((cut) => send(request.slice(0, cut))));
  const silent = await Promise.all(Array.from({ length: 200 }, () => gateway.socket()));
  assert.equal(textOf(await agent.call('pup__say', { text: 'served' })), 'served');
  for (const [i, socket] of stalled.entries()) {
    await socket.write(request.slice(cuts[i]));
    await socket.waitFor(/"result"/);
  }
  for (const socket of silent) socket.destroy();
});

test("announced uploads count against their own client's memory alone", async (t) => {
  const own = createSite(t);
  const roomy = await own.start(allowAll({ pup: own.puppet() }));
  const greedy = await roomy.raw(await own.token('agent'));
  const other = await roomy.raw(await own.token('agent', '--user', 'other'));
  const announcement = head([`Content-Length: ${60 * LIMIT}`, 'Expect: 100-continue'], greedy);
  const sockets = [];
  for (const status of [100, 100, 100, 100, 429]) {
    sockets.push(await send(announcement, roomy));
    assert.equal((await sockets.at(-1).waitFor(/^HTTP\/1.1 (\d+)/))[1], String(status));
  }
  const large = (as) => as.post(as.body('ping').padEnd(17 * LIMIT));
  assert.equal((await large(other)).status, 200);
  sockets[0].destroy();
  await waitUntil(async () => (await large(greedy)).status === 200, 'room again');
});

test('refused uploads cannot hold every connection', async (t) => {
  const own = createSite(t);
  own.asUser = (argv) => ['prlimit', '--nofile=256', ...argv];
  const small = await own.start(allowAll({ pup: own.puppet() }, { max_message: '1M' }));
  const greedy = await small.raw(await own.token('agent'));
  const other = await small.raw(await own.token('agent', '--user', 'other'));
  for (let i = 1; i <= 200; i++) {
    await send(head([`Content-Length: ${2 * LIMIT}`], greedy), small);
    assert.equal((await other.request('ping')).status, 200, `after ${i} uploads`);
  }
});

test('a flood of refusals is counted, not stored singly', async (t) => {
  const own = createSite(t);
  const flooded = await own.start(allowAll({ pup: own.puppet() }));
  const count = 1000;
  const socket = await send('GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(count), flooded);
  await waitUntil(() => socket.text.match(/HTTP\/1.1 401/g)?.length === count, 'every refusal');
  const [{ stored }] = await own.auditRows(
    `SELECT * FROM (SELECT count(*) AS stored, sum(1 + ifnull(repeats, 0)) AS total FROM calls)
     WHERE total = ${count}`,
  );
  assert.ok(stored < count / 2, `${stored} rows`);
});
