// `instance: session` and `call`, warm spares, and the caps on instances.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ERAS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { instanceOf, jsonFrom, protocolError, statusOf, toolRefusal } from './harness/observe.js';

const NOTE = { path: '/run/postern/home/note', text: 'mine' };
const URI = 'note://open/a';
const ELICIT = { method: 'elicitation/create', params: {} };
const WITH_RESOURCES = { scopes: { all: [{ server: 'pup', tools: ['*'], resources: ['*'] }] } };

const library = (entry) => (site) => site.puppet({ library: 'pup' }, entry);
const asker = (args, entry) => (site) => {
  const puppet = site.puppet({}, entry);
  return { ...puppet, args: [puppet.args[0].replace('puppet.js', 'asker.js'), ...args] };
};

// `entry` is added to a puppet's, or is a function that makes the whole entry.
async function start(t, entry, more) {
  const site = createSite(t);
  const pup = typeof entry === 'function' ? entry(site) : site.puppet({}, entry);
  const policy = allowAll({ pup }, more);
  site.setPolicy(policy);
  const token = await site.token('agent');
  const gateway = await site.start();
  const instances = async () => (await statusOf(site)).instances;
  const waitFor = (what, states) =>
    waitUntil(async () => (await instances()).map(({ state }) => state).sort().join() === states, what);
  return { site, gateway, policy, token, instances, waitFor, agent: (options) => gateway.raw(token, options) };
}

async function subscribed(world) {
  const agent = await world.agent();
  const stream = await agent.open();
  assert.ok((await agent.request('resources/subscribe', { uri: URI })).message.result);
  return { agent, stream };
}

