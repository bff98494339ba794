// Messages between clients and servers of both eras: what passes intact, and what is refused.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ERAS, allowAll, createSite, textOf } from './harness.js';

const SERVERS = ['old', 'new'];
const ODD_VALUES = String.raw`[1.0,1E+400,-0,12345678901234567890123,"\ud800","\u00e9é\/\u0000"]`;
const LONG_NAME = 'long_'.repeat(14);
const OUTPUT_SCHEMA = { type: 'object', properties: { n: { type: 'number' } } };
const marked = (type, header) => ({ type, 'x-mcp-header': header });
const ADDED_TOOLS = [
  'dotted.name:x',
  `${LONG_NAME}a`,
  `${LONG_NAME}b`,
  { name: 'rich', inputSchema: { type: 'object' }, outputSchema: OUTPUT_SCHEMA, novel: [1] },
  {
    name: 'routed',
    inputSchema: {
      type: 'object',
      properties: { region: marked('string', 'Region'), shard: marked('integer', 'Shard') },
    },
  },
];

const site = createSite({ after });
const agents = {};
let gateway, token;

before(async () => {
  const servers = { old: site.puppet({ page: 4 }), new: site.puppet({ era: 'stateless' }) };
  const deny = [{ server: 'old', tools: ['env'] }];
  gateway = await site.start(allowAll(servers, { deny }));
  token = await site.token('agent');
  for (const era of ERAS) agents[era] = await gateway.raw(token, { era });
  for (const server of SERVERS) {
    await agents.handshake.call(`${server}__change_tools`, { add: ADDED_TOOLS });
  }
});

// A call whose text has `replacement` where its arguments go.
function callWith(agent, name, replacement, id) {
  return agent.body('tools/call', { name, arguments: '@' }, id).replace('"@"', () => replacement);
}

async function assertNeverSent(text) {
  assert.ok(!textOf(await agents.handshake.call('old__received')).includes(text));
}

