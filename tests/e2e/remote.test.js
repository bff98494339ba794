// Servers that the policy names by a URL.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';
import { OFFICIAL, openEvents, replyTo, scripted, serve } from '../fixtures/remotes.js';
import { ERAS, allowAll, createSite, textOf, waitUntil } from './harness.js';

async function start(t, entry, { site = createSite(t), more, env } = {}) {
  const gateway = await site.start(allowAll({ far: entry }, more), { env });
  const token = await site.token('agent');
  const agent = await gateway.raw(token, { era: 'stateless' });
  const say = async (text) => {
    const answer = await agent.call('far__say', { text });
    return answer.error?.message ?? textOf(answer);
  };
  return { site, gateway, token, agent, say };
}

// Answers as the call's text says, or else echoes it.
const acting = (acts, options) =>
  scripted({
    ...options,
    call(response, { id, params: { arguments: args } }) {
      if (acts[args.text]) acts[args.text](response, id);
      else openEvents(response).end(`data: ${replyTo(id, args.text)}\n\n`);
    },
  });

for (const [kind, handler] of Object.entries(OFFICIAL)) {
  test(`clients of both eras use an official ${kind} server`, async (t) => {
    const far = await serve(t, handler());
    const { site, gateway, token } = await start(t, { ...far.entry, headers: { 'X-Key': 'k' } });
    for (const era of ERAS) {
      const client = await gateway.sdk(token, { era });
      assert.equal((await client.listTools()).tools[0].name, 'far__say');
      const texts = ['é\n'.repeat(400_000), ...'abcdefgh'];
      const call = (text) => client.callTool({ name: 'far__say', arguments: { text, zone: 'é ' } });
      assert.ok((await Promise.all(texts.map(call))).map(textOf).join() === texts.join());
    }
    assert.equal(JSON.parse(await site.ok(['status', '--json'])).instances[0].engine, 'remote');
    assert.equal(far.got('tools/call').length, 18);
    const zone = far.got('tools/call')[0].headers['mcp-param-zone'];
    assert.equal(zone, kind === 'stateless' ? '=?base64?w6kg?=' : undefined);
    await gateway.stop();
    assert.equal(far.seen.at(-1).verb === 'DELETE', kind === 'Streamable HTTP');
    for (const { headers } of far.seen) {
      assert.equal(headers['x-key'], 'k');
      for (const name of Object.keys(headers)) {
        assert.match(name, /^(host|accept|user-agent|x-key|content-(type|length)|mcp-.*)$/);
      }
    }
  });
}

test('a failed call says why, is sent once, and costs no other call', async (t) => {
  const other = await serve(t, acting({}));
  const json = { 'content-type': 'application/json' };
  const cases = {
    'connection broke': (response) => response.socket.destroy(),
    'HTTP 401': (response, id) =>
      response.writeHead(401, { ...json, 'www-authenticate': 'canary' }).end(replyTo(id, 'canary')),
    'HTTP 307': (response) => response.writeHead(307, { location: other.entry.url }).end(),
    'HTTP 500': (response) => response.writeHead(500).end('<html>'),
    'no reply': (response) => openEvents(response).end(': nothing\n\n'),
    'not valid JSON': (response) => response.writeHead(200, json).end('{"a'),
    max_message: (response, id) => openEvents(response).write(`data: ${replyTo(id, 'x'.repeat(1e6))}`),
    'ended the session': (response) => response.writeHead(404).end(),
  };
  const far = await serve(t, acting(cases));
  const env = { http_proxy: other.entry.url, ALL_PROXY: other.entry.url };
  const { agent, say } = await start(t, far.entry, { more: { max_message: '64K' }, env });
  for (const text of Object.keys(cases)) {
    assert.equal(await say('fine'), 'fine');
    const reply = await agent.request('tools/call', { name: 'far__say', arguments: { text } });
    assert.match(reply.text, new RegExp(`failed: .*${text}`));
    assert.doesNotMatch(reply.text + JSON.stringify(reply.headers), /canary/);
  }
  assert.equal(await say('fine'), 'fine');
  assert.equal(far.got('tools/call').length, 2 * Object.keys(cases).length + 1);
  assert.equal(far.got('tools/call').at(-1).headers['mcp-session-id'], 's2');
  assert.deepEqual(other.seen, []);
});

