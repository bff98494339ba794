// What reaches a client besides answers, and what a client's leaving tells a server.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSite, textOf, waitUntil } from './harness.js';
import {
  PAIRINGS,
  allowing,
  answerTo,
  changesOn,
  expectOn,
  libraries,
  logOf,
  resultOf,
  serverWatches,
  updatesOn,
  urisOf,
  watch,
} from './harness/library.js';
import { jsonFrom, logged } from './harness/observe.js';

const META = 'io.modelcontextprotocol/';
const [A, B, FOLDER, SECRET] = ['a', 'b', '', 'secret'].map((name) => `note://open/${name}`);
const denying = (...resources) => ({ deny: [{ server: '*', resources }] });

const site = createSite({ after });
let gateway, token;

before(async () => {
  gateway = await site.start(allowing(libraries(site), {}, denying(SECRET)));
  token = await site.token('agent');
});

async function startAlone(t, { era, server }, more) {
  const own = createSite(t);
  const policy = allowing(libraries(own), {}, more);
  const started = await own.start(policy);
  const agent = await started.raw(await own.token('agent'), { era, server });
  return { own, policy, started, agent };
}

async function touch(agent, ...uris) {
  for (const uri of uris) await agent.call('touch', { uri });
}

async function leave(agent, stream) {
  if (agent.session) await agent.post(undefined, { method: 'DELETE' });
  stream.close();
}