for (const era of ERAS) {
  test(`the ${era} SDK lists and calls at both endpoints, on servers of both eras`, async () => {
    const all = await gateway.sdk(token, { era });
    for (const server of SERVERS) {
      const one = await gateway.sdk(token, { era, server });
      for (const [client, name] of [
        [all, `${server}__say`],
        [one, 'say'],
      ]) {
        assert.ok((await client.listTools()).tools.some((tool) => tool.name === name));
        assert.equal(textOf(await client.callTool({ name, arguments: { text: 'hé' } })), 'hé');
      }
    }
  });

  for (const server of SERVERS) {
    test(`a ${era} client and the ${server} server get each other's bytes`, async () => {
      const agent = agents[era];
      const args = `{"odd": ${ODD_VALUES}}`;
      const body = callWith(agent, `${server}__echo`, `${args},"inner":1.50`);
      const seen = textOf((await agent.post(body.replace('{', '{"outer":2e0,'))).message);
      for (const part of [args, '"inner":1.50', '"outer":2e0']) assert.ok(seen.includes(part), seen);

      const parts = [`"structuredContent":{"odd": ${ODD_VALUES}}`, '"novel":1.50', '"k":0.10'];
      const result = `{"content":[],${parts[0]},${parts[1]},"_meta":{${parts[2]}}}`;
      const text = `{"outer":2e0,"jsonrpc":"2.0","id":$ID,"result":${result}}`;
      for (const id of ['0', '-7', '123456789012345678901234567890', '""', '"\\ud800\\u0041"']) {
        const call = callWith(agent, `${server}__raw`, JSON.stringify({ text }), '#');
        const reply = await agent.post(call.replace('"#"', id));
        for (const part of [...parts, '"outer":2e0', `"id":${id},`]) {
          assert.ok(reply.text.includes(part), `${part} in ${reply.text}`);
        }
        assert.equal(reply.message.result.resultType, era === 'stateless' ? 'complete' : undefined);
      }
    });
  }

  test(`${era}: a body saved with indents, CRLF and a BOM reaches the server`, async () => {
    const args = { text: 'a\r\nb', list: [1, 2] };
    const body = JSON.parse(callWith(agents[era], 'old__echo', JSON.stringify(args)));
    const saved = `\ufeff${JSON.stringify(body, null, 2).replaceAll('\n', '\r\n')}\r\n`;
    const headers = { 'mcp-method': 'tools/call', 'mcp-name': 'old__echo' };
    const { message } = await agents[era].post(saved, { headers });
    assert.deepEqual(JSON.parse(textOf(message)).params.arguments, args);
  });

  test(`${era}: megabytes pass both ways`, async () => {
    const text = 'é"\n😀0123456789'.repeat(250_000);
    assert.ok(textOf(await agents[era].call('new__say', { text })) === text);
  });

  test(`${era}: one page has every tool, whole, under a name that clients accept`, async () => {
    const { result } = (await agents[era].request('tools/list')).message;
    assert.equal(result.nextCursor, undefined);
    const names = result.tools.map(({ name }) => name);
    assert.equal(new Set(names).size, names.length);
    for (const name of names) assert.match(name, /^(old|new)__[\w-]{1,45}$/);
    const rich = result.tools.find(({ name }) => name === 'old__rich');
    assert.deepEqual(rich, { ...ADDED_TOOLS[3], name: 'old__rich' });

    const reached = [];
    for (const name of names.filter((each) => /^old__(dotted|long)/.test(each))) {
      reached.push(JSON.parse(textOf(await agents[era].call(name))).params.name);
    }
    assert.deepEqual(reached, ADDED_TOOLS.slice(0, 3));
    const direct = await gateway.raw(token, { era, server: 'old' });
    assert.ok((await direct.tools()).includes('dotted.name:x'));
  });

  test(`${era}: a hidden tool is neither listed nor callable, at either endpoint`, async () => {
    const direct = await gateway.raw(token, { era, server: 'old' });
    for (const [agent, prefix] of [
      [agents[era], 'old__'],
      [direct, ''],
    ]) {
      assert.ok(!(await agent.tools()).includes(`${prefix}env`));
      for (const name of ['env', 'ENV', 'env ', 'nothing']) {
        assert.match((await agent.call(prefix + name)).error.message, /^Unknown tool/);
      }
    }
  });

  test(`${era}: malformed messages are refused with their cause`, async () => {
    const agent = agents[era];
    const call = (args) => callWith(agent, 'old__say', args);
    const good = call('{"text":"MALFORMED"}');
    const beside = (key, member) => good.replace(`"${key}":`, `${member},"${key}":`);
    for (const [body, code, cause] of [
      ['', -32700, /cut short/],
      [good.slice(0, -1), -32700, /cut short/],
      [good + good, -32700, /more text/],
      [Buffer.from(call('{"text":"MALFORMED\xff"}'), 'latin1'), -32700, /UTF-8/],
      [call(`{"a":${'['.repeat(100_000)}`), -32700, /nested/],
      [beside('method', '"method":"ping"'), -32700, /repeated key/],
      [beside('name', '"n\\u0061me":"old__env"'), -32700, /repeated key/],
      [beside('text', '"text":1'), -32700, /repeated key/],
      [call('{"text":"MALFORMED","a":[{"b":1,"b":2}]}'), -32700, /repeated key/],
      [beside('method', '"Method":"ping"'), -32600, /only by case/],
      [beside('params', '"paramſ":{}'), -32600, /only by case/],
      [beside('name', '"Name":"env"'), -32600, /only by case/],
      [beside('name', '"name\\u0000x":"env"'), -32600, /only by case/],
      [beside('arguments', '"ARGUMENTS":{}'), -32600, /only by case/],
      [agent.body('tools/list', { _meta: { 'progressTo\u212Aen': 1 } }), -32600, /only by case/],
      [good.replace('"2.0"', '"1.0"'), -32600, /jsonrpc/],
      [good.replace(/"id":\d+/, '"id":null'), -32600, /"id"/],
      ['7', -32600, /object/],
      [call('["MALFORMED"]'), -32602, /arguments/],
      [good.replace('old__say', 'old__say\\u0000'), -32602, /NUL/],
      [good.replace('tools/call', 'Tools/Call'), -32601, /not found/],
    ]) {
      const { error } = (await agent.post(body)).message;
      assert.equal(error?.code, code, `${body.slice(0, 200)}: ${error?.message}`);
      assert.match(error.message, cause);
    }
    assert.equal((await agent.post(good.replace(/"id":\d+,/, ''))).status, 202);
    await assertNeverSent('MALFORMED');
  });

  test(`${era}: a header that contradicts the body is refused`, async () => {
    const params = { name: 'old__say', arguments: { text: 'CONTRADICTED' } };
    const missing = [{ 'mcp-method': null }, { 'mcp-name': null }, { 'mcp-protocol-version': null }];
    for (const headers of [
      { 'mcp-method': 'tools/list' },
      { 'mcp-name': 'old__echo' },
      { 'mcp-name': '=?base64?!?=' },
      ...(era === 'stateless' ? missing : []),
    ]) {
      const reply = await agents[era].request('tools/call', params, { headers });
      assert.deepEqual([reply.status, reply.message.error?.code], [400, -32020]);
    }
    await assertNeverSent('CONTRADICTED');
  });

  test(`${era}: a notification gets 202 with no body or type`, async () => {
    const reply = await agents[era].post('{"jsonrpc":"2.0","method":"notifications/novel"}');
    assert.deepEqual([reply.status, reply.text, reply.headers['content-type']], [202, '', undefined]);
  });
}

