// A changed policy meets what is already running; and so does the gateway's end.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ERAS, allowAll, createSite, textOf } from './harness.js';
import {
  descendantsOf,
  instanceOf,
  jsonFrom,
  openStream,
  processesWith,
  protocolError,
  startCall,
  statusOf,
  toolRefusal,
  waitForEnd,
} from './harness/observe.js';

async function setUp(t, { era, server } = {}) {
  const site = createSite(t);
  const log = site.path('log', 'pup');
  const policy = allowAll({ pup: site.puppet({ log }) });
  const gateway = await site.start(policy);
  const token = await site.token('agent');
  return { site, log, policy, gateway, token, agent: await gateway.raw(token, { era, server }) };
}

describe('reload', { concurrency: 2 }, () => {
  test('a bad policy leaves the old one in force until it is mended', async (t) => {
    const { site, policy, gateway, agent } = await setUp(t);
    const instance = await instanceOf(agent);
    assert.equal(await gateway.reload({ ...policy, scopes: {}, denny: [] }), false);
    assert.equal(await gateway.reload(), false);
    assert.equal(await instanceOf(agent), instance);
    const ann = await gateway.raw(await site.token('agent', '--user', 'ann'));
    assert.notEqual(await instanceOf(ann), instance);
    const { stdout } = await site.run(['status', '--json']);
    assert.match(JSON.parse(stdout).policy.problems, /:\d+:\d+: .*denny/);
    await site.auditRows("SELECT * FROM admin WHERE action = 'policy.reject'", 2);

    assert.ok(await gateway.reload({ ...policy, deny: [{ server: 'pup', tools: ['say'] }] }));
    await protocolError(site, await agent.call('pup__say'), /^Unknown tool/);
    assert.equal((await statusOf(site)).policy.problems, null);
  });

  test('SIGHUP or an unrelated change drops no call, stream or instance', async (t) => {
    const { site, log, policy, gateway, agent } = await setUp(t);
    const instance = await instanceOf(agent);
    const stream = await openStream(agent);
    const { answer } = await startCall(agent, log, 'pup__hang');
    assert.ok(await gateway.reload());
    assert.ok(await gateway.reload(allowAll({ first: site.puppet(), ...policy.servers })));
    assert.equal(await instanceOf(agent), instance);
    assert.ok(!stream.ended);

    const hanging = (await jsonFrom(agent, 'pup__received')).find((line) => /"hang"/.test(line));
    const reply = { jsonrpc: '2.0', id: JSON.parse(hanging).id, result: { content: [] } };
    await agent.call('pup__noise', { text: `${JSON.stringify(reply)}\n` });
    assert.deepEqual((await answer).result, reply.result);
  });

  for (const era of ERAS) {
    test(`a new denial ends a running ${era} call, and open streams hear of it`, async (t) => {
      const { site, log, policy, gateway, agent } = await setUp(t, { era });
      const instance = await instanceOf(agent);
      assert.ok((await agent.tools()).includes('pup__hang'));
      const stream = await openStream(agent);
      const hidden = await startCall(agent, log, 'pup__hang');
      const refused = await startCall(agent, log, 'pup__sleep', { ms: 1e6 });
      const deny = [
        { server: 'pup', tools: ['hang'] },
        { server: 'pup', tools: ['sleep'], where: { ms: { min: 1000 } } },
      ];
      assert.ok(await gateway.reload({ ...policy, deny }));
      const row = await protocolError(site, await hidden.answer, /^Unknown tool/);
      assert.equal(row.outcome, 'cancelled');
      await toolRefusal(site, await refused.answer, /^Refused by policy/);
      await stream.waitFor(({ method }) => method === 'notifications/tools/list_changed');
      assert.ok(!(await agent.tools()).includes('pup__hang'));
      assert.equal(await instanceOf(agent), instance);
    });

    for (const [what, change] of Object.entries({
      client: (policy) => ({ ...policy, clients: {} }),
      server: () => allowAll({}),
    })) {
      test(`removing the ${what} ends its ${era} calls, streams and instance`, async (t) => {
        const { site, log, policy, gateway, token, agent } = await setUp(t, { era, server: 'pup' });
        const stream = await openStream(agent);
        const { answer } = await startCall(agent, log, 'freeze');
        const processes = processesWith(gateway, 'puppet.js');
        assert.ok(await gateway.reload(change(policy)));
        await protocolError(site, await answer, /revoked/);
        await stream.finish();
        await waitForEnd(processes);

        assert.ok(await gateway.reload(policy));
        assert.ok(await instanceOf(await gateway.raw(token, { era })));
      });
    }
  }

  test('narrowing a grant ends the instance, and the next has less', async (t) => {
    const { site, log, policy, gateway, agent } = await setUp(t);
    const path = site.write('data/file', 'canary');
    const wide = { all: [{ server: 'pup', tools: ['*'], read: [site.path('data')] }] };
    assert.ok(await gateway.reload({ ...policy, scopes: wide }));
    assert.deepEqual(await jsonFrom(agent, 'pup__read_file', { path }), { text: 'canary' });
    const { answer } = await startCall(agent, log, 'pup__freeze');
    const processes = processesWith(gateway, 'puppet.js');
    assert.ok(await gateway.reload(policy));
    await protocolError(site, await answer, /policy changed its sandbox/);
    await waitForEnd(processes);
    assert.deepEqual(await jsonFrom(agent, 'pup__read_file', { path }), { error: 'ENOENT' });
  });

  test('shorter limits bind a running call and its instance', async (t) => {
    const { site, log, gateway, agent } = await setUp(t);
    const { answer } = await startCall(agent, log, 'pup__hang');
    const limited = (limits) => allowAll({ pup: site.puppet({ log }, { limits }) });
    assert.ok(await gateway.reload(limited({ call: '100ms' })));
    await protocolError(site, await answer, /time limit of 0.1 s/);
    const processes = processesWith(gateway, 'puppet.js');
    assert.ok(await gateway.reload(limited({ idle: '100ms' })));
    await waitForEnd(processes);
  });

  test('calls amid reloads are answered, by a server or with a reason', async (t) => {
    const { site, log, gateway, token } = await setUp(t);
    let reloading = true;
    const callers = ERAS.flatMap((era) => [era, era]).map(async (era) => {
      const agent = await gateway.raw(token, { era });
      while (reloading) {
        const answer = await agent.call('pup__sleep', { ms: 20 });
        if (answer.error) assert.match(answer.error.message, /policy changed|^Unknown tool/);
        else assert.equal(textOf(answer), 'awake');
      }
      assert.ok(await instanceOf(agent));
    });
    for (let round = 1; round <= 8; round++) {
      const pup = site.puppet({ log }, { env: { ROUND: `${round}` } });
      await gateway.reload(allowAll(round % 3 ? { pup } : {}));
    }
    reloading = false;
    await Promise.all(callers);
  });
});

describe('the end of the gateway', { concurrency: 2 }, () => {
  for (const era of ERAS) {
    test(`stopping answers and records ${era} calls in flight`, async (t) => {
      const { site, log, gateway, agent } = await setUp(t, { era });
      const stream = await openStream(agent);
      const { answer } = await startCall(agent, log, 'pup__freeze');
      const processes = descendantsOf(gateway.pid);
      await gateway.stop();
      const row = await protocolError(site, await answer, /gateway is stopping/);
      assert.equal(row.outcome, 'cancelled');
      await stream.finish();
      await waitForEnd(processes);
      await site.auditRows("SELECT * FROM sandboxes WHERE end_reason = 'the gateway stopped'");
    });
  }

  test('nothing outlives kill -9', async (t) => {
    const { log, gateway, agent } = await setUp(t);
    await startCall(agent, log, 'pup__freeze');
    assert.ok(processesWith(gateway, 'puppet.js').length > 0);
    const processes = descendantsOf(gateway.pid);
    await gateway.kill();
    await waitForEnd(processes);
  });
});
