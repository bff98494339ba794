// Resources, templates, prompts and completions are under scopes, consent and audit, as tools are.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ERAS, createSite, textOf, waitUntil } from './harness.js';
import {
  PAIRINGS,
  allowing,
  answerTo,
  changesOn,
  expectOn,
  libraries,
  logOf,
  resultOf,
  urisOf,
  watch,
} from './harness/library.js';
import { logged, protocolError, statusOf } from './harness/observe.js';

const site = createSite({ after });
let gateway, token;

before(async () => {
  const rule = { resources: ['note://open/*'], prompts: ['greet'] };
  const deny = [
    { server: '*', resources: ['note://open/secret'] },
    { server: '*', prompts: ['greet'], where: { who: { equals: 'nobody' } } },
  ];
  gateway = await site.start(allowing(libraries(site), rule, { deny }));
  token = await site.token('agent');
});

const template = (uri) => ({ type: 'ref/resource', uri });
const prompt = (name) => ({ type: 'ref/prompt', name });
const completing = (ref) => ({ ref, argument: { name: 'id', value: '' } });
const OUTSIDE = ['note://closed/b', 'note://open/secret', 'note://open/../closed/b'];

for (const { era, server } of PAIRINGS) {
  describe(`a ${era} client of the ${server} server`, () => {
    const connect = () => gateway.raw(token, { era, server });
    const sent = (method) => JSON.stringify(logged(logOf(site, server), method));

    test('lists only what it may use, on one page', async () => {
      const client = await gateway.sdk(token, { era, server });
      const { resources, nextCursor } = await client.listResources();
      assert.deepEqual(
        resources.map(({ uri }) => uri),
        ['note://open/', 'note://open/a', `note://open/only-${server}`],
      );
      assert.equal(nextCursor, undefined);
      const { resourceTemplates } = await client.listResourceTemplates();
      assert.deepEqual(
        resourceTemplates.map(({ uriTemplate }) => uriTemplate),
        ['note://open/{id}'],
      );
      assert.deepEqual((await client.listPrompts()).prompts, [{ name: 'greet' }]);
      await assert.rejects(client.listResources({ cursor: '2' }), /Invalid cursor/);
      assert.equal(client.getInstructions(), `Ask ${server}.`);
    });

    test('reads, gets and completes, and each is recorded', async () => {
      const client = await gateway.sdk(token, { era, server });
      const uri = `note://open/${era}`;
      assert.deepEqual((await client.readResource({ uri })).contents, [
        { uri, text: `${server} has ${uri}` },
      ]);
      const { messages } = await client.getPrompt({ name: 'greet', arguments: { who: era } });
      assert.equal(messages[0].content.text, `${server} greets ${era}`);
      const argument = { name: 'who', value: era };
      assert.equal((await client.complete({ ref: prompt('greet'), argument })).completion.total, 3);
      const rows = await site.auditRows(
        `SELECT method, tool FROM calls WHERE server = '${server}' AND outcome = 'ok' AND
         rule NOT NULL AND (tool = '${uri}' OR arguments LIKE '%"${era}"%') ORDER BY id`,
        3,
      );
      assert.deepEqual(rows, [
        { method: 'resources/read', tool: uri },
        { method: 'prompts/get', tool: 'greet' },
        { method: 'completion/complete', tool: 'greet' },
      ]);
    });

    test('cannot tell a resource outside its scopes from a missing one', async () => {
      const agent = await connect();
      const missing = await answerTo(agent, 'resources/read', { uri: 'note://open/missing' });
      assert.equal(missing.error.code, era === 'handshake' ? -32002 : -32602);
      for (const uri of OUTSIDE) {
        const answer = await answerTo(agent, 'resources/read', { uri });
        assert.equal(answer.error.code, missing.error.code);
        const row = await protocolError(site, answer, /^Unknown resource/);
        assert.deepEqual([row.decision, row.server, row.tool], ['deny', server, uri]);
      }
      assert.doesNotMatch(sent('resources/read'), /closed|secret/);
    });

    test('gets no denied resource by reading its folder', async () => {
      const answer = await answerTo(await connect(), 'resources/read', { uri: 'note://open/' });
      assert.doesNotMatch(JSON.stringify(answer), /secret/);
      assert.equal((await protocolError(site, answer, /^Refused by policy/)).outcome, 'failed');
    });

    test('gets no prompt outside its scopes or conditions', async () => {
      const agent = await connect();
      const get = (name, who) => answerTo(agent, 'prompts/get', { name, arguments: { who } });
      await protocolError(site, await get('private', 'me'), /^Unknown prompt/);
      await protocolError(site, await get('greet', 'nobody'), /^Refused by policy/);
      assert.doesNotMatch(sent('prompts/get'), /private|nobody/);
    });

    test('is completed nothing outside its scopes', async () => {
      const agent = await connect();
      for (const ref of [prompt('private'), template('note://closed/{id}'), template('{id}')]) {
        const answer = await answerTo(agent, 'completion/complete', completing(ref));
        await protocolError(site, answer, /^Unknown (prompt|resource template)/);
      }
      assert.doesNotMatch(sent('completion/complete'), /private|closed/);

      const client = await gateway.sdk(token, { era, server });
      const complete = async (uri, more) =>
        (await client.complete({ ...completing(template(uri)), ...more })).completion;
      for (const uri of ['note://open/{id}', 'note://open/{+id}']) {
        assert.deepEqual(await complete(uri), { values: ['a', `${server}:${uri}`] });
      }
      const headed = (head) =>
        complete('note://open/{head}{id}', { context: { arguments: { head } } });
      assert.ok(!(await headed('')).values.includes('secret'));
      assert.equal((await headed('no-')).total, 3);
    });

    test('subscribes to nothing outside its scopes, and each refusal is recorded', async () => {
      const stream = await watch(await connect(), [...OUTSIDE, 'note://open/a']);
      assert.deepEqual(stream.accepted, ['note://open/a']);
      stream.close();
      const method = era === 'handshake' ? 'resources/subscribe' : 'subscriptions/listen';
      const rows = await site.auditRows(
        `SELECT tool FROM calls WHERE decision = 'deny' AND server = '${server}' AND
         method = '${method}' ORDER BY id`,
        OUTSIDE.length,
      );
      assert.deepEqual(
        rows.map(({ tool }) => tool),
        OUTSIDE,
      );
      const watching = sent('resources/subscribe') + sent('subscriptions/listen');
      assert.doesNotMatch(watching, /closed|secret/);
    });

    test('reaches no resource or prompt until a person consents', async (t) => {
      const own = createSite(t);
      const clients = { agent: { scopes: ['all'] } };
      const started = await own.start(allowing(libraries(own), {}, { clients }));
      const agent = await started.raw(await own.token('agent'), { era, server });
      const stream = await watch(agent);
      assert.equal((await resultOf(agent, 'prompts/list')).prompts.length, 2);
      const withheld = await resultOf(agent, 'resources/list');
      assert.deepEqual(withheld.resources, []);
      assert.match(withheld._meta['postern/unavailable'][server], /consented/);
      assert.equal((await statusOf(own)).awaited.length, 1);
      if (era === 'stateless') assert.deepEqual((await watch(agent, ['ui://page'])).accepted, []);

      const requests = Object.entries({
        'resources/read': { uri: 'note://open/a' },
        'prompts/get': { name: 'greet' },
        'completion/complete': completing(template('note://open/{id}')),
        ...(era === 'handshake' && { 'resources/subscribe': { uri: 'note://open/a' } }),
      });
      // A reply that waits has its head sent first.
      const replies = await Promise.all(requests.map((pair) => agent.open(agent.body(...pair))));
      for (const [method] of [...requests, ['resources/list']]) {
        assert.deepEqual(logged(logOf(own, server), method), [], method);
      }

      await own.ok(['consent', 'grant', 'agent', server]);
      for (const reply of replies) assert.ok((await reply.finish()).message.result, reply.text);
      await expectOn(stream, changesOn, ['resources']);
      assert.ok((await urisOf(agent)).includes('note://open/a'));
      await own.ok(['consent', 'revoke', 'agent', server]);
      await expectOn(stream, changesOn, ['resources', 'resources']);
      assert.deepEqual(await urisOf(agent), []);
    });
  });
}

