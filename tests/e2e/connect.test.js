// `postern connect`: the endpoint over stdio.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { ERAS, USERS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { RawAgent } from './harness/clients.js';
import { BUILD } from './harness/site.js';

const INITIALIZED = '{"jsonrpc":"2.0","method":"notifications/initialized"}';
const hello = (capabilities = {}, protocolVersion = '2025-11-25') => ({
  protocolVersion,
  capabilities,
  clientInfo: { name: 'tests', version: '1' },
});

class StdioAgent {
  #messages = [];
  #read = 0;
  #nextId = 1;

  constructor(site, token, { era = 'handshake', args = [], env } = {}) {
    this.era = era;
    this.program = site.spawn(['connect', ...args], { env: { POSTERN_TOKEN: token, ...env } });
    this.writer = new RawAgent(null, null, { era });
  }

  // Fails on any line that is not JSON.
  get messages() {
    const end = this.program.stdout.lastIndexOf('\n') + 1;
    const lines = this.program.stdout.slice(this.#read, end).split('\n').slice(0, -1);
    this.#read = end;
    this.#messages.push(...lines.map((line) => JSON.parse(line)));
    return this.#messages;
  }

  write(line) {
    this.program.stdin.write(`${line}\n`);
  }

  send(method, params, id = this.#nextId++) {
    this.write(this.writer.body(method, params, id));
    return id;
  }

  cancel(requestId) {
    this.write(
      JSON.stringify({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } }),
    );
  }

  waitFor(predicate) {
    const { program } = this;
    const what = () => `${predicate} in:\n${program.stdout.slice(-2000)}${program.stderr}`;
    return waitUntil(() => this.messages.find(predicate), what);
  }

  answer(id) {
    return this.waitFor((message) => message.id === id && !message.method);
  }

  start(name, args = {}) {
    return this.send('tools/call', { name, arguments: args });
  }

  call(name, args) {
    return this.answer(this.start(name, args));
  }

  // Without waiting for the answer, as a script would.
  greet(...options) {
    if (this.era === 'stateless') return this;
    this.send('initialize', hello(...options));
    this.write(INITIALIZED);
    return this;
  }

  async end() {
    this.program.stdin.end();
    const { status, stderr } = await this.program.finish();
    assert.equal(status, 0, stderr);
  }
}

async function setUp(t, options = {}) {
  const site = createSite(t);
  const log = site.path('logs/received');
  const gateway = await site.start(allowAll({ pup: site.puppet({ log }) }, options.policy));
  const token = await site.token('agent');
  const received = (text) =>
    (fs.existsSync(log) ? fs.readFileSync(log, 'utf8') : '')
      .split('\n')
      .filter((line) => line.includes(text));
  const arrival = (text) => waitUntil(() => received(text).length, `${text} to reach the server`);
  const agent = (more) => new StdioAgent(site, token, { ...options, ...more });
  return { site, gateway, token, received, arrival, agent };
}

// Not through site.run, which may not be used while the site closes.
function runningGateway(site) {
  const binary = site.reachable(path.join(BUILD, 'postern'));
  const [command, ...args] = site.asUser([binary, 'status', '--json', '--state', site.state]);
  const { status, stdout } = spawnSync(command, args, { env: { ...process.env, HOME: site.home } });
  return status === 0 ? JSON.parse(stdout).pid : undefined;
}

// A gateway that `connect` starts is nobody's child.
function stopDetachedGateway(site) {
  site.onClose(async () => {
    const pid = runningGateway(site);
    if (!pid) return;
    process.kill(pid, 'SIGTERM');
    await waitUntil(() => !runningGateway(site), 'the gateway to stop');
  });
}

const SDKS = {
  handshake: ['sdk/client/index.js', 'sdk/client/stdio.js'],
  stateless: ['client', 'client/stdio'],
};

