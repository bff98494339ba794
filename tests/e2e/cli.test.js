import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { describe, test } from 'node:test';
import { USERS, allowAll, createSite, textOf, waitUntil } from './harness.js';
import { Program } from './harness/program.js';

const ESCAPE = '\x1b';
const NO_PLACES = { POSTERN_POLICY: '', POSTERN_STATE: '' };

// `agent` needs no consent and may call everything; `editor` needs it, and may call `tools`.
function twoClients(site, tools = ['say']) {
  const policy = allowAll({ pup: site.puppet() });
  policy.scopes.some = [{ server: 'pup', tools }];
  policy.clients.editor = { scopes: ['some'] };
  return policy;
}

async function prepare(t, { up, user, policy = twoClients } = {}) {
  const site = createSite(t, { user });
  site.setPolicy(policy(site));
  return { site, gateway: up ? await site.start() : undefined };
}

const listing = async (site, ...args) => JSON.parse(await site.ok([...args, '--json']));

async function refused(site, args, status, message, options) {
  const result = await site.run(args, options);
  assert.equal(result.status, status, `${args.join(' ')}: ${result.stderr}`);
  assert.match(result.stderr, message);
  assert.equal(result.stdout, '');
}

async function adminActions(site, count) {
  const sql = `SELECT action FROM admin
    WHERE action LIKE 'token.%' OR action LIKE 'consent.%' ORDER BY id`;
  return (await site.auditRows(sql, count)).map((row) => row.action);
}

// The words that a shell makes of a line.
const shellWords = (line) =>
  execFileSync('sh', ['-c', `printf '%s\\n' ${line}`], { encoding: 'utf8' }).trimEnd().split('\n');

// Moves the site's state to a small disk.
async function useSmallDisk(site) {
  const folder = site.mkdir('disk');
  const script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted >&2 && exec cat';
  const asRoot = process.getuid() === 0 ? [] : ['--map-root-user'];
  const holder = new Program(['unshare', '--mount', ...asRoot, 'sh', '-c', script, folder]);
  site.onClose(() => holder.stop());
  await holder.waitForLog(/mounted/);
  const disk = `/proc/${holder.pid}/root${folder}`;
  site.state = `${disk}/state`;
  const grow = () => fs.appendFileSync(`${disk}/filler`, Buffer.alloc(32 << 20));
  return {
    fill: () => assert.throws(grow, { code: 'ENOSPC' }),
    empty: () => fs.rmSync(`${disk}/filler`),
  };
}