describe('lifetimes', { concurrency: true }, () => {
  test('a session has a sandbox, HOME and tools of its own, until it ends', async (t) => {
    const world = await start(t, { instance: 'session' });
    const [one, two] = [await world.agent(), await world.agent()];
    const [mine, theirs] = [await one.open(), await two.open()];
    assert.equal(await instanceOf(one), await instanceOf(one));
    assert.notEqual(await instanceOf(one), await instanceOf(two));
    await one.call('pup__write_file', NOTE);
    assert.equal((await jsonFrom(one, 'pup__read_file', NOTE)).text, NOTE.text);
    assert.equal((await jsonFrom(two, 'pup__read_file', NOTE)).error, 'ENOENT');

    await one.call('pup__change_tools', { add: ['secret_plan'] });
    await mine.waitFor(({ method }) => method?.endsWith('list_changed'));
    assert.ok((await one.tools()).includes('pup__secret_plan'));
    for (const other of [two, await world.agent()]) {
      assert.ok(!(await other.tools()).includes('pup__secret_plan'));
    }
    assert.deepEqual(theirs.messages, []);

    await world.waitFor('only the two sessions to have instances', 'idle,idle');
    await one.post(undefined, { method: 'DELETE' });
    await world.waitFor('the ended session to lose its instance', 'idle');
  });

  for (const [instance, era] of [...ERAS.map((each) => ['call', each]), ['session', 'stateless']]) {
    test(`under instance: ${instance}, each call of a ${era} client is alone`, async (t) => {
      const world = await start(t, { instance });
      const agent = await world.agent({ era });
      await agent.call('pup__write_file', NOTE);
      assert.equal((await jsonFrom(agent, 'pup__read_file', NOTE)).error, 'ENOENT');
      const seen = await Promise.all([1, 2, 3].map(() => instanceOf(agent)));
      assert.equal(new Set(seen).size, 3);
      await protocolError(world.site, await agent.call('pup__crash'), /exited with status 1/);
      await world.waitFor('every instance to end', '');
    });
  }

  test('a parked call keeps its own sandbox', async (t) => {
    const world = await start(t, { instance: 'call' });
    const agent = await world.agent({ era: 'stateless', capabilities: { elicitation: {} } });
    const params = { name: 'pup__ask', arguments: { method: 'elicitation/create', params: {} } };
    const { inputRequests, requestState } = (await agent.request('tools/call', params)).message.result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'decline' } };
    const reply = await agent.request('tools/call', { ...params, requestState, inputResponses });
    assert.match(textOf(reply.message), /decline/);
    await world.waitFor('every instance to end', '');
  });

  test('a reload or a revocation ends sandboxes that are lent out', async (t) => {
    const { site, gateway, policy, agent, waitFor } = await start(t, { instance: 'session', warm: 1 });
    const client = await agent();
    const running = client.call('pup__hang');
    await waitFor('the call to run', 'busy,spare');
    policy.servers.pup.instance = 'call';
    await gateway.reload(policy);
    await protocolError(site, await running, /policy has changed/);
    const again = client.call('pup__hang');
    await waitFor('the call to run', 'busy,spare');
    await gateway.reload({ ...policy, scopes: { all: [] } });
    await protocolError(site, await again, /Unknown tool/);
    await waitFor('every instance to end', '');
  });

  test('a call between its rounds does not go on in the instance that answers lists', async (t) => {
    const { site, gateway, policy, agent } = await start(t, asker(['stateless']));
    const client = await agent({ capabilities: { elicitation: {} } });
    const params = { name: 'pup__ask', arguments: { rounds: [{ name: ELICIT }] } };
    const stream = await client.open(client.body('tools/call', params));
    const { id } = await stream.waitFor(({ method }) => method === ELICIT.method);
    policy.servers.pup.instance = 'call';
    await gateway.reload(policy);
    await client.post(JSON.stringify({ jsonrpc: '2.0', id, result: { action: 'decline' } }));
    await protocolError(site, await stream.waitFor(({ method }) => !method), /policy has changed/);
  });

  test("the instance that answers lists gets no session's roots", async (t) => {
    const world = await start(t, asker(['handshake', 'roots'], { instance: 'session', may_ask: ['roots'] }));
    const rooted = await world.agent({ capabilities: { roots: {} } });
    const stream = await rooted.open();
    world.policy.servers.pup.env = { CHANGED: 'so that it is listed anew' };
    await world.gateway.reload(world.policy);
    await (await world.agent()).tools();
    await world.waitFor('the instance to end', '');
    assert.deepEqual(stream.messages.filter(({ method }) => method === 'roots/list'), []);
  });

  test('a session that ends with a question open leaves nothing for a reload to trip over', async (t) => {
    const world = await start(t, asker(['handshake'], { instance: 'session', may_ask: ['roots'] }));
    const agent = await world.agent({ capabilities: { roots: {} } });
    await agent.call('pup__ask', { rounds: [{ roots: { method: 'roots/list' } }], impatient: 1 });
    await agent.post(undefined, { method: 'DELETE' });
    assert.ok(await world.gateway.reload({ ...world.policy, scopes: { all: [] } }));
    await world.waitFor('every instance to end', '');
  });

  test('a session keeps its sandbox however many others are opened', async (t) => {
    const world = await start(t, { instance: 'session' });
    const agent = await world.agent();
    const mine = await instanceOf(agent);
    for (let round = 0; round < 33; round++) await Promise.all(Array.from({ length: 32 }, () => world.agent()));
    assert.equal(await instanceOf(agent), mine);
  });

  test('a subscription follows its session when `instance` changes, and outlasts a reset', async (t) => {
    const world = await start(t, library(), WITH_RESOURCES);
    const { agent, stream } = await subscribed(world);
    for (const instance of ['session', 'client']) {
      world.policy.servers.pup.instance = instance;
      await world.gateway.reload(world.policy);
      assert.deepEqual(await jsonFrom(agent, 'pup__watched'), [URI]);
      await agent.call('pup__touch', { uri: `${URI}/${instance}` });
      await stream.waitFor(({ params }) => params?.uri?.startsWith(`${URI}/${instance}`));
    }
    await world.site.ok(['reset', 'pup']);
    await world.waitFor('the server to come back unasked', 'idle');
  });

  test("one call's crash shows in the status, and delays no other call", async (t) => {
    const { site, agent } = await start(t, { instance: 'call' });
    const client = await agent();
    for (let i = 0; i < 3; i++) await protocolError(site, await client.call('pup__crash'), /status 1/);
    assert.match((await statusOf(site)).failures[0].reason, /exited with status 1/);
    await instanceOf(client);
    assert.deepEqual((await statusOf(site)).failures, []);
  });

  test('a call that waits for a slow start is not refused for the requests made meanwhile', async (t) => {
    const world = await start(t, (site) => site.puppet({ 'start-delay': 7000 }, { instance: 'call' }));
    const agent = await world.agent({ era: 'stateless' });
    const waiting = agent.call('pup__say', { text: 'late' });
    const pinger = await world.agent();
    const pings = setInterval(() => pinger.request('ping').catch(() => {}), 200);
    assert.equal(textOf(await waiting.finally(() => clearInterval(pings))), 'late');
  });

  test('a server that cannot start is not started for every call', async (t) => {
    const broken = (site) => site.puppet({ start: 'exit' }, { instance: 'call' });
    const { site, agent } = await start(t, broken);
    const client = await agent({ era: 'stateless' });
    const starts = async () => (await site.audit('SELECT id FROM sandboxes')).length;
    await waitUntil(async () => {
      const before = await starts();
      await protocolError(site, await client.call('pup__say'), /exited with status 1/);
      return (await starts()) === before;
    }, 'a call to fail without a start');
    assert.match((await statusOf(site)).failures[0].reason, /exited with status 1/);
  });
});

