// Every revision of the protocol with every other.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { createSite, textOf } from './harness.js';
import { allowing, resultOf } from './harness/library.js';
import { jsonFrom, protocolError } from './harness/observe.js';

const STATELESS = '2026-07-28';
const BATCHING = '2025-03-26';
const REVISIONS = ['2024-11-05', BATCHING, '2025-06-18', '2025-11-25', STATELESS];

const site = createSite({ after });
let gateway, token;

// Each server is named after its revision.
before(async () => {
  const servers = REVISIONS.map((era) => [era, site.puppet({ era, library: 'lib', page: 7 })]);
  const deny = [{ server: '*', tools: ['env'] }];
  gateway = await site.start(allowing(Object.fromEntries(servers), {}, { deny }));
  token = await site.token('agent');
});

const connect = (revision, server) =>
  gateway.raw(token, { era: revision === STATELESS ? 'stateless' : 'handshake', revision, server });

// The result that an agent gets when its server sends `result`.
async function relayed(agent, result) {
  const text = `{"jsonrpc":"2.0","id":$ID,"result":${JSON.stringify(result)}}`;
  return (await agent.call('raw', { text })).result;
}

for (const client of REVISIONS) {
  for (const server of REVISIONS) {
    test(`a ${client} client uses a ${server} server`, async () => {
      const agent = await connect(client, server);
      assert.equal(agent.revision, client);
      const greeting = agent.greeting?.message.result ?? (await resultOf(agent, 'server/discover'));
      assert.deepEqual(Object.keys(greeting.capabilities).sort(), [
        'completions',
        'logging',
        'prompts',
        'resources',
        'tools',
      ]);
      const tools = await agent.tools();
      assert.ok(tools.includes('say') && tools.includes('change_tools'), 'the first and last page');

      const { params } = await jsonFrom(agent, 'echo');
      const version = params._meta?.['io.modelcontextprotocol/protocolVersion'];
      assert.equal(version, server === STATELESS ? server : undefined);
      for (const [method, named] of [['resources/read', { uri: 'ui://page' }], ['prompts/list']]) {
        const { resultType, ttlMs, cacheScope } = await resultOf(agent, method, named);
        assert.deepEqual(
          [resultType, ttlMs, cacheScope],
          client === STATELESS ? ['complete', 0, 'private'] : [undefined, undefined, undefined],
        );
      }
    });
  }

  test(`a ${client} client gets newer content in a form that it knows`, async () => {
    const agent = await connect(client, STATELESS);
    const link = { type: 'resource_link', uri: 'note://open/a', name: 'a' };
    const audio = { type: 'audio', mimeType: 'audio/wav', data: 'AAAA' };
    const result = await relayed(agent, { content: [link, audio], structuredContent: [1], x: 1 });
    const [gotLink, gotAudio] = result.content;
    assert.deepEqual(client < '2025-06-18' ? JSON.parse(gotLink.text) : gotLink, link);
    if (client < BATCHING) assert.equal(gotAudio.resource.blob, audio.data);
    else assert.deepEqual(gotAudio, audio);
    assert.deepEqual(result.structuredContent, client === STATELESS ? [1] : { result: [1] });
    assert.equal(result.x, 1);

    const outputSchema = { type: 'array' };
    await agent.call('change_tools', { add: [{ name: 'rows', inputSchema: {}, outputSchema }] });
    const rows = (await resultOf(agent, 'tools/list')).tools.find(({ name }) => name === 'rows');
    assert.deepEqual(rows.outputSchema, client === STATELESS ? outputSchema : undefined);
  });

  test(`a ${client} client is refused unknown methods, the other era's, and tasks`, async () => {
    const agent = await connect(client, '2025-11-25');
    const foreign = client === STATELESS ? ['ping', 'logging/setLevel'] : ['subscriptions/listen'];
    for (const method of ['made/up', 'tasks/get', 'tasks/list', ...foreign]) {
      const { status, message } = await agent.request(method);
      assert.deepEqual([status, message.error.code], [client === STATELESS ? 404 : 200, -32601]);
      assert.equal((await protocolError(site, message, /^Method not found/)).method, method);
    }
    const echoed = await resultOf(agent, 'tools/call', { name: 'echo', task: { ttl: 1 } });
    assert.equal(JSON.parse(textOf(echoed)).params.task, undefined);

    const add = [{ name: 'chore', inputSchema: {}, execution: { taskSupport: 'required' } }];
    await agent.call('change_tools', { add });
    assert.ok(!(await agent.tools()).includes('chore'));
    await protocolError(site, await agent.call('chore'), /^Unknown tool/);
    assert.doesNotMatch(textOf(await agent.call('received')), /made\/up|tasks\//);
  });
}

const calling = (agent, id, name, args) => agent.body('tools/call', { name, arguments: args }, id);

for (const server of [BATCHING, '2025-11-25', STATELESS]) {
  test(`each element of a batch for a ${server} server is judged and recorded`, async () => {
    const agent = await connect(BATCHING, server);
    const elements = [
      calling(agent, 1, 'sleep', { ms: 30, text: 'batched' }),
      calling(agent, '1', 'env', { text: 'batched' }),
      '{"jsonrpc":"2.0","method":"notifications/initialized"}',
      agent.body('initialize', {}, 3),
      calling(agent, 4, 'say', { text: 'batched' }),
      '7',
    ];
    const answers = (await agent.post(`[${elements}]`)).message;
    const answer = (wanted) => answers.find(({ id }) => (id ?? null) === wanted);
    assert.equal(answers.length, 5);
    assert.deepEqual([answer(1), answer(4)].map(textOf), ['batched', 'batched']);
    await protocolError(site, answer('1'), /^Unknown tool/);
    await protocolError(site, answer(3), /part of a batch/);
    assert.equal(answer(null).error.code, -32600);
    const rows = await site.auditRows(
      `SELECT tool, outcome FROM calls WHERE server = '${server}' AND arguments LIKE '%batched%'
       AND outcome NOT NULL ORDER BY tool`,
      3,
    );
    assert.deepEqual(rows.map(Object.values), [
      ['env', 'refused'],
      ['say', 'ok'],
      ['sleep', 'ok'],
    ]);
    assert.ok((await jsonFrom(agent, 'received')).every((line) => !/^\[|"env"/.test(line)));
  });
}

test('a batch is refused if it is empty, too long, or of a revision that has none', async () => {
  const status = async (revision, count) => {
    const agent = await connect(revision, BATCHING);
    const elements = Array.from({ length: count }, (_, id) => calling(agent, id, 'say'));
    return (await agent.post(`[${elements}]`)).status;
  };
  assert.equal(await status(BATCHING, 100), 200);
  for (const count of [0, 101]) assert.equal(await status(BATCHING, count), 400);
  for (const revision of REVISIONS.slice(2)) assert.equal(await status(revision, 1), 400);
});

test("a server's batch is taken apart for clients of either era", async () => {
  const text = `[
    {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":$ID,"progress":1}},
    {"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"last"}]}}
  ]`.replaceAll('\n', '');
  for (const client of ['2025-11-25', STATELESS]) {
    const agent = await connect(client, BATCHING);
    const params = { name: 'raw', arguments: { text }, _meta: { progressToken: 'mine' } };
    const [progress, answer] = (await agent.request('tools/call', params)).messages;
    assert.deepEqual(progress.params, { progressToken: 'mine', progress: 1 });
    assert.equal(textOf(answer), 'last');
  }
});
