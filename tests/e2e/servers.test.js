// Instances of servers: how they start, are shared and end, and what a bad one can cost.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ERAS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import {
  instanceOf,
  jsonFrom,
  logged,
  processesWith,
  protocolError,
  startCall,
  statusOf,
  waitForEnd,
} from './harness/observe.js';

const MIB = 1024 * 1024;

// The server `pup` is the one under test, and `good` is its neighbour.
async function setUp(t, { options, entry, more } = {}) {
  const site = createSite(t);
  const log = site.path('log', 'pup');
  const servers = { pup: site.puppet({ log, ...options }, entry), good: site.puppet() };
  const gateway = await site.start(allowAll(servers, more));
  const token = await site.token('agent');
  const agent = await gateway.raw(token, { era: 'stateless' });
  const fails = async (tool, args, pattern) =>
    protocolError(site, await agent.call(`pup__${tool}`, args), pattern);
  return { site, log, gateway, token, agent, fails };
}

const callsOf = (log, tool) => logged(log).filter(({ params }) => params.name === tool);

describe('instances', { concurrency: 2 }, () => {
  test('each user, client and server has one, started on demand with one handshake', async (t) => {
    const client = { scopes: ['all'], consent: 'granted' };
    const { site, log, gateway, token, agent } = await setUp(t, {
      more: { clients: { agent: client, second: client } },
    });
    assert.deepEqual((await statusOf(site)).instances, []);
    const shared = await Promise.all([1, 2, 3].map(() => instanceOf(agent)));
    assert.equal((await statusOf(site)).instances.length, 1);
    shared.push(await instanceOf(await gateway.raw(token)));
    shared.push(await instanceOf(await gateway.raw(await site.token('agent'))));
    assert.equal(new Set(shared).size, 1);
    assert.equal(logged(log, 'initialize').length, 1);

    const others = [await site.token('second'), await site.token('agent', '--user', 'ann')];
    const instances = [shared[0], await instanceOf(agent, 'good')];
    for (const other of others) {
      instances.push(await instanceOf(await gateway.raw(other, { era: 'stateless' })));
    }
    assert.equal(new Set(instances).size, 4);
    assert.equal(logged(log, 'initialize').length, 3);
  });

  test('an idle one is reaped, a busy one is not, and HOME outlasts both', async (t) => {
    const { site, gateway, agent } = await setUp(t, { entry: { limits: { idle: '300ms' } } });
    const path = `${(await jsonFrom(agent, 'pup__env')).HOME}/note`;
    await agent.call('pup__write_file', { path, text: 'kept' });
    assert.equal(textOf(await agent.call('pup__sleep', { ms: 1000 })), 'awake');
    await site.auditRows("SELECT * FROM sandboxes WHERE end_reason = 'it was idle'");
    await waitUntil(() => processesWith(gateway, 'puppet.js').length === 0);
    assert.deepEqual(await jsonFrom(agent, 'pup__read_file', { path }), { text: 'kept' });
  });

  test('known tools are listed after a restart without starting anything', async (t) => {
    const { site, gateway, token, agent } = await setUp(t, { options: { page: 4 } });
    await Promise.all([instanceOf(agent), instanceOf(agent, 'good')]);
    const tools = await agent.tools();
    assert.ok(tools.includes('pup__change_tools'));
    await gateway.stop();
    assert.deepEqual(await (await (await site.start()).raw(token)).tools(), tools);
    assert.deepEqual((await statusOf(site)).instances, []);
  });

  test('the end of a server ends its whole tree of processes', async (t) => {
    const site = createSite(t);
    const { command, args, read } = site.puppet();
    const script = 'sleep 1000 >/dev/null 2>&1 & exec "$@"';
    const pup = { command: '/bin/sh', args: ['-c', script, 'sh', command, ...args] };
    const gateway = await site.start(allowAll({ pup: { ...pup, read: [...read, command] } }));
    const agent = await gateway.raw(await site.token('agent'));
    await instanceOf(agent);
    const processes = processesWith(gateway, 'sleep\u00001000');
    await agent.call('pup__crash');
    await waitForEnd(processes);
  });

  for (const discover of ['error', 'silent', 'exit']) {
    test(`a server whose answer to server/discover is "${discover}" is served`, async (t) => {
      const { log, agent, fails } = await setUp(t, { options: { discover } });
      await fails('crash', {}, /status 1/);
      assert.ok(await instanceOf(agent));
      assert.equal(logged(log, 'server/discover').length, 1, 'its era is remembered');
    });
  }

  test('a stateless server serves both eras', async (t) => {
    const { log, gateway, token, agent } = await setUp(t, { options: { era: 'stateless' } });
    const instance = await instanceOf(agent);
    for (const era of ERAS) {
      assert.equal(await instanceOf(await gateway.raw(token, { era })), instance);
    }
    // One that is slow to start is sent both greetings.
    assert.ok(logged(log, 'server/discover').length > 0);
    assert.deepEqual(logged(log, 'notifications/initialized'), []);
  });
});

