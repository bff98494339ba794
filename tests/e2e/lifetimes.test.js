// `instance: session` and `call`, warm spares, and the caps on instances.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ERAS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { instanceOf, jsonFrom, protocolError, statusOf } from './harness/observe.js';

const NOTE = { path: '/run/postern/home/note', text: 'mine' };

async function start(t, entry, more) {
  const site = createSite(t);
  const policy = allowAll({ pup: site.puppet({}, entry) }, more);
  site.setPolicy(policy);
  const token = await site.token('agent');
  const gateway = await site.start();
  const instances = async () => (await statusOf(site)).instances;
  const waitFor = (what, states) =>
    waitUntil(async () => (await instances()).map(({ state }) => state).sort().join() === states, what);
  return { site, gateway, policy, token, instances, waitFor, agent: (options) => gateway.raw(token, options) };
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
});