describe('the command line', () => {
  test('help lists every command, and each has its own', async (t) => {
    const site = createSite(t);
    const overview = await site.ok(['--help']);
    const names = [...overview.matchAll(/^ {2}([a-z]+(?: [a-z]+)?) /gm)].map((match) => match[1]);
    assert.ok(names.includes('serve') && names.includes('audit tail'));
    const manual = fs.readFileSync(new URL('../../docs/commands.md', import.meta.url), 'utf8');
    for (const name of names) {
      const help = await site.ok([...name.split(' '), '--help']);
      assert.ok(help.startsWith(`Usage: postern ${name} `), help);
      assert.ok(manual.includes(`\`${name}`), `docs/commands.md leaves out ${name}`);
    }
    assert.equal(await site.ok(['help', 'call']), await site.ok(['call', '-h']));
    assert.match(await site.ok(['--version']), /^postern \d+\.\d+\.\d+\n$/);
    assert.ok(!fs.existsSync(site.state));
  });

  test('bad usage exits 2, names the cause and changes nothing', async (t) => {
    const { site } = await prepare(t);
    const cases = [
      [[], /Usage: postern COMMAND/],
      [['token'], /token revoke ID/],
      [['stauts'], /did you mean "status"/],
      [['tokn', 'list'], /did you mean "token list"/],
      [['consent', 'garnt', 'a', 'b'], /did you mean "consent grant"/],
      [[`${ESCAPE}[2J`], /unknown command "\\x1b\[2J"/],
      [['token', 'list', '--jsno'], /unknown option --jsno; did you mean "json"/],
      [['check', '--json'], /unknown option --json/],
      [['check', '-x'], /unknown option -x/],
      [['check', 'extra'], /unexpected argument "extra"/],
      [['check', '--policy'], /--policy needs a value/],
      [['check', '--policy='], /--policy needs a value/],
      [['check', '--state', 'a', '--state', 'b'], /--state is given twice/],
      [['check', ...Array(100).fill('x')], /more than 64 arguments/],
      [['token', 'list', '--user', '--json'], /--user needs a value/],
      [['token', 'list', '--json=yes'], /--json takes no value/],
      [['token', 'create'], /CLIENT is missing/],
      [['consent', 'grant', 'editor'], /SERVER is missing/],
      [['token', 'create', 'agent', '--expires', '30'], /duration/],
      [['token', 'create', 'agent', '--expires', '0s'], /duration/],
      [['token', 'create', 'agent', '--expires', '-1h'], /duration/],
      [['token', 'create', 'agent', '--user', 'ann\nbob'], /printable/],
      [['token', 'create', 'agent', '--user', 'a'.repeat(129)], /1 to 128 bytes/],
      [['call'], /TOOL is missing/],
      [['call', 'pup__say', '{"text":'], /not valid JSON/],
      [['call', 'pup__say', '{},"name":"pup__env"'], /not valid JSON/],
      [['call', 'pup__say', '[]'], /must be a JSON object/],
    ];
    for (const [args, message] of cases) await refused(site, args, 2, message);
    assert.ok(!fs.existsSync(site.state));
  });

  test('options stand anywhere, and win over the environment', async (t) => {
    const { site } = await prepare(t);
    await site.ok(['--state', 'other', 'token', '--user=ann', 'create', '--', 'agent']);
    const tokens = await listing(site, 'token', '--state=./other', 'list');
    assert.deepEqual(tokens.map((token) => token.user), ['ann']);
    assert.deepEqual(await listing(site, 'token', 'list'), []);
  });

  test('without options, the XDG folders are used', async (t) => {
    const site = createSite(t, { user: 'ordinary' });
    const xdg = { XDG_CONFIG_HOME: site.path('c'), XDG_STATE_HOME: site.path('s') };
    for (const [variables, config, state] of [
      [{}, 'home/.config', 'home/.local/state'],
      [xdg, 'c', 's'],
    ]) {
      const env = { ...NO_PLACES, ...variables };
      assert.equal(await site.ok(['init'], { env }), `${site.path(config)}/postern/policy.yaml\n`);
      await site.ok(['token', 'create', 'agent'], { env });
      assert.ok(fs.existsSync(site.path(state, 'postern/state.db')));
    }
  });

  test('init writes a valid policy, and never overwrites', async (t) => {
    const site = createSite(t);
    await site.ok(['init']);
    assert.match(await site.ok(['check']), /is valid: 0 servers, 1 client\./);

    const example = fs
      .readFileSync(site.policyFile, 'utf8')
      .replaceAll(/^#( {2})/gm, '$1')
      .replace('mcp-server-filesystem', 'cat')
      .replace('scopes: []', 'scopes: [files:read, files:write]')
      .replaceAll('/srv/project', site.path('project'));
    site.write('project/src/a', '');
    site.write('project/.env', '');
    site.setPolicy(example);
    assert.match(await site.ok(['check']), /is valid: 1 server, 1 client\./);

    await refused(site, ['init'], 1, /already exists/);
    assert.equal(fs.readFileSync(site.policyFile, 'utf8'), example);
  });

  test('a missing or bad policy exits 2 wherever one is needed', async (t) => {
    const site = createSite(t);
    await refused(site, ['check'], 2, /policy\.yaml/);
    site.setPolicy('clinets: {}');
    for (const line of ['check', 'token create a', 'consent grant a b', 'tools', 'call a__b']) {
      await refused(site, line.split(' '), 2, /policy\.yaml:1:1: .*clients/);
    }
    assert.ok(!fs.existsSync(site.state));
    await refused(site, ['serve'], 2, /policy\.yaml:1:1: .*clients/);
  });
});

for (const up of [false, true]) {
  describe(`with the gateway ${up ? 'up' : 'down'}`, () => {
    for (const { user, skip } of USERS) {
      test(`tokens are created, listed and revoked, as ${user}`, { skip }, async (t) => {
        const { site } = await prepare(t, { up, user });
        const secret = await site.ok(['token', 'create', 'agent']);
        assert.match(secret, /^pst_[0-9a-f]{64}\n$/);
        await site.token('editor', '--user', 'ann', '--expires', '2h');

        const id = spawnSync('id', ['-nu', `${site.uid}`], { encoding: 'utf8' });
        const caller = id.stdout.trim() || `${site.uid}`;
        const [mine] = await listing(site, 'token', 'list', '--user', caller);
        const [anns] = await listing(site, 'token', 'list', '--user', 'ann');
        assert.deepEqual([mine.client, mine.state, mine.expires], ['agent', 'active', null]);
        assert.equal(Date.parse(anns.expires) - Date.parse(anns.created), 2 * 3600_000);
        assert.match(await site.ok(['token', 'list']), new RegExp(`^${anns.id} +ann +editor `, 'm'));

        await refused(site, ['token', 'create', 'nobody'], 1, /no client "nobody".*agent, editor/);
        await refused(site, ['token', 'revoke', anns.id, '--user', 'bob'], 1, /belongs to ann/);
        await site.ok(['token', 'revoke', mine.id]);
        await refused(site, ['token', 'revoke', mine.id], 1, /no token has that id/);
        assert.deepEqual(await listing(site, 'token', 'list'), [anns]);

        const rows = await site.auditRows("SELECT * FROM admin WHERE action LIKE 'token.%'", 3);
        assert.deepEqual(rows.map((row) => [row.actor, row.action, row.subject]), [
          [caller, 'token.create', mine.id],
          [caller, 'token.create', anns.id],
          [caller, 'token.revoke', mine.id],
        ]);
        assert.equal(spawnSync('grep', ['-r', secret.trim().slice(4), site.state]).status, 1);
      });

      test(`tools and call act as the client, as ${user}`, { skip }, async (t) => {
        const { site } = await prepare(t, { up, user });
        const tools = await site.ok(['tools', '--client', 'editor']);
        assert.match(tools, /^TOOL +DESCRIPTION\npup__say +Does say\n$/);
        const said = await site.ok(['call', '--client=agent', 'pup__say', '{"text":"hi"}']);
        assert.equal(said, 'hi\n');
        await refused(site, ['call', '--client=editor', 'pup__env'], 1, /-32602/);
        await refused(site, ['tools'], 1, /--client.*agent, editor/);

        const sql = "SELECT client, decision FROM calls WHERE method = 'tools/call' ORDER BY id";
        assert.deepEqual(await site.auditRows(sql, 2), [
          { client: 'agent', decision: 'allow' },
          { client: 'editor', decision: 'deny' },
        ]);
        assert.deepEqual(await listing(site, 'token', 'list'), []);
        const loans = Array(3).fill(['token.lend', 'token.return']).flat();
        assert.deepEqual(await adminActions(site, loans.length), loans);
        assert.equal((await site.run(['status'])).status, up ? 0 : 1);
      });
    }

    test('a consent covers what was printed, and no more', async (t) => {
      const { site, gateway } = await prepare(t, { up });
      const change = (policy) => (up ? gateway.reload(policy) : site.setPolicy(policy));
      const states = async () => (await listing(site, 'consent', 'list')).map((row) => row.state);

      const printed = await site.ok(['consent', 'grant', 'editor', 'pup', '--user', 'ann']);
      const [{ access }] = await listing(site, 'consent', 'list');
      const lines = printed.match(/(?<=^ {2}).*/gm);
      assert.deepEqual(lines, [...access.grants, ...access.limits]);
      assert.ok(lines.some((line) => line.includes('say')));
      assert.match(await site.ok(['consent', 'list']), /^ann +editor +pup +granted /m);

      await change(twoClients(site, ['say', 'env']));
      assert.deepEqual(await states(), ['outgrown']);
      await change(allowAll({ pup: site.puppet() }));
      assert.deepEqual(await states(), ['unused']);

      await refused(site, ['consent', 'grant', 'agent', 'pop'], 1, /no server "pop"/);
      await refused(site, ['consent', 'revoke', 'editor', 'pup'], 1, /no consent/);
      await refused(site, ['consent', 'revoke', 'agent', 'pup'], 1, /consent: granted/);
      await site.ok(['consent', 'revoke', 'editor', 'pup', '--user', 'ann']);
      assert.deepEqual(await states(), []);
      assert.deepEqual(await adminActions(site, 2), ['consent.grant', 'consent.revoke']);
    });

    async function grantBoth(site) {
      await site.token('agent');
      await site.ok(['consent', 'grant', 'editor', 'pup']);
    }

    async function revokeBoth(site, meanwhile = () => {}) {
      const [token] = await listing(site, 'token', 'list');
      assert.equal((await listing(site, 'consent', 'list')).length, 1);
      meanwhile();
      await site.ok(['token', 'revoke', token.id]);
      meanwhile();
      await site.ok(['consent', 'revoke', 'editor', 'pup']);
      assert.deepEqual(await listing(site, 'token', 'list'), []);
      assert.deepEqual(await listing(site, 'consent', 'list'), []);
    }

    test('listing and revoking work while the policy is broken', async (t) => {
      const { site } = await prepare(t, { up });
      await grantBoth(site);
      site.setPolicy('servers: [');
      await revokeBoth(site);
    });

    test('on a full disk, access narrows but does not widen', async (t) => {
      const { site } = await prepare(t);
      const { fill, empty } = await useSmallDisk(site);
      const gateway = up ? await site.start() : undefined;
      await grantBoth(site);
      fill();
      await revokeBoth(site, fill);

      // A gateway's files may have some room left inside them.
      let result;
      let created = -1;
      do {
        fill();
        created++;
        result = await site.run(['token', 'create', 'agent']);
      } while (result.status === 0 && created < 100);
      assert.deepEqual([result.status, result.stdout], [1, '']);
      assert.match(result.stderr, /full|space|I\/O/);
      assert.equal((await listing(site, 'token', 'list')).length, created);

      empty();
      await waitUntil(async () => (await site.run(['token', 'create', 'agent'])).status === 0);
      // sqlite3 would resolve the path, and so leave the namespace.
      const trail = site.mkdir('trail');
      await gateway?.stop();
      fs.copyFileSync(`${site.state}/audit.db`, `${trail}/audit.db`);
      site.state = trail;
      assert.deepEqual((await adminActions(site, 4)).slice(2, 4), ['token.revoke', 'consent.revoke']);
    });

    test('many commands run at once', async (t) => {
      const { site } = await prepare(t, { up });
      const say = (text) => site.ok(['call', '--client=agent', 'pup__say', `{"text":"${text}"}`]);
      const [said, secrets] = await Promise.all([
        Promise.all(['a', 'b', 'c'].map(say)),
        Promise.all(Array.from({ length: 12 }, () => site.token('agent'))),
      ]);
      assert.deepEqual(said, ['a\n', 'b\n', 'c\n']);
      assert.equal(new Set(secrets).size, 12);
      assert.equal((await listing(site, 'token', 'list')).length, 12);
    });

    test('call says how to consent, and goes on once that is done', async (t) => {
      const { site } = await prepare(t, { up });
      const user = "--ann o'hara $HOME \\";
      const call = site.spawn(['call', '--client=editor', `--user=${user}`, 'pup__say', '{}']);
      const [line] = await call.waitForLog(/postern consent grant .*(?=\n)/);
      assert.ok((await site.ok(['status'])).includes(line));
      const [awaited] = await listing(site, 'consent', 'list');
      assert.deepEqual([awaited.user, awaited.state], [user, 'awaited']);

      await site.ok(shellWords(line).slice(1), { env: NO_PLACES });
      assert.equal((await call.finish()).status, 0);
      const consents = await listing(site, 'consent', 'list');
      assert.deepEqual(consents.map((row) => [row.user, row.state]), [[user, 'granted']]);
    });

    test('a killed call leaves no token and no gateway of its own', async (t) => {
      const { site } = await prepare(t, { up });
      const call = site.spawn(['call', '--client=agent', 'pup__hang']);
      await waitUntil(() => !call.running || fs.existsSync(site.path('state/mcp.sock')));
      await site.auditRows("SELECT id FROM calls WHERE tool = 'hang'");
      await call.kill();
      if (up) assert.deepEqual(await adminActions(site, 2), ['token.lend', 'token.return']);
      else await refused(site, ['status'], 1, /not running/);
    });
  });
}

describe('a running gateway', () => {
  test('honours tokens made before it, and their revocation and expiry', async (t) => {
    const { site } = await prepare(t);
    const secret = await site.token('agent');
    const brief = await site.token('agent', '--expires=1ms');
    const gateway = await site.start();
    const agent = await gateway.raw(secret);
    assert.equal(textOf(await agent.call('pup__say', { text: 'hi' })), 'hi');

    const tokens = await listing(site, 'token', 'list');
    assert.deepEqual(tokens.map((token) => token.state).sort(), ['active', 'expired']);
    await site.ok(['token', 'revoke', tokens.find((token) => token.state === 'active').id]);
    assert.equal((await agent.request('tools/list', {})).status, 401);
    const headers = { authorization: `Bearer ${brief}` };
    assert.equal((await agent.request('tools/list', {}, { headers })).status, 401);
  });

  test('starts and stops among commands, and refuses a second one', async (t) => {
    const { site } = await prepare(t);
    let created = 0;
    let busy = true;
    const workers = Array.from({ length: 3 }, async () => {
      for (; busy; created++) await site.token('agent');
    });
    try {
      for (let round = 0; round < 3; round++) {
        const gateway = await site.start();
        await refused(site, ['serve'], 1, /already running/);
        await gateway.stop();
      }
    } finally {
      busy = false;
      await Promise.all(workers);
    }
    assert.equal((await listing(site, 'token', 'list')).length, created);
  });

  test('leaves nothing in the way when it is killed', async (t) => {
    const { site, gateway } = await prepare(t, { up: true });
    await site.token('agent');
    await gateway.kill();
    await refused(site, ['status'], 1, /not running/);
    await refused(site, ['logs', 'pup'], 1, /not running/);
    assert.equal((await listing(site, 'token', 'list')).length, 1);
  });

  test('shows its sandboxes, failures, logs and policy problems', async (t) => {
    const policy = (site) => allowAll({ pup: site.puppet(), dud: site.puppet({ start: 'exit' }) });
    const { site, gateway } = await prepare(t, { up: true, policy });
    const noise = { stream: 'stderr', text: `warming up${ESCAPE}[2J\n` };
    await site.ok(['call', '--user=ann', 'pup__noise', JSON.stringify(noise)]);
    assert.equal((await site.run(['call', '--user=ann', 'dud__say'])).status, 1);
    assert.match((await site.run(['tools', '--user=ann'])).stderr, /server dud has failed/);
    assert.equal(await gateway.reload('sevrers: {}'), false);

    const status = await site.ok(['status']);
    assert.ok(status.includes(`pid ${gateway.pid}`) && status.includes(`:${gateway.port}`), status);
    assert.match(status, /^pup +ann +agent +namespace +\d+ /m);
    assert.match(status, /Failures:\n.*\ndud +ann +agent +\S/);
    assert.match(status, /policy\.yaml:1:1: /);
    assert.equal((await listing(site, 'status')).pid, gateway.pid);

    assert.match(await site.ok(['logs', 'pup']), /Z ann\/agent: warming up\\x1b\[2J$/m);
    assert.equal((await listing(site, 'logs', 'pup')).at(-1).user, 'ann');
    await refused(site, ['logs', 'pop'], 1, /no server "pop"/);
  });

  test('answers bad admin requests, and is not held up by a silent one', async (t) => {
    const { site } = await prepare(t, { up: true });
    const connect = () => {
      const socket = net.connect(site.path('state/admin.sock')).on('error', () => {});
      t.after(() => socket.destroy());
      return socket;
    };
    connect().write('{"version":');
    const socket = connect();
    for (const [request, message] of [
      ['not JSON', /JSON object/],
      ['{"version":2,"action":"token.list"}', /does not know/],
      ['{"version":1,"action":"token.create","client":7}', /name a client/],
      ['{"version":1,"action":"token.create","client":"agent","user":"\\u001b"}', /printable/],
      ['{"version":1,"action":"token.create","client":"agent","lifetime":"1h"}', /lifetime/],
      ['{"version":1,"action":"consent.revoke"}', /name a client/],
    ]) {
      socket.write(`${request}\n`);
      assert.match(JSON.parse(await once(socket, 'data')).error, message);
    }
    socket.write('x'.repeat(100_000));
    await waitUntil(() => socket.destroyed);
    assert.deepEqual(await listing(site, 'token', 'list'), []);
  });
});

describe('call', () => {
  const policy = (site) => allowAll({ pup: site.puppet({ page: 4 }) });
  const answering = (result) =>
    JSON.stringify({ text: `{"jsonrpc":"2.0","id":$ID,"result":${result}}` });

  test('keeps the bytes of arguments and results', async (t) => {
    const { site } = await prepare(t, { up: true, policy });
    const exact = '{"n": 12345678901234567890.10, "s":"\\u00e9é"}';
    assert.ok((await site.ok(['call', 'pup__echo', exact])).includes(exact));
    const result = `{"content":[],"structuredContent":${exact}}`;
    assert.ok((await site.ok(['call', '--json', 'pup__raw', answering(result)])).includes(exact));
    assert.equal(await site.ok(['call', 'pup__raw', answering(result)]), `${exact}\n`);
    assert.equal((await site.ok(['call', 'pup__big', '{"bytes":3000000}'])).length, 3000001);
  });

  test('prints text that cannot drive a terminal, and fails when the tool does', async (t) => {
    const { site } = await prepare(t, { up: true, policy });
    const text = `one\r\n\ttwo${ESCAPE}[2J\rthree\0\u202e`;
    const shown = await site.ok(['call', 'pup__say', JSON.stringify({ text })]);
    assert.equal(shown, 'one\n\ttwo\\x1b[2J\\x0dthree\\x00\\u{202e}\n');

    const content = '[{"type":"text","text":"no"},{"type":"image","data":"","mimeType":"a/b"}]';
    const failure = answering(`{"isError":true,"content":${content}}`);
    const { status, stdout } = await site.run(['call', 'pup__raw', failure]);
    assert.deepEqual([status, stdout], [1, 'no\n[image: --json shows it]\n']);
    const message = JSON.stringify({ message: `bad${ESCAPE}[2J` });
    await refused(site, ['call', 'pup__fail', message], 1, /bad\\x1b\[2J \(error -32603\)/);
  });

  test('mirrors the arguments that a schema marks, on either endpoint', async (t) => {
    const { site } = await prepare(t, { up: true, policy });
    const properties = { region: { type: 'string', 'x-mcp-header': 'Region' } };
    const add = [{ name: 'find', inputSchema: { type: 'object', properties } }];
    await site.ok(['call', 'pup__change_tools', JSON.stringify({ add })]);
    const tools = await listing(site, 'tools', '--server', 'pup');
    assert.deepEqual(tools.find((tool) => tool.name === 'find'), add[0]);
    for (const region of ['north', 'nörd\n', '']) {
      const args = JSON.stringify({ region });
      assert.ok((await site.ok(['call', 'pup__find', args])).includes(args));
      assert.ok((await site.ok(['call', '--server=pup', 'find', args])).includes(args));
    }
  });
});