for (const era of ERAS) {
  test(`the official ${era} SDK works through it`, async (t) => {
    const { site, token } = await setUp(t);
    const modules = SDKS[era].map((name) => import(`@modelcontextprotocol/${name}`));
    const [{ Client }, { StdioClientTransport }] = await Promise.all(modules);
    const client = new Client(hello().clientInfo, { versionNegotiation: { mode: 'auto' } });
    await client.connect(
      new StdioClientTransport({
        command: path.join(BUILD, 'postern'),
        args: ['connect', 'pup', '--state', site.state, '--policy', site.policyFile],
        env: { POSTERN_TOKEN: token },
      }),
    );
    site.onClose(() => client.close());
    if (era === 'stateless') assert.equal(client.getNegotiatedProtocolVersion(), '2026-07-28');
    assert.ok((await client.listTools()).tools.some(({ name }) => name === 'say'));

    const steps = [];
    const options = { onprogress: ({ progress }) => steps.push(progress) };
    const call = { name: 'progress', arguments: { steps: 3, ms: 100 } };
    const schema = era === 'stateless' ? [] : [undefined]; // only the older SDK takes one
    const result = await client.callTool(call, ...schema, options);
    assert.equal(textOf(result), 'done');
    assert.deepEqual(steps.slice(0, 2), [1, 2]);
  });

  test(`${era}: requests run together, and those owed at the end are answered`, async (t) => {
    const agent = (await setUp(t, { era })).agent().greet();
    const slow = agent.start('pup__sleep', { ms: 1500 });
    const ids = Array.from({ length: 600 }, (_, n) => agent.start('pup__say', { text: `é${n}` }));
    await agent.end();
    for (const [n, id] of ids.entries()) assert.equal(textOf(await agent.answer(id)), `é${n}`);
    assert.equal(textOf(await agent.answer(slow)), 'awake');
    assert.equal(agent.messages.length, ids.length + (era === 'handshake' ? 2 : 1));
  });

  test(`${era}: bytes pass intact, in messages of tens of MB too`, async (t) => {
    const agent = (await setUp(t, { era })).agent().greet();
    const odd = '{"n": 1.10e+400,"s":"\\u00e9\\/"}';
    const call = agent.writer.body('tools/call', { name: 'pup__echo', arguments: 'ODD' }, 'a');
    agent.write(`${call.replace('"ODD"', odd)}\r`);
    assert.ok(textOf(await agent.answer('a')).includes(odd));
    await agent.call('pup__raw', { text: `{"jsonrpc":"2.0","id":$ID,"result":{"odd":${odd}}}` });
    assert.ok(agent.program.stdout.includes(`"odd":${odd}`));

    const text = '0123456789'.repeat(3e6);
    const id = agent.start('pup__say', { text });
    await agent.end();
    assert.ok(textOf(await agent.answer(id)) === text);
  });

  test(`${era}: a cancellation reaches the server, and the call gets no answer`, async (t) => {
    const { agent: connect, arrival } = await setUp(t, { era });
    const agent = connect().greet();
    const id = agent.start('pup__hang');
    await arrival('"hang"');
    agent.cancel(id);
    await arrival('notifications/cancelled');
    agent.cancel(agent.start('pup__hang'));
    await agent.end();
    assert.equal(agent.messages.length, era === 'handshake' ? 1 : 0);
  });

  test(`${era}: it rides out a restart, and sends no call twice`, async (t) => {
    const { site, gateway, agent: connect, arrival, received } = await setUp(t, { era });
    stopDetachedGateway(site);
    const agent = connect().greet();
    const count = (end) => agent.messages.filter(({ method }) => method?.endsWith(end)).length;
    if (era === 'stateless') {
      agent.send('subscriptions/listen', { notifications: { toolsListChanged: true } }, 'ear');
      await waitUntil(() => count('/acknowledged'), 'the listen');
    }
    await agent.call('pup__say');
    const lost = agent.start('pup__hang');
    await arrival('"hang"');
    await gateway.kill();
    assert.match((await agent.answer(lost)).error.message, /may have been carried out/);

    const waiting = agent.start('pup__say', { text: 'later' });
    const second = await site.start();
    assert.equal(textOf(await agent.answer(waiting)), 'later');
    await waitUntil(() => count('tools/list_changed'), 'the stream to reopen');
    let changes = count('tools/list_changed');
    await second.stop();
    await site.start();
    await waitUntil(() => count('tools/list_changed') > changes, 'the stream to reopen again');

    changes = count('tools/list_changed');
    await agent.call('pup__change_tools', { add: ['new'] });
    await waitUntil(() => count('tools/list_changed') > changes, "the server's own change");
    await agent.end();
    assert.equal(received('"hang"').length, 1);
    assert.equal(count('/acknowledged'), era === 'stateless' ? 1 : 0);
    assert.ok(!agent.messages.some(({ id }) => id === 'ear'));
  });

  test(`${era}: refusals are errors under the request's id`, async (t) => {
    const { site, agent: connect } = await setUp(t, { era, policy: { max_message: '1M' } });
    const agent = connect().greet();
    const large = await agent.call('pup__say', { text: 'x'.repeat(5e6) });
    assert.match(large.error.message, /larger than max_message/);
    agent.write('\n{"jsonrpc":');
    await agent.waitFor(({ error }) => error?.code === -32700);
    const deep = JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`);
    assert.equal((await agent.call('pup__say', { deep })).error.code, -32700);
    agent.write('{"id":"old","method":"ping"}');
    assert.equal((await agent.answer('old')).error.code, -32600);

    const [{ id }] = JSON.parse(await site.ok(['token', 'list', '--json']));
    await site.ok(['token', 'revoke', id]);
    assert.match((await agent.call('pup__say')).error.message, /revoked/);
    await agent.end();
  });
}

test('marked arguments are mirrored, whether or not the client has listed the tool', async (t) => {
  const { site, agent: connect, received } = await setUp(t, { era: 'stateless' });
  const properties = { region: { type: 'string', 'x-mcp-header': 'Region' } };
  const add = [{ name: 'routed', inputSchema: { type: 'object', properties } }];
  const [listing, blind] = [connect(), connect()];
  await listing.call('pup__change_tools', { add });
  await waitUntil(async () => {
    const { result } = await listing.answer(listing.send('tools/list'));
    return result.tools.some(({ name }) => name === 'pup__routed');
  }, 'the new tool');
  assert.match(textOf(await listing.call('pup__routed', { region: 'zürich\r\n' })), /zürich/);
  assert.match(textOf(await blind.call('pup__routed', { region: 'oslo' })), /oslo/);
  assert.equal(blind.messages.length, 1);
  assert.equal(received('oslo').length, 1);
  const rows = await site.auditRows("SELECT outcome FROM calls WHERE tool = 'routed'", 3);
  assert.equal(rows.length, 3);
});

test('a batch is answered as a batch', async (t) => {
  const agent = (await setUp(t)).agent().greet({}, '2025-03-26');
  agent.write(`[${['a', 'b'].map((id) => agent.writer.body('ping', {}, id))}]`);
  const answers = await agent.waitFor(Array.isArray);
  assert.deepEqual(answers.map(({ id }) => id).sort(), ['a', 'b']);
});

test("a server's request is answered by the client, or declined once it has gone", async (t) => {
  const agent = (await setUp(t)).agent().greet({ elicitation: {} });
  const requestedSchema = { type: 'object', properties: {} };
  const ask = (message) =>
    agent.start('pup__ask', { method: 'elicitation/create', params: { message, requestedSchema } });
  const first = ask('first');
  const { id } = await agent.waitFor(({ params }) => params?.message?.includes('first'));
  agent.write(JSON.stringify({ jsonrpc: '2.0', id, result: { action: 'decline' } }));
  assert.equal(JSON.parse(textOf(await agent.answer(first))).result.action, 'decline');
  const second = ask('second');
  await agent.end();
  assert.ok(JSON.parse(textOf(await agent.answer(second))).error);
});

async function listenOn(site, server) {
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  site.onClose(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

// Passes requests on to the gateway, and notes them.
async function spyOn(site, gateway) {
  const seen = [];
  const spy = http.createServer((request, response) => {
    const { method, headers, url } = request;
    seen.push({ method, session: headers['mcp-session-id'] });
    const onward = http.request(new URL(url, gateway.url), { method, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.on('error', () => {}).pipe(response);
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  return { seen, url: await listenOn(site, spy) };
}

test('with --url it needs no state folder, renews an ended session, and deletes it', async (t) => {
  const { site, gateway, token, agent: connect } = await setUp(t);
  const { seen, url } = await spyOn(site, gateway);
  const env = { POSTERN_STATE: site.path('absent'), http_proxy: 'http://127.0.0.1:1' };
  const agent = connect({ args: ['--url', url], env }).greet();
  await agent.answer(agent.send('logging/setLevel', { level: 'debug' }));
  const ended = seen.at(-1).session;
  const headers = { authorization: `Bearer ${token}`, 'mcp-session-id': ended };
  await gateway.http('/mcp', { method: 'DELETE', headers });

  assert.equal(textOf(await agent.call('pup__say', { text: 'again' })), 'again');
  const { session } = seen.at(-1);
  assert.notEqual(session, ended);
  await waitUntil(() => seen.some((r) => r.method === 'GET' && r.session === session), 'a stream');
  await site.auditRows("SELECT id FROM calls WHERE method = 'logging/setLevel'", 2);
  await agent.end();
  assert.deepEqual(seen.at(-1), { method: 'DELETE', session });
  assert.deepEqual(agent.messages.map(({ id }) => id).filter(Boolean), [1, 2, 3]);
  assert.ok(!fs.existsSync(env.POSTERN_STATE));
});

test('a call is not sent again when a reused connection breaks', async (t) => {
  const site = createSite(t);
  const ids = [];
  const server = http.createServer(async (request, response) => {
    const { id } = await json(request);
    ids.push(id);
    if (id === 2) request.socket.destroy();
    else if (id === 3) response.writeHead(502).end('<html>Bad gateway</html>');
    else response.end(JSON.stringify({ jsonrpc: '2.0', id, result: {} }, null, 2));
  });
  const args = ['--url', await listenOn(site, server)];
  const agent = new StdioAgent(site, 'token', { era: 'stateless', args });
  assert.ok((await agent.call('any')).result);
  assert.match((await agent.call('any')).error.message, /may have been carried out/);
  assert.match((await agent.call('any')).error.message, /HTTP status 502/);
  assert.deepEqual(ids, [1, 2, 3]);
});

test('over TLS, the token goes only to a gateway whose certificate is trusted', async (t) => {
  const site = createSite(t);
  const tls = { certificate: site.write('cert.pem', ''), key: site.write('key.pem', '') };
  const request = `req -x509 -newkey ed25519 -nodes -subj /CN=postern
    -addext subjectAltName=IP:127.0.0.1`.split(/\s+/);
  request.push('-out', tls.certificate, '-keyout', tls.key);
  execFileSync('openssl', request, { stdio: 'pipe' });
  const { url } = await site.start(allowAll({ pup: site.puppet() }, { tls }));
  const token = await site.token('agent');
  const call = (...more) => {
    const args = ['pup', '--url', url, ...more];
    return new StdioAgent(site, token, { era: 'stateless', args }).call('say');
  };
  assert.match((await call()).error.message, /Nothing was sent.*certificate/);
  assert.ok((await call('--ca', tls.certificate)).result);
});

test('plain files serve as stdin, and a slow reader loses nothing', async (t) => {
  const { site, token } = await setUp(t);
  const writer = new RawAgent(null, null, { era: 'stateless' });
  const call = () => writer.body('tools/call', { name: 'pup__big', arguments: { bytes: 2e6 } });
  const input = site.write('input', Array.from({ length: 20 }, call).join('\n'));
  const script = '"$0" connect < "$1" | (sleep 2; cat)';
  const output = execFileSync('sh', ['-c', script, path.join(BUILD, 'postern'), input], {
    env: { PATH: process.env.PATH, POSTERN_TOKEN: token, POSTERN_STATE: site.state },
    maxBuffer: Infinity,
    timeout: 60000,
  });
  const sizes = `${output}`.trim().split('\n').map((line) => textOf(JSON.parse(line)).length);
  assert.deepEqual(sizes, Array(20).fill(2e6));
});

test('a token file is read as people save it, and bad usage is explained', async (t) => {
  const { site, token, agent: connect } = await setUp(t, { era: 'stateless' });
  const args = ['--token-file', site.write('token', `\ufeff${token}\r\n`)];
  const agent = connect({ args, env: { POSTERN_TOKEN: 'overridden' } });
  assert.equal(textOf(await agent.call('pup__say', { text: 'hi' })), 'hi');

  for (const [words, why] of [
    [[], /give a token/],
    [['--token-file', 'absent'], /absent.*No such file/],
    [['--token-file', site.write('two', `${token}\r\nX-Other: 1`)], /must hold one token/],
    [['--token-file', site.write('wide', Buffer.from(token, 'utf16le'))], /ASCII or UTF-8/],
    [[...args, '--url', 'http://gateway.invalid/mcp'], /needs https/],
    [[...args, '--url', 'ftp://127.0.0.1/mcp'], /takes an address/],
  ]) {
    const { status, stdout, stderr } = await site.run(['connect', ...words]);
    assert.deepEqual({ status, stdout }, { status: 2, stdout: '' });
    assert.match(stderr, why);
    assert.ok(!stderr.includes(token));
  }
});

for (const { user, skip } of USERS) {
  test(`${user}: several at once start one gateway, detached and clean`, { skip }, async (t) => {
    const site = createSite(t, { user });
    site.setPolicy(allowAll({ pup: site.puppet() }));
    const token = await site.token('agent');
    stopDetachedGateway(site);
    const agents = Array.from({ length: 4 }, () => new StdioAgent(site, token).greet());
    for (const agent of agents) assert.ok((await agent.call('pup__say')).result);
    for (const agent of agents) await agent.end();

    const log = fs.readFileSync(path.join(site.state, 'gateway.log'), 'utf8');
    assert.equal(log.match(/serving |cannot start/g).length, 1, log);
    const pid = runningGateway(site);
    const proc = (name) => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
    assert.equal(Number(proc('stat').split(') ')[1].split(' ')[3]), pid);
    if (process.getuid() !== 0) return; // only root may look further into it
    const names = proc('environ').split('\0').filter(Boolean).map((entry) => entry.split('=')[0]);
    assert.deepEqual(names, ['HOME', 'PATH']);
    assert.equal(fs.readlinkSync(`/proc/${pid}/cwd`), '/');
    assert.equal(fs.readlinkSync(`/proc/${pid}/fd/0`), '/dev/null');
  });
}

test('a gateway that stays away is replaced once a request needs it', async (t) => {
  const { site, gateway, agent: connect } = await setUp(t);
  stopDetachedGateway(site);
  const agent = connect().greet();
  await agent.call('pup__say');
  await gateway.stop();
  assert.equal(textOf(await agent.call('pup__say', { text: 'back' })), 'back');
  await agent.end();
});

test('the gateway takes no loose umask, and its log is cut to the newest lines', async (t) => {
  const site = createSite(t);
  site.setPolicy(allowAll({ pup: site.puppet() }));
  const token = await site.token('agent');
  stopDetachedGateway(site);
  const umask = process.umask(0);
  const first = new StdioAgent(site, token);
  process.umask(umask);
  const { result } = await first.greet().answer(1);
  assert.ok(result);
  await first.end();
  const pid = runningGateway(site);
  const read = (file) => fs.readFileSync(file, 'utf8');
  const launcher = parseInt(read(`/proc/${pid}/task/${pid}/children`));
  assert.match(read(`/proc/${launcher}/status`), /Umask:\s00[2367]{2}/);

  const log = path.join(site.state, 'gateway.log');
  fs.appendFileSync(log, `${'an old line\n'.repeat(400_000)}the newest\n`);
  await new StdioAgent(site, token).end();
  assert.ok(fs.statSync(log).size <= 2 ** 20);
  assert.ok(read(log).startsWith('an old line\n') && read(log).endsWith('the newest\n'));
});

test('it says why no gateway could be started', async (t) => {
  const site = createSite(t);
  site.setPolicy(allowAll({ pup: site.puppet() }));
  const env = { POSTERN_TOKEN: await site.token('agent') };
  site.setPolicy('serverz: {}');
  const { status, stdout, stderr } = await site.run(['connect'], { env });
  assert.deepEqual({ status, stdout }, { status: 2, stdout: '' });
  assert.match(stderr, /policy.yaml:1:1: .*serverz/);
});