describe('warm spares', { concurrency: true }, () => {
  test('are ready before the first request, used once, and replaced', async (t) => {
    const { site, agent, instances, waitFor } = await start(t, { instance: 'call', warm: 2 });
    await waitFor('two spares', 'spare,spare');
    const spares = (await instances()).map(({ pid }) => pid);
    const client = await agent({ era: 'stateless' });
    const seen = [await instanceOf(client), await instanceOf(client)];
    assert.notEqual(seen[0], seen[1]);
    await waitFor('two new spares', 'spare,spare');
    assert.ok((await instances()).every(({ pid }) => !spares.includes(pid)));
    const rows = await site.auditRows(
      "SELECT calls.time > sandboxes.time AS warm FROM calls JOIN sandboxes ON sandboxes.id = sandbox_id",
      2,
    );
    assert.ok(rows.every(({ warm }) => warm));
  });

  test('are not spent on a call that is refused', async (t) => {
    const scopes = { all: [{ server: 'pup', tools: ['*'], rate: '1/h' }] };
    const { site, agent, instances, waitFor } = await start(t, { instance: 'call', warm: 1 }, { scopes });
    const client = await agent({ era: 'stateless' });
    await instanceOf(client);
    await waitFor('a spare', 'spare');
    const [{ pid }] = await instances();
    await toolRefusal(site, await client.call('pup__say'), /rate limit/);
    await waitFor('a spare', 'spare');
    assert.equal((await instances())[0].pid, pid);
  });

  test('belong to one principal, and need its token and consent', async (t) => {
    const clients = { agent: { scopes: ['all'] } };
    const { site, instances, waitFor } = await start(t, { instance: 'session', warm: 1 }, { clients });
    assert.deepEqual(await instances(), []);
    await site.ok(['consent', 'grant', 'agent', 'pup']);
    await site.ok(['consent', 'grant', 'agent', 'pup', '--user', 'other']);
    await waitFor('a spare for the token holder', 'spare');
    await site.token('agent', '--user', 'other');
    await waitFor('a spare each', 'spare,spare');
    assert.equal(new Set((await instances()).map(({ user }) => user)).size, 2);
    await site.ok(['consent', 'revoke', 'agent', 'pup']);
    await waitFor("only the other's spare", 'spare');
    const tokens = JSON.parse(await site.ok(['token', 'list', '--json']));
    await site.ok(['token', 'revoke', tokens.find(({ user }) => user === 'other').id]);
    await waitFor('no spare', '');
  });

  test('under instance: client, one stands in for a sandbox that has been reaped', async (t) => {
    const { agent, waitFor } = await start(t, { warm: 1, limits: { idle: '1s' } });
    await waitFor('a spare', 'spare');
    const client = await agent();
    const first = await instanceOf(client);
    await waitFor('another spare', 'spare');
    assert.notEqual(await instanceOf(client), first);
  });
});