test('Mcp-Param headers must repeat the arguments that a tool marks', async () => {
  for (const [args, region, shard, status] of [
    ['{"region":"eu","shard":7}', 'eu', '7', 200],
    ['{"region":"é","shard":7}', '=?base64?w6k=?=', '7.0', 200],
    ['{}', null, null, 200],
    ['{"region":"eu"}', 'us', null, 400],
    ['{"region":"eu"}', null, null, 400],
    ['{"region":"eu"}', ['eu', 'us'], null, 400],
    ['{"region":"eu","Region":"us"}', 'eu', null, 400],
    ['{}', 'eu', null, 400],
    ['{"shard":9007199254740993}', null, '9007199254740992', 400],
  ]) {
    const headers = { 'mcp-param-region': region, 'mcp-param-shard': shard };
    const body = callWith(agents.stateless, 'new__routed', args);
    const reply = await agents.stateless.post(body, { headers });
    assert.equal(reply.status, status, `${args}: ${reply.text}`);
    assert.equal(reply.message.error?.code, status === 200 ? undefined : -32020);
  }
});

test('an unknown stateless revision is told the supported ones', async () => {
  const agent = await gateway.raw(token, { era: 'stateless', revision: '2099-01-01' });
  const { status, message } = await agent.request('tools/list');
  assert.deepEqual([status, message.error.code], [400, -32022]);
  assert.ok(message.error.data.supported.includes('2026-07-28'));
});

test('a token reaches neither a server nor the audit', async () => {
  const agent = agents.handshake;
  const another = await site.token('agent', '--user', 'another');
  const lookalike = `pst_${'ab'.repeat(32)}`;
  for (const params of [
    { name: 'old__say', arguments: { text: `Bearer ${token}.` } },
    { name: 'old__say', arguments: { [another]: 1 } },
    { name: 'old__say', _meta: { note: token } },
    { name: token },
    { name: 'old__say', arguments: { text: lookalike.repeat(1001) } },
  ]) {
    const { error } = (await agent.request('tools/call', params)).message;
    assert.match(error.message, /holds a token/);
  }
  await agent.request(token);
  const cut = token.slice(0, -1);
  assert.equal(textOf(await agent.call('new__say', { text: `cut ${cut}` })), `cut ${cut}`);
  await site.auditRows("SELECT * FROM calls WHERE arguments LIKE '%cut pst_***%'");
  const audit = JSON.stringify(await site.audit('SELECT * FROM calls'));
  for (const secret of [token, another].map((text) => text.slice(4, 40))) {
    assert.ok(!audit.includes(secret));
    await assertNeverSent(secret);
  }
});

test('a token is found wherever it stands, and near misses pass', async () => {
  const agent = agents.handshake;
  for (let shift = 0; shift < 64; shift++) {
    const args = `{"text":"${'a'.repeat(shift)}${token}abc"}`;
    const { error } = (await agent.post(callWith(agent, 'old__say', args, 1))).message;
    assert.match(error?.message, /holds a token/, `after ${shift} bytes`);
  }
  const text = 'pst_'.repeat(250_000);
  assert.ok(textOf(await agent.call('new__say', { text })) === text);
});

test('a message with too many keys is refused, inside a batch too', async () => {
  const agent = await gateway.raw(token, { revision: '2025-03-26' });
  const keys = Object.fromEntries(Array.from({ length: 2000 }, (_, i) => [`k${i}`, i]));
  const body = agent.body('ping', keys);
  for (const text of [body, `[${body}]`]) {
    assert.match((await agent.post(text)).text, /more than 1024 keys/);
  }
});

test('a slow call opens a stream before its answer, unless the client takes none', async () => {
  const agent = agents.stateless;
  const params = { name: 'old__sleep', arguments: { ms: 3500 } };
  const plain = agent.request('tools/call', params, { headers: { accept: 'application/json' } });
  const stream = await agent.open(agent.body('tools/call', { name: 'old__hang' }));
  assert.equal(stream.headers['content-type'], 'text/event-stream');
  stream.close();
  assert.equal((await plain).headers['content-type'], 'application/json');
  assert.equal(textOf((await plain).message), 'awake');
});
