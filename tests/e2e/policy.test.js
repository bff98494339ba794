// Scopes, conditions, denials and rates, as an agent and an auditor see them.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ERAS, createSite, textOf } from './harness.js';
import { logged, protocolError, toolRefusal } from './harness/observe.js';

// For each condition: its setting, then the values that meet it, then some that do not.
const CONDITIONS = {
  equals: [5, [5], [6, '5']],
  one_of: [['a', 'b'], ['b', ['a', 'b']], ['c', ['a', 'c']]],
  glob: ['/srv/*.md', ['/srv/a.md'], ['/srv/a/b.md', '/srv/a.txt']],
  regex: ['a+', ['aaa'], ['aab', 'baa']],
  under: ['/srv/a', ['/srv/a/b'], ['/srv/ab', '/srv/a/../b', 'b']],
  host: ['*.a.test', ['https://x.a.test/p'], ['https://a.test', 'https://x.a.test@b.test']],
  min: [1, [1], [0.5, '2']],
  max: [10, [10], [11, null]],
  max_length: [3, ['äöü'], ['abcd', 1]],
};

describe('a policy in force', () => {
  const site = createSite({ after });
  const log = site.path('log', 'pup');
  let gateway, token, agent;

  const reachedServer = (mark) => logged(log).some(({ params }) => params.arguments.mark === mark);

  async function refused(caller, tool, args, pattern = /^Refused by policy: /) {
    const mark = `mark ${JSON.stringify(args)} ${tool}`;
    const row = await toolRefusal(site, await caller.call(tool, { ...args, mark }), pattern);
    assert.deepEqual([row.decision, row.outcome, row.server], ['deny', 'refused', 'pup']);
    assert.ok(row.rule && row.reason && row.advice, JSON.stringify(row));
    assert.equal(JSON.parse(row.arguments).mark, mark);
    assert.ok(!reachedServer(mark));
    return row;
  }

  async function allowed(caller, tool, args) {
    const { params } = JSON.parse(textOf(await caller.call(tool, args)));
    assert.deepEqual(params.arguments, args);
  }

  before(async () => {
    const conditional = Object.entries(CONDITIONS).map(([name, [setting]]) => ({
      server: 'pup',
      tools: [`if_${name}`],
      where: { value: { [name]: setting } },
    }));
    gateway = await site.start({
      servers: { pup: site.puppet({ log }), other: site.puppet() },
      scopes: {
        plain: [{ server: 'pup', tools: ['echo', 'say', 'change_tools', 'env', 'rea*'] }],
        conditional: [
          ...conditional,
          { server: 'pup', tools: ['nested'], where: { 'a.b': { min: 1 }, c: { equals: true } } },
        ],
        metered: [{ server: 'pup', tools: ['metered'], rate: '2/h' }],
        unheld: [{ server: 'other', tools: ['*'] }],
      },
      deny: [
        { server: 'pup', tools: ['env'] },
        { server: '*', tools: ['echo'], where: { '*': { glob: '**/*.pem' } } },
      ],
      clients: {
        agent: { scopes: ['plain', 'conditional', 'metered'], consent: 'granted' },
        idle: { scopes: [], consent: 'granted' },
      },
    });
    token = await site.token('agent');
    agent = await gateway.raw(token);
    const add = [...conditional.flatMap((rule) => rule.tools), 'nested', 'metered'];
    await agent.call('pup__change_tools', { add });
  });

  for (const [name, [, good, bad]] of Object.entries(CONDITIONS)) {
    test(`${name} filters an argument`, async () => {
      for (const value of good) await allowed(agent, `pup__if_${name}`, { value });
      const refusals = [...bad, undefined].map((value) =>
        refused(agent, `pup__if_${name}`, { value }),
      );
      await Promise.all(refusals);
    });
  }

  test('all conditions must hold, and dotted names reach into objects', async () => {
    await allowed(agent, 'pup__nested', { a: { b: 1 }, c: true });
    await refused(agent, 'pup__nested', { a: { b: 0 }, c: true });
    await refused(agent, 'pup__nested', { a: { b: 1 }, c: false });
  });

  for (const era of ERAS) {
    for (const server of [undefined, 'pup']) {
      const prefix = server ? '' : 'pup__';
      const where = `for a ${era} client at /mcp${server ? '/SERVER' : ''}`;

      test(`a hidden tool looks like none ${where}`, async () => {
        const caller = await gateway.raw(token, { era, server });
        const tools = await caller.tools();
        assert.ok(tools.includes(`${prefix}say`));
        // Outside the scopes, denied, allowed but missing, and in another letter case.
        const hidden = ['whoami', 'env', 'ready', 'read_FILE'].map((name) => prefix + name);
        const rows = await Promise.all(
          hidden.map(async (tool) => {
            assert.ok(!tools.includes(tool));
            const answer = await caller.call(tool, { mark: 'hidden' });
            assert.equal(answer.error?.code, -32602);
            return protocolError(site, answer, new RegExp(`^Unknown tool: ${tool} \\(audit`));
          }),
        );
        assert.ok(rows.every((row) => row.decision === 'deny' && row.reason));
        assert.match(rows[0].advice, /whoami/);
        assert.match(rows[1].rule, /deny/);
        assert.ok(!reachedServer('hidden'));
      });

      test(`a denial wins over a scope ${where}`, async () => {
        const caller = await gateway.raw(token, { era, server });
        await allowed(caller, `${prefix}echo`, { paths: ['/a/key.txt'] });
        const row = await refused(caller, `${prefix}echo`, { deep: { paths: ['a', '/a/k.pem'] } });
        assert.match(row.rule, /deny/);
      });
    }

    test(`no scope means nothing for a ${era} client`, async () => {
      const idle = await gateway.raw(await site.token('idle'), { era });
      assert.deepEqual(await idle.tools(), []);
      await protocolError(site, await idle.call('pup__say'), /^Unknown tool/);
      const caller = await gateway.raw(token, { era });
      await protocolError(site, await caller.call('other__say'), /^Unknown tool/);
    });
  }

  test('a rate counts for each user and client, whatever the token, era or endpoint', async () => {
    const second = await gateway.raw(await site.token('agent'), { era: ERAS[1], server: 'pup' });
    await allowed(agent, 'pup__metered', {});
    await allowed(second, 'metered', {});
    await refused(second, 'metered', {}, /rate limit of 2\/h .* Try again in \d+ s/);
    assert.ok(await gateway.reload());
    await refused(agent, 'pup__metered', {}, /rate limit/);

    const ann = await gateway.raw(await site.token('agent', '--user', 'ann'));
    await ann.call('pup__change_tools', { add: ['metered'] });
    await allowed(ann, 'pup__metered', {});
  });

  test('large arguments get the same verdicts, amid reloads and disconnects', async () => {
    const filler = 'some/text\n'.repeat(100_000);
    const stateless = await gateway.raw(token, { era: 'stateless' });
    const verdictOn = async (tool, args) => (await agent.call(tool, { filler, ...args })).result;
    const leave = async () => {
      const params = { name: 'pup__echo', arguments: { filler } };
      (await stateless.open(stateless.body('tools/call', params))).close();
    };
    const [results] = await Promise.all([
      Promise.all([
        verdictOn('pup__echo', { path: 'a.txt' }),
        verdictOn('pup__echo', { path: 'a.pem' }),
        verdictOn('pup__if_regex', { value: 'aaa' }),
        verdictOn('pup__if_regex', { value: 'aab' }),
        verdictOn('pup__env', {}),
      ]),
      gateway.reload(),
      leave(),
    ]);
    assert.deepEqual(
      results.map((result) => result && !result.isError),
      [true, false, true, false, undefined],
    );
  });

  test('lists and discoveries are recorded without arguments', async () => {
    const caller = await gateway.raw(await site.token('agent', '--user', 'lee'), { era: ERAS[1] });
    await caller.request('server/discover');
    await caller.tools();
    const rows = await site.auditRows(
      "SELECT method, arguments, argument_digest FROM calls WHERE user = 'lee' ORDER BY id",
      2,
    );
    assert.deepEqual(rows, [
      { method: 'server/discover', arguments: null, argument_digest: null },
      { method: 'tools/list', arguments: null, argument_digest: null },
    ]);
  });
});