test('requests wait for notifications/initialized, and a cut stream is resumed', async (t) => {
  let called, initialized;
  const cut = (response, id) => {
    called = id;
    openEvents(response).end('id: e1\nretry: 60\ndata:\n\nid: e2\ndata: {"half');
  };
  const get = (request, response) =>
    request.headers['last-event-id'] === 'e1'
      ? openEvents(response).end(`data: ${replyTo(called, 'resumed')}\r\n\r\n`)
      : response.writeHead(404).end();
  const handle = acting({ cut }, { get });
  const far = await serve(t, async (request, response, message) => {
    if (message?.method === 'notifications/initialized') {
      initialized = await new Promise((resolve) => setTimeout(resolve, 100, true));
    }
    if (message?.method === 'tools/list' && !initialized) response.writeHead(500).end();
    else handle(request, response, message);
  });
  assert.equal(await (await start(t, far.entry)).say('cut'), 'resumed');
  assert.equal(far.got('tools/call').length, 1);
});

for (const stateless of [false, true]) {
  test(`cancelling hangs up on a ${ERAS[Number(stateless)]} server`, async (t) => {
    const hang = (response) => openEvents(response).write(':\n\n');
    const far = await serve(t, acting({ hang }, { stateless }));
    const { say } = await start(t, { ...far.entry, limits: { call: '500ms' } });
    assert.match(await say('hang'), /time limit/);
    await waitUntil(() => far.got('tools/call')[0].closed, 'the stream to close');
    assert.equal(await say('fine'), 'fine');
    const told = () => far.got('notifications/cancelled').length;
    await waitUntil(() => told() === Number(!stateless), 'the cancellation');
  });
}

test('a reply still comes after a flood, which is read slowly', async (t) => {
  const large = 'x'.repeat(20e6);
  const flood = (response, id) => {
    openEvents(response).write('data: {"jsonrpc":"2.0","method":"noise"}\n\n'.repeat(70_000));
    response.end(`data: ${replyTo(id, large)}\n\n`);
  };
  const far = await serve(t, acting({ flood }));
  assert.ok((await (await start(t, far.entry)).say('flood')) === large);
});

test('a question goes to the call on whose stream it came', async (t) => {
  const calls = [];
  const call = (response, { id, params }) => {
    if (calls.push({ response, id, message: params.arguments.text }) < 2) return;
    for (const { response: stream, id: asked, message } of calls) {
      const form = { message, requestedSchema: { type: 'object', properties: {} } };
      const question = { jsonrpc: '2.0', id: asked, method: 'elicitation/create', params: form };
      openEvents(stream).write(`data: ${JSON.stringify(question)}\n\n`);
    }
  };
  const far = await serve(t, scripted({ call }));
  const { gateway, token } = await start(t, far.entry);
  const agent = await gateway.raw(token, { era: 'stateless', capabilities: { elicitation: {} } });
  const asked = async (text) => {
    const { result } = await agent.call('far__say', { text });
    assert.match(Object.values(result.inputRequests)[0].params.message, new RegExp(text));
  };
  await Promise.all(['first', 'second'].map(asked));
});

test('HTTP+SSE is not led to another origin', async (t) => {
  const other = await serve(t, acting({}));
  const far = await serve(t, (request, response) =>
    request.method === 'GET'
      ? openEvents(response).write(`event: endpoint\ndata: ${other.entry.url}\n\n`)
      : response.writeHead(404).end(),
  );
  assert.match(await (await start(t, far.entry)).say('hi'), /another origin/);
  assert.deepEqual(other.seen, []);
});

test('HTTP+SSE posts to the host as the policy spells it', async (t) => {
  const far = await serve(t, (request, response) =>
    request.method === 'GET'
      ? openEvents(response).write(`event: endpoint\ndata: http://localhost.:${far.port}/post\n\n`)
      : response.writeHead(request.url === '/post' ? 500 : 404).end(),
  );
  const { say } = await start(t, { ...far.entry, url: `http://localhost:${far.port}/mcp` });
  assert.match(await say('hi'), /HTTP 500/);
  assert.ok(far.seen.every(({ headers }) => headers.host === `localhost:${far.port}`));
});

