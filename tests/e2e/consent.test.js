// A person's consent and an agent's token: waiting for one, and losing either.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ERAS, createSite, textOf, waitUntil } from './harness.js';
import {
  instanceOf,
  jsonFrom,
  logged,
  openStream,
  processesWith,
  protocolError,
  startCall,
  statusOf,
  toolRefusal,
  waitForEnd,
} from './harness/observe.js';

const COMMAND = /postern .*consent grant .*agent pup/;

async function setUp(t, { era, rule = {} } = {}) {
  const site = createSite(t);
  const log = site.path('log', 'pup');
  const policyWith = (changes) => ({
    servers: { pup: site.puppet({ log }) },
    scopes: { all: [{ server: 'pup', tools: ['*'], ...changes }] },
    clients: { agent: { scopes: ['all'] } },
  });
  const gateway = await site.start(policyWith(rule));
  const agent = await gateway.raw(await site.token('agent'), { era });
  const consent = (verb, ...flags) => site.ok(['consent', verb, 'agent', 'pup', ...flags]);

  // Starts a call, and gives {answer} once it is seen to wait.
  async function waitingCall(caller = agent) {
    const [from, sent] = [gateway.stderr.length, logged(log).length];
    const answer = caller.call('pup__say', { text: 'let in' });
    await gateway.waitForLog(COMMAND, from);
    assert.equal(logged(log).length, sent);
    return { answer };
  }
  return { site, log, gateway, agent, policyWith, consent, waitingCall };
}