describe('caps', { concurrency: true }, () => {
  for (const cap of ['per_principal', 'total']) {
    test(`at instances.${cap}, idle ones give way and busy ones do not`, async (t) => {
      const world = await start(t, { instance: 'session' }, { instances: { [cap]: 2 } });
      const otherToken = await world.site.token('agent', '--user', 'other');
      const [a, b] = [await world.agent(), await world.agent()];
      const [oldest, newer] = [await instanceOf(a), await instanceOf(b)];
      const c = await world.gateway.raw(cap === 'total' ? otherToken : world.token);
      await c.tools();
      await instanceOf(c);
      assert.equal(await instanceOf(b), newer);

      for (const agent of [b, c]) agent.call('pup__hang').catch(() => {});
      await world.waitFor('both to be busy', 'busy,busy');
      await protocolError(world.site, await a.call('pup__whoami'), /all (are )?busy/);
      await b.post(undefined, { method: 'DELETE' });
      assert.notEqual(await instanceOf(a), oldest);
    });
  }

  test("a principal's own idle instances give way before another's only one", async (t) => {
    const world = await start(t, { instance: 'session' }, { instances: { total: 3 } });
    const modest = await world.gateway.raw(await world.site.token('agent', '--user', 'other'));
    const kept = await instanceOf(modest);
    for (let i = 0; i < 4; i++) await instanceOf(await world.agent());
    assert.equal(await instanceOf(modest), kept);
  });

  test('a parked call goes on without a second place', async (t) => {
    const world = await start(t, { instance: 'call' }, { instances: { total: 1 } });
    const agent = await world.agent({ era: 'stateless', capabilities: { elicitation: {} } });
    const params = { name: 'pup__ask', arguments: ELICIT };
    const { inputRequests, requestState } = (await agent.request('tools/call', params)).message.result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'decline' } };
    const reply = await agent.request('tools/call', { ...params, requestState, inputResponses });
    assert.match(textOf(reply.message), /decline/);
  });

  test('a spare gives way while it is still starting, and comes back when there is room', async (t) => {
    const { site, gateway, policy, agent, waitFor } = await start(t, { instance: 'call' });
    const servers = { ...policy.servers, slow: site.puppet({ start: 'silent' }, { warm: 1 }) };
    await gateway.reload(allowAll(servers, { instances: { total: 1 } }));
    await waitFor('the spare', 'starting');
    const client = await agent({ era: 'stateless' });
    assert.equal(textOf(await client.call('pup__sleep', { ms: 500 })), 'awake');
    await waitFor('the spare again', 'starting');
  });

  test('a watched instance gives way last, and comes back when there is room', async (t) => {
    const world = await start(t, library({ instance: 'session' }), { ...WITH_RESOURCES, instances: { total: 2 } });
    const { agent } = await subscribed(world);
    const watched = await instanceOf(agent);
    const others = [await world.agent(), await world.agent()];
    for (const other of others) await instanceOf(other);
    assert.equal(await instanceOf(agent), watched);

    for (const other of others) other.call('pup__hang').catch(() => {});
    await world.waitFor('both to be busy', 'busy,busy');
    await others[0].post(undefined, { method: 'DELETE' });
    await world.waitFor('the watched one to come back', 'busy,idle');
  });
});