for (const { era, server } of PAIRINGS) {
  describe(`a ${era} client of the ${server} server`, () => {
    const connect = () => gateway.raw(token, { era, server });

    test('gets progress under its own token, and only for its own call', async () => {
      async function run(steps, _meta) {
        const params = { name: 'progress', arguments: { steps, ms: 5 }, _meta };
        const { messages } = await (await connect()).request('tools/call', params);
        return messages.slice(0, -1).map((note) => note.params);
      }
      const same = { progressToken: 'same' };
      const steps = (...all) => all.map((progress) => ({ ...same, progress }));
      assert.deepEqual(await Promise.all([run(2, same), run(3, same), run(2)]), [
        steps(1, 2),
        steps(1, 2, 3),
        [],
      ]);
    });

    test('gets logs from its own level up', async () => {
      const levels = async (level) => {
        const agent = await connect();
        if (era === 'handshake') await resultOf(agent, 'logging/setLevel', { level });
        const _meta = era === 'stateless' ? { [`${META}logLevel`]: level } : {};
        const { messages } = await agent.request('tools/call', { name: 'log', _meta });
        return messages.slice(0, -1).map(({ params }) => params.level);
      };
      assert.equal((await levels('debug')).length, 8);
      assert.deepEqual(await levels('alert'), ['alert', 'emergency']);
      if (era === 'stateless') assert.deepEqual(await levels(undefined), []);
    });

    test("cancels in its era's way, and the server is told under its own id", async () => {
      const agent = await connect();
      const log = logOf(site, server);
      const _meta = { progressToken: 1 };
      const params = { name: 'progress', arguments: { ms: 600_000, era }, _meta };
      const reply = await agent.open(agent.body('tools/call', params, 'mine'));
      const { id } = logged(log).find((call) => call.params.arguments?.era === era);
      const told = () =>
        logged(log, 'notifications/cancelled').some((note) => note.params.requestId === id);
      reply.close();
      if (era === 'handshake') {
        await agent.call('sleep', { ms: 50 });
        assert.ok(!told(), 'a disconnect is no cancellation');
        const cancellation = { method: 'notifications/cancelled', params: { requestId: 'mine' } };
        await agent.post(JSON.stringify({ jsonrpc: '2.0', ...cancellation }));
      }
      await waitUntil(told);
      await site.auditRows(
        `SELECT * FROM calls WHERE server = '${server}' AND arguments LIKE '%"${era}"%' AND
         outcome = 'cancelled'`,
      );
    });

    test('hears of changes to lists, and then sees them', async () => {
      const agent = await connect();
      const stream = await watch(agent);
      const neighbour = server === 'old' ? 'new' : 'old';
      const other = await watch(await gateway.raw(token, { era, server: neighbour }));
      await agent.call('change_tools', { add: [era] });
      await agent.call('add', { list: 'prompts', item: era });
      await agent.call('add', { list: 'resources', item: `note://${era}` });
      assert.ok((await agent.tools()).includes(era));
      assert.equal((await resultOf(agent, 'prompts/list')).prompts.at(-1).name, era);
      assert.equal((await urisOf(agent)).at(-1), `note://${era}`);
      await expectOn(stream, changesOn, ['tools', 'prompts', 'resources']);
      assert.deepEqual(changesOn(other), []);
      for (const { params } of stream.messages) {
        assert.equal(params._meta?.[`${META}subscriptionId`], agent.session ? undefined : 'watch');
      }
    });

    test('gets updates for what it watches and may read, until it leaves', async () => {
      const [first, second, prober] = [await connect(), await connect(), await connect()];
      const [narrow, wide] = [await watch(first, [A]), await watch(second, [FOLDER, A])];
      await waitUntil(async () => (await jsonFrom(prober, 'watched')).length === 2);
      await touch(prober, SECRET, 'note://closed/b', `${A}b`, `${A}/part`, A);
      await expectOn(narrow, updatesOn, [`${A}/part`, A]);
      await expectOn(wide, updatesOn, [`${A}b`, `${A}/part`, A]);

      await leave(second, wide);
      await serverWatches(prober, [A]);
      if (era === 'handshake') await resultOf(first, 'resources/unsubscribe', { uri: A });
      else narrow.close();
      await serverWatches(prober, []);
    });

    test('keeps a subscription over a crash and reloads, until it is denied', async (t) => {
      const { own, policy, started, agent } = await startAlone(t, { era, server });
      const stream = await watch(agent, [A, B]);
      await agent.call('crash');
      // No call is needed to bring the server back.
      await own.auditRows(`SELECT * FROM sandboxes WHERE server = '${server}'`, 2);
      await serverWatches(agent, [A, B]);
      policy.servers[server].env = { CHANGED: 'yes' };
      assert.ok(await started.reload(policy));
      await serverWatches(agent, [A, B]);
      await touch(agent, A);
      await expectOn(stream, updatesOn, [A]);

      assert.ok(await started.reload({ ...policy, ...denying(A) }));
      await serverWatches(agent, era === 'handshake' ? [B] : []);
      await touch(agent, A, B);
      if (era === 'handshake') await expectOn(stream, updatesOn, [A, B]);
      else assert.equal((await stream.finish()).message.result.resultType, 'complete');
    });

    test('loses a subscription with its consent, and its stream with its token', async (t) => {
      const clients = { agent: { scopes: ['all'] } };
      const { own, agent } = await startAlone(t, { era, server }, { clients });
      const consent = (action) => own.ok(['consent', action, 'agent', server]);
      await consent('grant');
      const stream = await watch(agent, [A]);
      await serverWatches(agent, [A]);
      await consent('revoke');
      await consent('grant');
      await touch(agent, A);
      assert.deepEqual(await jsonFrom(agent, 'watched'), []);

      const renewed = await watch(agent, [B]);
      const [{ id }] = JSON.parse(await own.ok(['token', 'list', '--json']));
      await own.ok(['token', 'revoke', id]);
      await renewed.finish();
      assert.deepEqual(updatesOn(await stream.finish()), []);
    });
  });
}