describe('a bad server', { concurrency: 2 }, () => {
  test('that crashes fails its calls, is reported, and gets none twice', async (t) => {
    const { site, log, agent, fails } = await setUp(t);
    const [first, neighbour] = await Promise.all([instanceOf(agent), instanceOf(agent, 'good')]);
    const { answer } = await startCall(agent, log, 'pup__hang');
    const row = await fails('crash', { status: 7, stderr: 'last words\n' }, /"pup" failed: .*7/);
    assert.equal(row.outcome, 'failed');
    await protocolError(site, await answer, /may have had its effect/);
    assert.match((await statusOf(site)).failures[0].reason, /status 7/);
    assert.match(await site.ok(['logs', 'pup']), /last words/);

    assert.notEqual(await instanceOf(agent), first);
    assert.equal(await instanceOf(agent, 'good'), neighbour);
    assert.deepEqual([callsOf(log, 'hang').length, callsOf(log, 'crash').length], [1, 1]);
    assert.deepEqual((await statusOf(site)).failures, []);
  });

  test('that keeps crashing is restarted with back-off', async (t) => {
    const { agent } = await setUp(t);
    await waitUntil(async () =>
      /started again in/.test((await agent.call('pup__crash')).error.message),
    );
    await waitUntil(async () => (await agent.call('pup__say')).result);
  });

  test('that hangs costs one call, and one that freezes is replaced', async (t) => {
    const { log, gateway, agent, fails } = await setUp(t, { entry: { limits: { call: '2s' } } });
    const first = await instanceOf(agent);
    assert.equal((await fails('hang', {}, /time limit of 2 s/)).outcome, 'timeout');
    assert.equal(await instanceOf(agent), first);
    assert.equal(logged(log, 'notifications/cancelled').length, 1);

    const processes = processesWith(gateway, 'puppet.js');
    await Promise.all([fails('freeze', {}, /time limit/), instanceOf(agent, 'good')]);
    assert.notEqual(await instanceOf(agent), first);
    await waitForEnd(processes);
    assert.equal(callsOf(log, 'freeze').length, 1);
  });

  test('that prints noise or floods has it logged, and carries on', async (t) => {
    const { site, agent } = await setUp(t, { more: { max_message: '1M' } });
    const [instance] = await Promise.all([instanceOf(agent), instanceOf(agent, 'good')]);
    const notice = `{"jsonrpc":"2.0","method":"notifications/${'x'.repeat(1000)}"}\n`;
    const floods = [
      { bytes: 8 * MIB },
      { bytes: 4 * MIB, stream: 'stderr' },
      { bytes: 70_000, text: '\n' },
      { bytes: MIB, text: notice },
    ];
    for (const flood of floods) {
      const calls = [agent.call('pup__flood', flood), agent.call('good__say', { text: 'done' })];
      assert.deepEqual((await Promise.all(calls)).map(textOf), ['done', 'done']);
    }
    const text = '[info] \u001b[2Jready\n{"jsonrpc":"2.0","id":1,"result":{}}\n';
    assert.equal(textOf(await agent.call('pup__noise', { text })), 'done');
    const logs = await site.ok(['logs', 'pup']);
    assert.match(logs, /\[info\] .*ready/);
    assert.ok(!logs.includes('\u001b'));
    assert.equal(await instanceOf(agent), instance);
  });

  test('that sends an invalid or oversized reply fails only that call', async (t) => {
    const { log, agent, fails } = await setUp(t, { more: { max_message: '1M' } });
    const instance = await instanceOf(agent);
    const bystander = await startCall(agent, log, 'pup__sleep', { ms: 1500 });
    const reply = (rest) => ({ text: `{"jsonrpc":"2.0","id":$ID,${rest}}` });
    await Promise.all([
      fails('raw', reply('"result":{"a":NaN}'), /not valid JSON/),
      fails('raw', reply(`"result":{"a":${'['.repeat(9999)}${']'.repeat(9999)}}`), /not valid/),
      fails('raw', reply('"result":{},"error":{}'), /not valid JSON-RPC/),
      fails('big', { bytes: 2 * MIB }, /larger than max_message/),
    ]);
    assert.equal(textOf(await agent.call('pup__big', { bytes: MIB / 2 })).length, MIB / 2);
    assert.equal(textOf(await bystander.answer), 'awake');
    assert.equal(await instanceOf(agent), instance);
  });

  test('that cannot start is named, and the others are served', async (t) => {
    const site = createSite(t);
    const servers = {
      missing: { command: '/nonexistent/server' },
      quits: site.puppet({ start: 'exit' }),
      mute: site.puppet({ start: 'silent' }),
      good: site.puppet(),
    };
    const gateway = await site.start(allowAll(servers));
    const agent = await gateway.raw(await site.token('agent'));
    assert.ok(await instanceOf(agent, 'good'));
    await protocolError(site, await agent.call('missing__say'), /"missing" .*nonexistent/);
    await protocolError(site, await agent.call('quits__say'), /"quits" .*status 1/);
    const { tools, _meta } = (await agent.request('tools/list')).message.result;
    assert.ok(tools.length > 0 && tools.every(({ name }) => name.startsWith('good__')));
    assert.deepEqual(Object.keys(_meta['postern/unavailable']), ['missing', 'quits', 'mute']);
  });

  test('that hangs is told when a stateless client hangs up', async (t) => {
    const { site, log, agent } = await setUp(t);
    const params = { name: 'pup__progress', arguments: { ms: 1e6 }, _meta: { progressToken: 1 } };
    const reply = await agent.open(agent.body('tools/call', params));
    await reply.waitFor(({ method }) => method === 'notifications/progress');
    reply.close();
    await site.auditRows("SELECT * FROM calls WHERE outcome = 'cancelled'");
    await waitUntil(() => logged(log, 'notifications/cancelled').length === 1);
  });
});