const refuse = (response, id, code, message) =>
  response
    .writeHead(400, { 'content-type': 'application/json' })
    .end(JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } }));

for (const [kind, forget] of Object.entries({
  'an empty 400': (response) => response.writeHead(400).end(),
  'a 400 that answers it': (response, id) => refuse(response, id, -32000, 'No such session'),
})) {
  test(`after ${kind}, a ping tells whether a call's session has ended`, async (t) => {
    let forgotten = false;
    const handle = acting({ bad: forget });
    const far = await serve(t, (request, response, message) =>
      forgotten && request.headers['mcp-session-id'] === 's1'
        ? forget(response, message?.id)
        : handle(request, response, message),
    );
    const { gateway, say } = await start(t, far.entry);
    const lastSession = () => far.got('tools/call').at(-1).headers['mcp-session-id'];
    assert.match(await say('bad'), /HTTP 400|No such session/);
    assert.equal(await say('fine'), 'fine');
    assert.deepEqual([far.got('ping').length, lastSession()], [1, 's1']);
    forgotten = true;
    assert.match(await say('lost'), /HTTP 400|No such session|ended the session/);
    await waitUntil(() => /ended the session/.test(gateway.stderr), 'the session to end');
    assert.equal(await say('fine'), 'fine');
    assert.deepEqual([far.got('tools/call').length, lastSession()], [4, 's2']);
  });
}

for (const stateless of [false, true]) {
  test(`a dropped ${stateless ? 'listen' : 'GET'} stream is opened again`, async (t) => {
    const streams = [];
    const get = (request, response) => {
      openEvents(response).write('id: e1\nretry: 60\ndata:\n\n', () => {
        if (streams.push({ request, response }) === 1) response.socket.end();
      });
    };
    const handle = acting({}, { stateless, get, capabilities: { tools: { listChanged: true } } });
    const far = await serve(t, (request, response, message) =>
      (message?.method === 'subscriptions/listen' ? get : handle)(request, response, message),
    );
    const { say } = await start(t, far.entry);
    assert.equal(await say('fine'), 'fine');
    const { request, response } = await waitUntil(() => streams[1], 'a second stream');
    assert.equal(request.headers['last-event-id'], stateless ? undefined : 'e1');
    const before = far.got('tools/list').length;
    response.write('data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n');
    const listed = async () => (await say('fine')) && far.got('tools/list').length > before;
    await waitUntil(listed, 'the change to be heard');
  });
}

test('a GET stream whose last event is forgotten is opened afresh', async (t) => {
  const asked = [];
  const get = ({ headers }, response) => {
    asked.push(headers['last-event-id']);
    if (asked.length === 1) openEvents(response).end('id: e1\nretry: 60\ndata:\n\n');
    else response.writeHead(400).end();
  };
  const far = await serve(t, acting({}, { get }));
  await (await start(t, far.entry)).say('fine');
  await waitUntil(() => asked.length === 3, 'a third GET');
  assert.deepEqual(asked, [undefined, 'e1', undefined]);
});

test('refused headers have the tools listed anew', async (t) => {
  const stale = (response, id) => refuse(response, id, -32020, 'Header mismatch');
  const invalid = (response, id) => refuse(response, id, -32602, 'Invalid');
  const far = await serve(t, acting({ stale, invalid }, { stateless: true }));
  const { say } = await start(t, far.entry);
  for (const [text, lists] of Object.entries({ invalid: 1, stale: 2 })) {
    assert.match(await say(text), /mismatch|Invalid/);
    assert.equal(await say('fine'), 'fine');
    assert.equal(far.got('tools/list').length, lists);
  }
  assert.equal(far.got('tools/call').length, 4);
});

test('only a call that left is said to have perhaps had its effect', async (t) => {
  const last = (response) => response.socket.server.close().closeAllConnections();
  const far = await serve(t, acting({ last }, { stateless: true }));
  const { say } = await start(t, far.entry);
  assert.match(await say('last'), /may have had its effect/);
  assert.match(await say('late'), /was not sent/);
});