for (const era of ['handshake', 'stateless']) {
  test(`a reload announces to a ${era} client only the lists that it changes`, async (t) => {
    const { own, policy, started, agent } = await startAlone(t, { era });
    const single = await started.raw(agent.token, { era, server: 'new' });
    for (const list of ['tools', 'prompts', 'resources', 'resources/templates']) {
      await resultOf(agent, `${list}/list`);
    }
    const [all, one] = [await watch(agent), await watch(single)];
    const deny = (rule) => started.reload({ ...policy, deny: [rule] });
    await started.reload();
    await started.reload({ ...policy, servers: { ...policy.servers, unused: own.puppet() } });
    await deny({ server: '*', tools: ['absent'], prompts: ['absent'], resources: ['absent:'] });
    await deny({ server: '*', tools: ['say'], where: { text: { equals: 'no' } } });
    await deny({ server: 'old', prompts: ['private'] });
    await deny({ server: 'old', prompts: ['private'], resources: ['old://*'] });
    await started.reload({ ...policy, scopes: { all: [policy.scopes.all[1]] } });
    await expectOn(all, changesOn, ['prompts', 'resources', 'tools', 'prompts', 'resources']);
    await single.call('change_tools');
    await expectOn(one, changesOn, ['tools']);
  });
}

test('a listener hears only of the lists that it names', async () => {
  const agent = await gateway.raw(token, { era: 'stateless', server: 'old' });
  const notifications = { promptsListChanged: true };
  const stream = await agent.open(agent.body('subscriptions/listen', { notifications }));
  await agent.call('change_tools');
  await agent.call('add', { list: 'prompts', item: 'greet' });
  await expectOn(stream, changesOn, ['prompts']);
  assert.deepEqual(stream.messages[0].params.notifications, notifications);
  assert.equal((await answerTo(agent, 'subscriptions/listen')).error.code, -32602);
});

test('a session hears of a change that came while its stream was down', async () => {
  const agent = await gateway.raw(token, { server: 'old' });
  (await agent.open()).close();
  await agent.call('sleep', { ms: 50 });
  await agent.call('change_tools');
  await expectOn(await agent.open(), changesOn, ['tools']);
});

test('a stateless server that ends its stream of changes is asked for another', async () => {
  const agent = await gateway.raw(token, { server: 'new' });
  const stream = await watch(agent, [A]);
  for (const cancel of [false, true]) {
    await serverWatches(agent, [A]);
    await agent.call('end_listens', { cancel });
  }
  await serverWatches(agent, [A]);
  await leave(agent, stream);
});

test('a watched server stays, and goes once its client has vanished', async (t) => {
  const own = createSite(t);
  const limits = { idle: '1s' };
  const started = await own.start(allowing({ old: own.puppet({ library: 'old' }, { limits }) }));
  const agent = await started.raw(await own.token('agent'), { server: 'old' });
  const stream = await watch(agent, [A]);
  const ended = 'SELECT * FROM sandboxes WHERE end_reason NOT NULL';
  await sleep(1500);
  assert.deepEqual(await own.audit(ended), []);
  stream.close();
  assert.equal((await own.auditRows(ended))[0].end_reason, 'it was idle');

  await agent.open();
  await own.auditRows('SELECT * FROM sandboxes', 2);
  await serverWatches(agent, [A]);
});

test('a session has at most 256 subscriptions', async () => {
  const agent = await gateway.raw(token, { server: 'new' });
  const subscribe = (i) => answerTo(agent, 'resources/subscribe', { uri: `note://${i}` });
  for (let i = 0; i < 256; i++) assert.ok((await subscribe(i)).result);
  assert.match((await subscribe(256)).error.message, /at most 256/);
  assert.ok((await subscribe(0)).result);
  await agent.post(undefined, { method: 'DELETE' });
});

test('a long call of either era becomes a stream with comments', async () => {
  const run = async (era) => {
    const agent = await gateway.raw(token, { era });
    const reply = await agent.open(agent.body('tools/call', { name: 'old__hang' }, 'long'));
    assert.match(reply.headers['content-type'], /^text\/event-stream/);
    await waitUntil(() => /^:/m.test(reply.text));
    assert.equal(textOf(await agent.call('old__say', { text: 'hi' })), 'hi');
    await leave(agent, reply);
  };
  await Promise.all(['handshake', 'stateless'].map(run));
});