describe('consent and tokens', { concurrency: 3 }, () => {
  test('a call that nobody consents to is kept alive, then told so', async (t) => {
    const { site, log, agent } = await setUp(t);
    const reply = await agent.open(agent.body('tools/call', { name: 'pup__say' }));
    assert.match(reply.headers['content-type'], /^text\/event-stream/);
    await reply.finish();
    assert.ok(reply.text.match(/^:/gm).length >= 3, reply.text);
    const row = await toolRefusal(site, reply.message, /person's consent .* is awaited/);
    assert.equal(row.decision, 'deny');
    assert.match(row.advice, COMMAND);
    assert.deepEqual(logged(log), []);
  });

  for (const era of ERAS) {
    test(`a ${era} call waits, and goes on when a person consents`, async (t) => {
      const { site, log, consent, waitingCall } = await setUp(t, { era });
      const { answer } = await waitingCall();
      assert.match(await site.ok(['status']), COMMAND);
      await consent('grant');
      assert.equal(textOf(await answer), 'let in');
      assert.equal(logged(log).length, 1);
      assert.deepEqual((await statusOf(site)).awaited, []);
    });

    test(`revoking consent ends a ${era} call and its instance`, async (t) => {
      const { site, log, gateway, agent, consent, waitingCall } = await setUp(t, { era });
      await consent('grant');
      const { answer } = await startCall(agent, log, 'pup__freeze');
      const processes = processesWith(gateway, 'puppet.js');
      await consent('revoke');
      const row = await toolRefusal(site, await answer, /consent .* has been withdrawn/);
      assert.deepEqual([row.decision, row.outcome], ['allow', 'cancelled']);
      await waitForEnd(processes);

      const again = await waitingCall();
      await consent('grant');
      assert.equal(textOf(await again.answer), 'let in');
    });

    test(`revoking a token ends its ${era} calls and streams, and no other's`, async (t) => {
      const { site, log, gateway, agent, consent } = await setUp(t, { era });
      await consent('grant');
      const [{ id }] = JSON.parse(await site.ok(['token', 'list', '--json']));
      const other = await gateway.raw(await site.token('agent'), { era });
      const instance = await instanceOf(other);
      const [stream, otherStream] = [await openStream(agent), await openStream(other)];
      const { answer } = await startCall(agent, log, 'pup__hang');

      await site.ok(['token', 'revoke', id]);
      await protocolError(site, await answer, /revoked/);
      await stream.finish();
      await waitUntil(() => logged(log, 'notifications/cancelled').length === 1);
      assert.equal((await agent.request('tools/list')).status, 401);
      assert.equal(await instanceOf(other), instance);
      assert.ok(!otherStream.ended);
    });
  }

  test('a token that expires ends its calls and streams', async (t) => {
    const { site, log, gateway, agent, consent } = await setUp(t);
    await consent('grant');
    await instanceOf(agent);
    const brief = await gateway.raw(await site.token('agent', '--expires', '8s'));
    const stream = await openStream(brief);
    const { answer } = await startCall(brief, log, 'pup__hang');
    await protocolError(site, await answer, /expired/);
    await stream.finish();
    assert.equal((await brief.request('tools/list')).status, 401);
  });

  test('a waiting call whose token is revoked is never sent', async (t) => {
    const { site, log, waitingCall } = await setUp(t);
    const { answer } = await waitingCall();
    const [{ id }] = JSON.parse(await site.ok(['token', 'list', '--json']));
    await site.ok(['token', 'revoke', id]);
    assert.equal((await protocolError(site, await answer, /revoked/)).decision, 'deny');
    assert.deepEqual(logged(log), []);
  });

  test('a waiting call is judged by a policy that arrives meanwhile', async (t) => {
    const { site, log, gateway, policyWith, waitingCall } = await setUp(t);
    const { answer } = await waitingCall();
    assert.ok(await gateway.reload(policyWith({ where: { text: { equals: 'other' } } })));
    await toolRefusal(site, await answer, /^Refused by policy/);
    assert.deepEqual(logged(log), []);
  });

  test("one user's consent is not another's", async (t) => {
    const { site, gateway, agent, consent, waitingCall } = await setUp(t);
    await consent('grant');
    await instanceOf(agent);
    const ann = await gateway.raw(await site.token('agent', '--user', 'ann'));
    const { answer } = await waitingCall(ann);
    await consent('grant', '--user', 'ann');
    assert.equal(textOf(await answer), 'let in');
  });

  test('wider access asks again, and narrower does not', async (t) => {
    const { gateway, agent, policyWith, consent, waitingCall } = await setUp(t, {
      rule: { tools: ['say', 'echo'] },
    });
    await consent('grant');
    assert.ok(await gateway.reload(policyWith({ tools: ['say'] })));
    assert.equal(textOf(await agent.call('pup__say', { text: 'at once' })), 'at once');
    assert.doesNotMatch(gateway.stderr, COMMAND);

    assert.ok(await gateway.reload(policyWith({ tools: ['say', 'env'] })));
    const { answer } = await waitingCall();
    await consent('grant');
    assert.equal(textOf(await answer), 'let in');
  });

  test('before consent, tools come from a throwaway sandbox without scope grants', async (t) => {
    const site = createSite(t);
    const log = site.path('scoped', 'logs', 'pup');
    const secret = site.write('private/secret', 'canary');
    // This server starts only with its log's folder, which lies in what only the scope grants.
    const needy = { ...site.puppet({ log }), write: [] };
    const gateway = await site.start({
      servers: { pup: site.puppet(), needy },
      scopes: {
        all: [
          { server: 'pup', tools: ['*'], read: [site.path('private')] },
          { server: 'needy', tools: ['*'], write: [site.path('scoped')] },
        ],
      },
      clients: { agent: { scopes: ['all'] } },
    });
    const agent = await gateway.raw(await site.token('agent'), { era: 'stateless' });
    await waitUntil(async () => (await agent.tools()).includes('pup__read_file'));
    await gateway.waitForLog(/consent grant .*agent needy/);
    assert.deepEqual(logged(log, 'server/discover'), []);
    const [bare] = await site.auditRows(
      "SELECT * FROM sandboxes WHERE server = 'pup' AND end_reason = 'it was idle'",
    );
    assert.ok(!bare.profile.includes(site.path('private')));

    for (const server of ['pup', 'needy']) await site.ok(['consent', 'grant', 'agent', server]);
    assert.deepEqual(await jsonFrom(agent, 'pup__read_file', { path: secret }), { text: 'canary' });
    assert.ok(await instanceOf(agent, 'needy'));
  });

  test('a waiting call is not failed by what went wrong before consent', async (t) => {
    const site = createSite(t);
    const needy = { ...site.puppet({ log: site.path('scoped', 'logs', 'pup') }), write: [] };
    const gateway = await site.start({
      servers: { pup: needy },
      scopes: { all: [{ server: 'pup', tools: ['*'], write: [site.path('scoped')] }] },
      clients: { agent: { scopes: ['all'] } },
    });
    const agent = await gateway.raw(await site.token('agent'), { era: 'stateless' });
    const answer = agent.call('pup__say', { text: 'let in' });
    await gateway.waitForLog(COMMAND);
    await agent.tools();
    await gateway.waitForLog(/server pup failed/);
    await site.ok(['consent', 'grant', 'agent', 'pup']);
    assert.equal(textOf(await answer), 'let in');
  });
});
