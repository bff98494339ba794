// Many servers behind /mcp: their names, their URIs, and what is remembered of them.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ERAS, createSite, textOf } from './harness.js';
import {
  allowing,
  answerTo,
  changesOn,
  expectOn,
  libraries,
  resultOf,
  serverWatches,
  updatesOn,
  urisOf,
  watch,
} from './harness/library.js';
import { jsonFrom, protocolError } from './harness/observe.js';

const SERVERS = ['old', 'new'];
const SHARED = 'note://open/a';
const WEB = 'https://example.test/page';
const at = (server, uri) => `${uri}#postern=${server}`;

const site = createSite({ after });
let gateway, token;

before(async () => {
  const deny = [
    { server: 'old', resources: ['note://closed/*'], tools: ['denied.tool'] },
    { server: '*', resources: ['note://open/secret'] },
  ];
  gateway = await site.start(allowing(libraries(site), {}, { deny }));
  token = await site.token('agent');
});

const read = async (agent, uri) => (await resultOf(agent, 'resources/read', { uri })).contents[0];

for (const era of ERAS) {
  describe(`a ${era} client at /mcp`, () => {
    const connect = () => gateway.raw(token, { era });

    test('gets portable names that lead to the right tool, whatever is added', async () => {
      const agent = await connect();
      const long = ['1', '2'].map((end) => end.padStart(90, 'x'));
      const add = ['a.b', 'a/b', 'a_b', 'süß 😀', '_a__b', 'a-0123abcd', ...long];
      for (const server of SERVERS) {
        await agent.call(`${server}__change_tools`, { remove: add });
        const earlier = await agent.tools();
        await agent.call(`${server}__change_tools`, { add });
        const later = await agent.tools();
        assert.ok(earlier.every((name) => later.includes(name)));
        const added = later.filter((name) => !earlier.includes(name));
        for (const name of added) assert.match(name, /^[\w-]{1,50}$/);
        const reached = await Promise.all(added.map((name) => jsonFrom(agent, name)));
        assert.deepEqual(
          reached.map(({ params }) => params.name),
          add,
        );
        assert.equal(added[0], `${server}__a_b-2e7336dc`);
      }
    });

    test('cannot reach a denied tool by its shortened name', async () => {
      const agent = await connect();
      const add = ['denied.tool'];
      for (const server of SERVERS) await agent.call(`${server}__change_tools`, { add });
      const [allowed, ...others] = (await agent.tools()).filter((name) => name.includes('denied'));
      assert.deepEqual(others, []);
      const answer = await agent.call(allowed.replace('new', 'old'));
      assert.equal((await protocolError(site, answer, /^Unknown tool/)).tool, 'denied.tool');
      for (const name of ['say', 'absent__say', 'old__say-00000000']) {
        await protocolError(site, await agent.call(name), /^Unknown tool/);
      }
    });

    test('reaches each server by its prompts, templates and a URI that they share', async () => {
      const client = await gateway.sdk(token, { era });
      const uris = (await client.listResources()).resources.map(({ uri }) => uri);
      const { resourceTemplates } = await client.listResourceTemplates();
      for (const server of SERVERS) {
        const uri = at(server, SHARED);
        const content = { uri, text: `${server} has ${SHARED}` };
        assert.ok(uris.includes(uri));
        assert.deepEqual((await client.readResource({ uri })).contents, [content]);
        const { messages } = await client.getPrompt({ name: `${server}__greet` });
        assert.deepEqual(messages[1].content.resource, content);

        const template = at(server, 'note://open/{id}');
        assert.ok(resourceTemplates.some(({ uriTemplate }) => uriTemplate === template));
        const ref = { type: 'ref/resource', uri: template };
        const { completion } = await client.complete({ ref, argument: { name: 'id', value: '' } });
        assert.deepEqual(completion.values, ['a', `${server}:note://open/{id}`]);
        assert.match(client.getInstructions(), new RegExp(`${server}__NAME\n\nAsk ${server}\\.`));
      }
    });

    test('follows links and pages back to the server that gave them', async () => {
      const agent = await connect();
      for (const server of SERVERS) {
        const uris = [SHARED, 'note://open/a#part', at('old', SHARED), at('old', WEB), WEB];
        const content = uris.map((uri) => ({ type: 'resource_link', name: 'link', uri }));
        const text = `{"jsonrpc":"2.0","id":$ID,"result":${JSON.stringify({ content })}}`;
        const links = (await agent.call(`${server}__raw`, { text })).result.content;
        assert.equal(links.pop().uri, WEB);
        for (const [i, { uri }] of links.entries()) {
          assert.equal((await read(agent, uri)).text, `${server} has ${uris[i]}`);
        }

        const app = { name: 'app', inputSchema: {}, _meta: { ui: { resourceUri: 'ui://page' } } };
        await agent.call(`${server}__change_tools`, { add: [app] });
        const { tools } = await resultOf(agent, 'tools/list');
        const { resourceUri } = tools.find(({ name }) => name === `${server}__app`)._meta.ui;
        assert.match(resourceUri, /^ui:\/\//);
        assert.equal((await read(agent, resourceUri)).text, `${server} has ui://page`);
      }
    });

    test('may use a plain URI where only one server can be meant', async () => {
      const agent = await connect();
      for (const [uri, server] of [
        ['note://open/only-old', 'old'],
        ['old://by-template', 'old'],
        ['note://closed/b', 'new'],
      ]) {
        assert.deepEqual(await read(agent, uri), { uri, text: `${server} has ${uri}` });
      }
      const refusal = (uri) => answerTo(agent, 'resources/read', { uri });
      await protocolError(site, await refusal(SHARED), /^Several servers .* #postern=SERVER/);
      const denied = ['note://open/secret', at('old', 'note://closed/b')];
      for (const uri of ['none://x', at('absent', SHARED), ...denied]) {
        await protocolError(site, await refusal(uri), /^Unknown resource/);
      }
    });

    test('gets updates under the URIs that it asked for', async (t) => {
      const own = createSite(t);
      const started = await own.start(allowing(libraries(own)));
      const agent = await started.raw(await own.token('agent'), { era });
      const uris = ['old://x', at('old', 'old://x'), at('old', SHARED), at('new', WEB)];
      const stream = await watch(agent, uris);
      assert.deepEqual(stream.accepted, uris);
      await serverWatches(agent, [WEB], 'new__');
      await agent.call('new__touch', { uri: SHARED });
      for (const uri of ['old://x', SHARED]) await agent.call('old__touch', { uri });
      await agent.call('new__touch', { uri: WEB });
      await expectOn(stream, updatesOn, uris);
    });
  });
}

describe('a server', { concurrency: true }, () => {
  const missingFrom = ({ _meta }) => _meta?.['postern/unavailable'] ?? {};

  test('that is broken or slow is left out and named, and announced when it comes', async (t) => {
    const own = createSite(t);
    const servers = {
      good: own.puppet({ library: 'good' }),
      broken: own.puppet({ start: 'exit' }),
      slow: own.puppet({ library: 'slow', 'start-delay': 11_000 }),
    };
    const started = await own.start(allowing(servers));
    const agent = await started.raw(await own.token('agent'), { era: 'stateless' });
    const stream = await watch(agent);
    const lists = ['prompts', 'resources', 'tools'];
    for (const result of await Promise.all(lists.map((list) => resultOf(agent, `${list}/list`)))) {
      assert.deepEqual(Object.keys(missingFrom(result)), ['broken', 'slow']);
      assert.match(missingFrom(result).slow, /not answered yet/);
      assert.match(JSON.stringify(result), /good__|postern=good/);
    }
    await expectOn(stream, (heard) => changesOn(heard).sort(), lists);
    assert.ok((await agent.tools()).includes('slow__say'));
  });

  test('whose list fails or never ends is named until it is mended', async () => {
    const agent = await gateway.raw(token);
    const single = await gateway.raw(token, { server: 'old' });
    for (const [how, why] of Object.entries({ error: /the shelf fell/, endless: /5000 pages/ })) {
      await single.call('break_list', { how });
      const result = await resultOf(agent, 'resources/list');
      assert.match(missingFrom(result).old, why);
      assert.doesNotMatch(JSON.stringify(result.resources), /postern=old/);
      await protocolError(site, await answerTo(single, 'resources/list'), why);
    }
    const stream = await watch(agent);
    await single.call('break_list');
    assert.ok((await urisOf(single)).includes(SHARED));
    await expectOn(stream, changesOn, ['resources']);
  });

  test('that is always slow to list resources is listed by its last answer', async (t) => {
    const own = createSite(t);
    const started = await own.start(
      allowing({ slow: own.puppet({ library: 'slow', 'list-delay': 8500 }) }),
    );
    const ownToken = await own.token('agent');
    assert.ok((await urisOf(await started.raw(ownToken, { server: 'slow' }))).includes(SHARED));
    assert.ok((await urisOf(await started.raw(ownToken))).includes(at('slow', SHARED)));
  });

  test('that is known is not started to be listed, but only for the same caller', async (t) => {
    const own = createSite(t);
    const policy = allowing(libraries(own));
    policy.clients.second = policy.clients.agent;
    const earlier = await own.start(policy);
    const ownToken = await own.token('agent');
    const first = await earlier.raw(ownToken);
    for (const server of SERVERS) await first.call(`${server}__change_tools`, { add: ['mine'] });
    const [tools, prompts] = [await first.tools(), await resultOf(first, 'prompts/list')];
    const starts = (count) => own.auditRows('SELECT * FROM sandboxes', count);
    await starts(2);
    await earlier.kill();

    const later = await own.start();
    for (const era of ERAS) {
      const agent = await later.raw(ownToken, { era });
      const greeting = agent.greeting?.message.result ?? (await resultOf(agent, 'server/discover'));
      assert.match(greeting.instructions, /Ask old[^]*Ask new/);
      assert.deepEqual(await agent.tools(), tools);
      assert.deepEqual((await resultOf(agent, 'prompts/list')).prompts, prompts.prompts);
    }
    for (const other of [['second'], ['agent', '--user', 'other']]) {
      const agent = await later.raw(await own.token(...other), { server: 'old' });
      assert.ok(!(await agent.tools()).includes('mine'));
    }
    assert.equal((await starts(4)).length, 4);

    // Neither a new configuration nor a running server is held to what was remembered.
    const agent = await later.raw(ownToken);
    const stream = await watch(agent);
    assert.equal(textOf(await agent.call('new__say', { text: 'hi' })), 'hi');
    await expectOn(stream, changesOn, ['tools']);
    policy.servers.old.env = { CHANGED: 'yes' };
    assert.ok(await later.reload(policy));
    assert.deepEqual(await agent.tools(), tools.filter((name) => !name.endsWith('mine')));
  });
});
