// Sampling, elicitation and roots, in all four pairings of eras.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import * as handshakeTypes from '@modelcontextprotocol/sdk/types.js';
import { ERAS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { jsonFrom, protocolError } from './harness/observe.js';

const ALL = ['elicitation', 'sampling', 'roots'];
const ABLE = { elicitation: { form: {}, url: {} }, sampling: {}, roots: { listChanged: true } };

const FORM = {
  method: 'elicitation/create',
  params: { message: 'Name?', requestedSchema: { type: 'object', properties: {} } },
};
const VISIT = {
  method: 'elicitation/create',
  params: { mode: 'url', message: 'Sign in', url: 'https://example.test/', elicitationId: 'v1' },
};
const SAMPLE = {
  method: 'sampling/createMessage',
  params: { messages: [{ role: 'user', content: { type: 'text', text: 'Hi' } }], maxTokens: 9 },
};
const ROOTS = { method: 'roots/list' };
const FILLED = { action: 'accept', content: { name: 'private-answer' } };
const SAMPLED = { role: 'assistant', content: { type: 'text', text: 'Hello' }, model: 'm' };

const uriOf = (path) => pathToFileURL(path).href;

async function start(t, era, entry = {}, flags = []) {
  const site = createSite(t);
  const puppet = site.puppet({}, entry);
  const args = [puppet.args[0].replace('puppet.js', 'asker.js'), era, ...flags];
  const folders = ['my project', 'my project/src', 'other'].map((name) => site.mkdir(name));
  const server = { ...puppet, args, read: [...puppet.read, folders[0]] };
  const policy = allowAll({ asker: server });
  const gateway = await site.start(policy);
  const token = await site.token('agent');
  const raw = (clientEra, capabilities = ABLE, as = token) =>
    gateway.raw(as, { era: clientEra, server: 'asker', capabilities });
  return { site, gateway, token, policy, folders, raw };
}

async function answeringClient({ gateway, token, folders }, era, asked = []) {
  const client = await gateway.sdk(token, { era, server: 'asker', capabilities: ABLE });
  const roots = [{ uri: uriOf(folders[1]), name: 'src' }, { uri: uriOf(folders[2]) }];
  for (const [schema, answer] of [
    [handshakeTypes.ElicitRequestSchema, FILLED],
    [handshakeTypes.CreateMessageRequestSchema, SAMPLED],
    [handshakeTypes.ListRootsRequestSchema, { roots }],
  ]) {
    client.setRequestHandler(era === 'handshake' ? schema : schema.shape.method.value, (request) => {
      asked.push(request);
      return answer;
    });
  }
  return client;
}

const answersOf = (result) => JSON.parse(textOf(result)).answers;
const ask = async (client, ...rounds) =>
  answersOf(await client.callTool({ name: 'ask', arguments: { rounds } }));

for (const [clientEra, serverEra] of ERAS.flatMap((a) => ERAS.map((b) => [a, b]))) {
  describe(`a ${clientEra} client and a ${serverEra} server`, { concurrency: true }, () => {
    test('several rounds of several questions are answered', async (t) => {
      const world = await start(t, serverEra, { may_ask: ALL });
      const asked = [];
      const client = await answeringClient(world, clientEra, asked);
      const answers = await ask(client, { a: FORM, b: SAMPLE, c: ROOTS }, { d: VISIT });
      const roots = [{ uri: uriOf(world.folders[1]), name: 'src' }];
      assert.deepEqual(answers, [{ a: FILLED, b: SAMPLED, c: { roots } }, { d: FILLED }]);
      assert.equal('elicitationId' in asked[3].params, clientEra === 'handshake');
      const { calls } = JSON.parse(textOf(await client.callTool({ name: 'report' })));
      assert.equal(calls, serverEra === 'handshake' ? 1 : 3);

      const rows = await world.site.auditRows("SELECT * FROM calls WHERE rule = 'may_ask'", 4);
      assert.ok(rows.every((row) => row.decision === 'allow' && row.server === 'asker'));
      await world.site.auditRows("SELECT 1 FROM calls WHERE tool = 'report'");
      const all = JSON.stringify(await world.site.audit('SELECT * FROM calls'));
      assert.doesNotMatch(all, /private-answer|requestState/);
    });

    test('by default sampling is refused, and roots come from the grants', async (t) => {
      const world = await start(t, serverEra);
      const asked = [];
      const client = await answeringClient(world, clientEra, asked);
      const roots = [{ uri: uriOf(world.folders[0]) }];
      assert.deepEqual(await ask(client, { a: ROOTS }, { b: ROOTS, c: FORM }), [
        { a: { roots } },
        { b: { roots }, c: FILLED },
      ]);
      const refused = await client.callTool({ name: 'ask', arguments: { rounds: [{ SAMPLE }] } });
      assert.ok(refused.isError);
      assert.match(textOf(refused), /does not let server .*asker.* ask for sampling/);
      assert.deepEqual(
        asked.map(({ method }) => method),
        [FORM.method],
      );
      const [row] = await world.site.auditRows("SELECT * FROM calls WHERE decision = 'deny'");
      assert.match(row.advice, /add sampling to the server's may_ask/);
      const { capabilities } = JSON.parse(textOf(await client.callTool({ name: 'report' })));
      assert.deepEqual(capabilities, { elicitation: { form: {}, url: {} }, roots: {} });
    });

    test('a client is never asked what it has not declared', async (t) => {
      const agent = await (await start(t, serverEra)).raw(clientEra, {});
      const params = { name: 'ask', arguments: { rounds: [{ FORM }] } };
      const reply = await agent.request('tools/call', params);
      assert.equal(reply.messages.length, 1);
      assert.match(reply.text, /capabilities that were not declared/);
      if (clientEra === 'handshake') return;
      assert.equal(reply.status, 400);
      assert.equal(reply.message.error.code, -32021);
      assert.deepEqual(reply.message.error.data.requiredCapabilities, { elicitation: { form: {} } });
    });
  });
}

describe('a parked call', { concurrency: true }, () => {
  async function parked(agent, args = { rounds: [{ FORM }] }) {
    const params = { name: 'ask', arguments: args };
    const { result } = (await agent.request('tools/call', params)).message;
    assert.equal(result.resultType, 'input_required');
    const [key] = Object.keys(result.inputRequests);
    const { requestState } = result;
    return { ...params, requestState, inputResponses: { [key]: FILLED } };
  }
  const retry = async (agent, params) => (await agent.request('tools/call', params)).message;

  test('is continued once, by its own principal with the same arguments', async (t) => {
    const { site, raw } = await start(t, 'handshake');
    const agent = await raw('stateless');
    const other = await raw('stateless', ABLE, await site.token('agent', '--user', 'other'));
    const params = await parked(agent);
    const forged = params.requestState.replace(/^1\.\d/, '1.9');
    for (const [by, changes] of [
      [other, {}],
      [agent, { arguments: { rounds: [] } }],
      [agent, { name: 'sleep' }],
      [agent, { requestState: forged }],
      [agent, { requestState: 7 }],
    ]) {
      await protocolError(site, await retry(by, { ...params, ...changes }), /was not issued/);
    }
    const again = await retry(agent, { ...params, inputResponses: {} });
    assert.deepEqual(Object.keys(again.result.inputRequests), Object.keys(params.inputResponses));
    const last = { ...params, requestState: again.result.requestState };
    assert.deepEqual(answersOf(await retry(agent, last)), [{ FORM: FILLED }]);
    for (const used of [params, last]) {
      await protocolError(site, await retry(agent, used), /is not sent again/);
    }
    assert.equal((await jsonFrom(agent, 'report')).calls, 1);
    const outcomes = "SELECT outcome FROM calls WHERE tool = 'ask' AND outcome <> 'error'";
    assert.deepEqual(
      (await site.auditRows(`${outcomes} ORDER BY id`, 3)).map((row) => row.outcome),
      ['input_required', 'input_required', 'ok'],
    );
  });

  test('keeps a reply that comes before the client does', async (t) => {
    const agent = await (await start(t, 'handshake')).raw('stateless');
    const params = await parked(agent, { rounds: [{ FORM }], impatient: 300 });
    await agent.call('sleep', { ms: 500 });
    assert.deepEqual(answersOf(await retry(agent, params)), []);
  });

  for (const [cause, entry, act, outcome] of [
    ['its time limit', { limits: { call: '1s' } }, () => {}, 'timeout'],
    ['a crash', {}, (agent) => agent.call('crash'), 'failed'],
    [
      'a reload that denies it',
      {},
      async (_, { gateway, policy }) => {
        const deny = [{ server: 'asker', tools: ['ask'], where: { wait: { equals: 0 } } }];
        await gateway.reload({ ...policy, deny });
        await gateway.reload(policy);
      },
      'cancelled',
    ],
  ]) {
    test(`ends with ${cause}`, async (t) => {
      const world = await start(t, 'handshake', entry);
      const agent = await world.raw('stateless');
      const params = await parked(agent, { rounds: [{ FORM }], wait: 0 });
      await act(agent, world);
      await world.site.auditRows(`SELECT 1 FROM calls WHERE tool = 'ask' AND outcome = '${outcome}'`);
      await protocolError(world.site, await retry(agent, params), /has ended/);
      assert.equal((await jsonFrom(agent, 'report')).cancelled, outcome === 'failed' ? 0 : 1);
    });
  }

  test('holds up no other call, and takes none of its questions', async (t) => {
    const agent = await (await start(t, 'handshake')).raw('stateless');
    const overlapping = agent.call('ask', { rounds: [{ FORM }], wait: 300 });
    await agent.call('sleep', { ms: 900 });
    assert.match(textOf(await overlapping), /take turns/);
    const first = await parked(agent, { rounds: [{ first: FORM }] });
    const second = await parked(agent, { rounds: [{ second: FORM }] });
    assert.deepEqual(answersOf(await retry(agent, second)), [{ second: FILLED }]);
    assert.deepEqual(answersOf(await retry(agent, first)), [{ first: FILLED }]);
  });

  test('lets the gateway stop cleanly', async (t) => {
    const { site, gateway, raw } = await start(t, 'handshake');
    await parked(await raw('stateless'));
    await gateway.stop();
    const [{ outcome }] = await site.audit("SELECT outcome FROM calls WHERE tool = 'ask'");
    assert.equal(outcome, 'cancelled');
  });
});

test('calls overlap until a question has no clear owner, and then take turns', async (t) => {
  const world = await start(t, 'handshake');
  const asked = [];
  const client = await answeringClient(world, 'handshake', asked);
  const call = (name, args) => client.callTool({ name, arguments: args });
  const together = () =>
    Promise.all([call('ask', { rounds: [{ FORM }], wait: 300 }), call('sleep', { ms: 900 })]);

  const [refused] = await together();
  assert.match(textOf(refused), /not clear whose client to ask/);
  assert.equal(asked.length, 0);
  assert.equal(JSON.parse(textOf(await call('report'))).mostRunning, 2);
  assert.deepEqual(answersOf((await together())[0]), [{ FORM: FILLED }]);
});

for (const serverEra of ERAS) {
  test(`only the session that was asked answers a ${serverEra} server`, async (t) => {
    const { token, raw } = await start(t, serverEra);
    const [agent, other] = [await raw('handshake'), await raw('handshake')];
    const params = { name: 'ask', arguments: { rounds: [{ FORM }] } };
    const stream = await agent.open(agent.body('tools/call', params));
    const { id } = await stream.waitFor(({ method }) => method === FORM.method);
    const respond = (by, answer) => by.post(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
    await respond(other, { result: { action: 'accept', content: { name: 'intruder' } } });
    const leak = await respond(agent, { result: { action: 'accept', content: { name: token } } });
    assert.equal(leak.status, 403);
    await respond(agent, { error: { code: -1, message: 'no thanks' } });
    await stream.finish();
    assert.doesNotMatch(stream.text, /intruder|pst_/);
    assert.match(stream.text, serverEra === 'handshake' ? /no thanks/ : /with an error/);
  });
}

test('a cancelled call withdraws its question', async (t) => {
  const agent = await (await start(t, 'handshake')).raw('handshake');
  const params = { name: 'ask', arguments: { rounds: [{ FORM }] } };
  const stream = await agent.open(agent.body('tools/call', params, 'mine'));
  const { id } = await stream.waitFor(({ method }) => method === FORM.method);
  const cancel = { method: 'notifications/cancelled', params: { requestId: 'mine' } };
  await agent.post(JSON.stringify({ jsonrpc: '2.0', ...cancel }));
  assert.deepEqual((await stream.finish()).message.params, { requestId: id });
  await waitUntil(async () => (await jsonFrom(agent, 'report')).running === 1, 'the tool to end');
});

test('a stateless server that only keeps state is called again, but not for ever', async (t) => {
  const agent = await (await start(t, 'stateless')).raw('handshake');
  assert.deepEqual(answersOf(await agent.call('ask', { rounds: [{}, {}] })), [{}, {}]);
  const endless = await agent.call('ask', { rounds: Array(101).fill({ ROOTS }) });
  assert.match(endless.error.message, /more than 100 rounds/);
  const unknown = await agent.call('ask', { rounds: [{ a: { method: 'tools/call' } }] });
  assert.match(unknown.error.message, /unknown kind of input/);
});

test('roots that a stateless client was not asked for cannot reach past the grants', async (t) => {
  const { folders, raw } = await start(t, 'stateless', { may_ask: ['roots'] });
  const agent = await raw('stateless');
  const params = { name: 'ask', arguments: { rounds: [{ a: ROOTS }] } };
  const { requestState } = (await agent.request('tools/call', params)).message.result;
  const roots = [`${uriOf(folders[1])}/%2e%2e/../other`, 'https://example.test/', uriOf(folders[0])];
  const inputResponses = { a: { roots: roots.map((uri) => ({ uri })) }, b: { Roots: [] } };
  const reply = await agent.request('tools/call', { ...params, requestState, inputResponses });
  assert.deepEqual(answersOf(reply.message), [
    { a: { roots: [{ uri: uriOf(folders[0]) }] }, b: { roots: [] } },
  ]);
});

test('a server that asks for roots as it starts comes to have the client’s', async (t) => {
  const world = await start(t, 'handshake', { may_ask: ['roots'] }, ['roots']);
  const asked = [];
  const client = await answeringClient(world, 'handshake', asked);
  await waitUntil(async () => {
    const { roots } = JSON.parse(textOf(await client.callTool({ name: 'report' })));
    return roots.length === 1 && roots[0].uri === uriOf(world.folders[1]);
  }, "the client's roots");
  const before = asked.length;
  await client.sendRootsListChanged();
  await waitUntil(() => asked.length > before, 'the server to ask again');
});

test('roots do not take the filesystem server beyond its arguments', async (t) => {
  const site = createSite(t);
  const [served, settings] = [site.mkdir('served'), site.mkdir('settings')];
  const files = site.npmServer('filesystem', [served], { read: [served, settings] });
  const agent = await (await site.start(allowAll({ files }))).raw(await site.token('agent'));
  await agent.tools();
  await waitUntil(async () => /from MCP roots/.test(await site.ok(['logs', 'files'])), 'its roots');
  const allowed = textOf(await agent.call('files__list_allowed_directories'));
  assert.deepEqual(allowed.split('\n').slice(1), [served]);
});

test('an error that asks for a visit is translated, and needs may_ask too', async (t) => {
  const failure = { code: -32042, data: { elicitations: [FORM.params, VISIT.params] } };
  const { raw } = await start(t, 'handshake');
  assert.equal((await (await raw('handshake')).call('fail', failure)).error.code, -32042);
  const { result } = await (await raw('stateless')).call('fail', failure);
  const [{ params }] = Object.values(result.inputRequests);
  assert.deepEqual(params, { mode: 'url', message: 'Sign in', url: VISIT.params.url });

  const closed = await start(t, 'handshake', { may_ask: [] });
  for (const era of ERAS) {
    const answer = await (await closed.raw(era)).call('fail', failure);
    await protocolError(closed.site, answer, /does not let server/);
    assert.doesNotMatch(JSON.stringify(answer), /example\.test/);
  }
});

describe('what may_ask and the limits do not allow', { concurrency: true }, () => {
  const asking = (...rounds) => ({ name: 'ask', arguments: { rounds } });
  const answer = (agent, id, result) => agent.post(JSON.stringify({ jsonrpc: '2.0', id, result }));

  test('a visit is refused however its code is spelled', async (t) => {
    const { site, raw } = await start(t, 'handshake', { may_ask: [] });
    const agent = await raw('handshake');
    const data = { elicitations: [VISIT.params] };
    for (const code of ['RAW:-32042.0', 'RAW:-3.2042e4', 'RAW:1,"code":-32042', '-32042']) {
      await protocolError(site, await agent.call('fail', { code, data }), /does not let server/);
    }
    assert.equal((await agent.call('fail', { code: 'ENOENT' })).error.code, 'ENOENT');
  });

  test('a visit cannot pass for a form', async (t) => {
    const agent = await (await start(t, 'stateless')).raw('stateless', { elicitation: {} });
    const a = { ...VISIT, params: { ...VISIT.params, mode: 'RAW:"form","mode":"url"' } };
    assert.match((await agent.call('ask', { rounds: [{ a }] })).error.message, /unknown kind/);
  });

  for (const era of ERAS) {
    test(`a ${era} server gets no answer once a reload forbids its question`, async (t) => {
      const { gateway, policy, raw } = await start(t, era, { may_ask: ALL });
      const agent = await raw('handshake');
      const stream = await agent.open(agent.body('tools/call', asking({ SAMPLE })));
      const { id } = await stream.waitFor(({ method }) => method === SAMPLE.method);
      const asker = { ...policy.servers.asker, may_ask: [] };
      await gateway.reload({ ...policy, servers: { asker } });
      await answer(agent, id, SAMPLED);
      await stream.finish();
      assert.match(stream.text, era === 'handshake' ? /the policy changed/ : /no longer lets/);
      assert.doesNotMatch(stream.text, /Hello/);
    });

    test(`a ${era} server gets the grants if the client takes no stream`, async (t) => {
      const { folders, raw } = await start(t, era, { may_ask: ['roots'] });
      const agent = await raw('handshake');
      const body = agent.body('tools/call', asking({ ROOTS }));
      const reply = await agent.post(body, { headers: { accept: 'application/json' } });
      const roots = [{ uri: uriOf(folders[0]) }];
      assert.deepEqual(answersOf(reply.message), [{ ROOTS: { roots } }]);
    });
  }

  test('a stateless client’s answer is refused once a reload forbids the question', async (t) => {
    const { site, gateway, policy, raw } = await start(t, 'stateless', { may_ask: ALL });
    const agent = await raw('stateless');
    const params = asking({ SAMPLE });
    const { requestState } = (await agent.request('tools/call', params)).message.result;
    await gateway.reload({ ...policy, servers: { asker: { ...policy.servers.asker, may_ask: [] } } });
    const inputResponses = { SAMPLE: SAMPLED };
    const reply = await agent.request('tools/call', { ...params, requestState, inputResponses });
    await protocolError(site, reply.message, /no longer lets/);
  });

  test('a round’s answers and roots are bounded', async (t) => {
    const { site, folders, raw } = await start(t, 'stateless', { may_ask: ['roots'] });
    const agent = await raw('stateless');
    const params = asking({ a: ROOTS });
    const { requestState } = (await agent.request('tools/call', params)).message.result;
    const retry = async (inputResponses) =>
      (await agent.request('tools/call', { ...params, requestState, inputResponses })).message;
    await protocolError(site, await retry({ ...Array(33).fill({ roots: [] }) }), /at most 32/);
    const roots = [{ uri: `${uriOf(folders[0])}/${'x'.repeat(20000)}` }];
    assert.deepEqual(answersOf(await retry({ a: { roots } })), [{ a: { roots: [] } }]);
  });

  test('answers that wait for a round count as buffered', async (t) => {
    const agent = await (await start(t, 'stateless')).raw('handshake');
    const stream = await agent.open(agent.body('tools/call', asking({ ...Array(8).fill(FORM) })));
    const { id } = await stream.waitFor(({ method }) => method === FORM.method);
    const large = { action: 'accept', content: { name: 'x'.repeat(40 << 20) } };
    let refused = false;
    for (let i = 0; i < 7 && !refused; i++) {
      const reply = await answer(agent, id + i, large);
      refused = reply.status === 429 || /too many bytes/.test(stream.text);
    }
    assert.ok(refused);
  });

  test('a call does not wait for its turn for ever', async (t) => {
    const agent = await (await start(t, 'handshake', { limits: { call: '2s' } })).raw('handshake');
    await agent.call('report');
    const wanting = agent.call('ask', { rounds: [{ FORM }], wait: 400 });
    await Promise.all([wanting, agent.call('sleep', { ms: 900 })]);
    const queue = await Promise.all([1, 2, 3, 4].map(() => agent.call('sleep', { ms: 1500 })));
    assert.ok(queue.some(({ error }) => /was busy.*was not sent/.test(error?.message)));
  });
});

for (const serverEra of ERAS) {
  test(`a ${serverEra} server's multi-select form reaches no 2025-06-18 client`, async (t) => {
    const { site, gateway, token } = await start(t, serverEra);
    const properties = { tags: { type: 'array', items: { type: 'string', enum: ['a', 'b'] } } };
    const params = { message: 'Tags?', requestedSchema: { type: 'object', properties } };
    const options = { revision: '2025-06-18', server: 'asker', capabilities: { elicitation: {} } };
    const agent = await gateway.raw(token, options);
    const answer = await agent.call('ask', { rounds: [{ a: { ...FORM, params } }] });
    assert.match(JSON.stringify(answer), /multi-select/);
    const [row] = await site.auditRows("SELECT * FROM calls WHERE method = 'elicitation/create'");
    assert.notEqual(row.decision, 'allow');
    const client = await answeringClient({ gateway, token, folders: ['/', '/', '/'] }, 'handshake');
    assert.deepEqual(await ask(client, { a: { ...FORM, params } }), [{ a: FILLED }]);
  });
}