test('an error that repeats a credential reaches neither agent, log nor audit', async (t) => {
  const echo = (response, id) => refuse(response, id, -32000, 'Bad key canary-123');
  const noise = (response) => openEvents(response).end('data: got canary-123\n\n');
  const far = await serve(t, acting({ echo, noise }));
  const headers = { Authorization: 'Bearer canary-123' };
  const { site, say } = await start(t, { ...far.entry, headers });
  const said = `${await say('echo')} ${await say('noise')}`;
  assert.match(said, /HTTP 400.*no reply/);
  const log = await site.ok(['logs', 'far']);
  assert.equal(log.match(/left out/g).length, 2);
  const rows = await site.auditRows("SELECT * FROM calls WHERE outcome = 'failed'", 2);
  assert.doesNotMatch(said + log + JSON.stringify(rows), /canary/);
});

test('connections do not pile up when calls are answered on another stream', async (t) => {
  let shared;
  const get = (request, response) => (shared = openEvents(response)).write(':\n\n');
  const aside = (response, id) => shared.write(`data: ${replyTo(id, 'aside')}\n\n`);
  const far = await serve(t, acting({ aside }, { get }));
  const { say } = await start(t, far.entry);
  await say('fine');
  await waitUntil(() => shared, 'the GET stream');
  for (let i = 0; i < 100; i++) assert.equal(await say('aside'), 'aside');
  const open = () => far.got('tools/call').filter((note) => !note.closed).length;
  await waitUntil(() => open() <= 65, 'connections to close');
});

// Read at once, they would pass the 256 answers that may be under way, and the rest be dropped.
test("a server's own requests are read no faster than they are answered", async (t) => {
  const ids = Array.from({ length: 270 }, (_, i) => `p${i}`);
  const pings = ids.map((id) => `data: {"jsonrpc":"2.0","id":"${id}","method":"ping"}\n\n`);
  const flood = (response, id) =>
    openEvents(response).end(`${pings.join('')}data: ${replyTo(id, 'done')}\n\n`);
  const handle = acting({ flood });
  const far = await serve(t, (request, response, message) =>
    message?.result ? response.writeHead(202).end() : handle(request, response, message),
  );
  assert.equal(await (await start(t, far.entry)).say('flood'), 'done');
  await waitUntil(() => far.seen.filter((note) => note.result).length === 270, 'every answer');
});

test('TLS is verified, and addresses are judged when they are dialled', async (t) => {
  const site = createSite(t);
  const [ca, key] = [site.write('ca.pem', ''), site.write('key.pem', '')];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1
    -subj /CN=far -addext subjectAltName=DNS:far.localhost`.split(/\s+/);
  execFileSync('openssl', [...request, '-out', ca, '-keyout', key], { stdio: 'pipe' });
  fs.chmodSync(ca, 0o600);
  const far = await serve(t, acting({}), { cert: fs.readFileSync(ca), key: fs.readFileSync(key) });
  const url = `https://far.localhost:${far.port}/mcp`;
  const env = { SSLKEYLOGFILE: site.write('keys.log', '') };
  fs.chmodSync(env.SSLKEYLOGFILE, 0o666);
  fs.chmodSync(site.dir, 0o755);
  const { gateway, say } = await start(t, { url, ca, private: true }, { site, env });
  assert.equal(await say('hi'), 'hi');
  for (const [entry, expected] of [
    [{ url, ca }, /not public/],
    [{ url, ca, address: '127.0.0.1' }, /^hi$/],
    [{ url, private: true }, /certificate/],
    [{ url: url.replace('far', 'near'), ca, private: true }, /certificate/],
    [{ url: gateway.url, private: true }, /gateway's own/],
  ]) {
    assert.ok(await gateway.reload(allowAll({ far: entry })));
    assert.match(await say('hi'), expected);
  }
  const bridge = site.spawn(['connect', '--url', url, '--ca', ca], {
    env: { ...env, POSTERN_TOKEN: 'any' },
  });
  bridge.stdin.end('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
  assert.match((await bridge.finish()).stdout, /"result"/);
  assert.equal(fs.readFileSync(env.SSLKEYLOGFILE, 'utf8'), '');
});