for (const era of ERAS) {
  test(`a rate binds a ${era} client's subscriptions, but not their end`, async (t) => {
    const own = createSite(t);
    const started = await own.start(allowing(libraries(own), { rate: '2/h' }));
    const agent = await started.raw(await own.token('agent'), { era, server: 'old' });
    assert.deepEqual((await watch(agent, ['a:', 'b:', 'c:'])).accepted, ['a:', 'b:']);
    await protocolError(own, await answerTo(agent, 'resources/read', { uri: 'a:' }), /rate limit/);
    if (agent.session) await resultOf(agent, 'resources/unsubscribe', { uri: 'a:' });
  });
}

test('before consent, the folders that scopes grant are there but empty', async (t) => {
  const own = createSite(t);
  own.write('papers/secret', 'canary');
  own.write('drafts/secret', 'canary');
  const folders = [own.path('papers'), own.path('drafts')];
  const grants = { read: [folders[0], own.write('single', '')], write: [folders[1]] };
  const script = `const fs = require('fs');
    for (const folder of process.argv.slice(1)) {
      console.error('holds', JSON.stringify(fs.readdirSync(folder)));
      fs.writeFileSync(folder + '/litter', '');
    }`;
  const servers = {
    files: own.npmServer('filesystem', folders),
    peek: { ...own.puppet(), args: ['-e', script, ...folders] },
  };
  const clients = { agent: { scopes: ['all'] } };
  const started = await own.start(allowing(servers, grants, { clients }));
  const agent = await started.raw(await own.token('agent'), { era: 'stateless' });
  await waitUntil(async () => (await agent.tools()).includes('files__list_directory'));
  const seen = await waitUntil(async () => {
    const lines = (await own.ok(['logs', 'peek'])).match(/holds \[.*/g);
    return lines?.length >= 2 && lines;
  });
  assert.deepEqual(new Set(seen), new Set(['holds []']));

  await own.ok(['consent', 'grant', 'agent', 'files']);
  for (const path of folders) {
    assert.equal(textOf(await agent.call('files__list_directory', { path })), '[FILE] secret');
  }
});
