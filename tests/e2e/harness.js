// What every end-to-end test imports. The binary comes from $POSTERN_BUILD, or else build/.
//
//   test('a call is recorded', async (t) => {
//     const site = createSite(t);
//     const gateway = await site.start(allowAll({ pup: site.puppet() }));
//     const agent = await gateway.raw(await site.token('agent'));
//     assert.equal(textOf(await agent.call('pup__say', { text: 'hi' })), 'hi');
//     await site.auditRows("SELECT * FROM calls WHERE tool = 'say'", 1);
//   });
//
// createSite(t, {user})    A temporary folder, cleaned up with all that was started in it when `t`
//                          ends; `{after}` from node:test shares one between tests. `user` is
//                          'root' or 'ordinary' (default: whoever runs the tests); see USERS.
//   .dir .state .policyFile .uid .path(...parts)
//   .write(name, data) .mkdir(name)   Make a file or folder that the site's user owns; give its path.
//   .setPolicy(policy)     An object or YAML text, which gets a free port unless it has `listen`,
//                          or a Buffer of exact bytes.
//   .puppet(options, entry)         A `servers` entry for fixtures/puppet.js, which lists its
//                                   options; `entry` adds keys. A `log` file's folder is granted.
//   .npmServer(name, args, entry)   The same for server-filesystem, -everything or -memory.
//   .pythonServer(entry)            The same for fixtures/python_server.py; skip on NO_PYTHON.
//   .examinee(era, entry)           The same for fixtures/examinee/, a strict server of one era.
//   .run(args, {input, env})        Runs a command, and gives {status, stdout, stderr}.
//   .ok(args, options)              The same, but it must succeed; gives stdout.
//   .spawn(args, {env})             A command that keeps running: a Program, as below.
//   .token(client, ...flags)
//   .audit(sql)                     Rows of audit.db, now.
//   .auditRows(sql, count)          Waits for at least `count` rows (default 1).
//   .start(policy?, {env})          Runs `postern serve`, and gives the gateway once it is ready.
//
// Program   .pid .stdout .stderr .stdin .exited .signal(name) .waitForLog(pattern, from)
//           .stop() sends SIGTERM, .kill() SIGKILL. A sanitizer report fails the test.
// gateway   A Program that must exit 0 unless killed, with .url and .port, and:
//   .reload(policy?)       Saves the policy, or without one sends SIGHUP. True if it was accepted.
//   .sdk(token, {era, server})             A connected official client of one of the ERAS.
//   .raw(token, {era, server, revision, capabilities})   An agent, after its handshake if any.
//   .http(path, {method, headers, body})   A whole reply; nothing about MCP is added.
//   .socket()              A TCP connection: .write(bytes) .text .closed .waitFor(pattern) .end()
//                          .destroy()
//
// agent     .session .greeting (the reply to initialize)
//   .call(tool, args)                 The JSON-RPC answer.
//   .tools()                          The names of the listed tools.
//   .request(method, params, {id, headers})   A whole reply.
//   .body(method, params, id)         The text that `request` would send.
//   .post(body, {method, headers})    Sends exact bytes with the era's headers; null removes one.
//   .open(body, {method, headers})    The same, but gives the reply as soon as its head is in.
// reply     .status .headers .text .messages (from JSON or SSE) .message (the last) .ended
//           .waitFor(predicate) gives a message, .finish() awaits the end, .close() hangs up.
//
// waitUntil(probe, what)   Polls for a truthy value, and fails after a bounded time.

export { ERAS } from './harness/clients.js';
export { NO_PYTHON, USERS, createSite } from './harness/site.js';
export { waitUntil } from './harness/wait.js';

// A policy under which the client `agent` may call every tool of `servers`.
export function allowAll(servers, more = {}) {
  return {
    servers,
    scopes: { all: Object.keys(servers).map((server) => ({ server, tools: ['*'] })) },
    clients: { agent: { scopes: ['all'], consent: 'granted' } },
    ...more,
  };
}

// The text in a tool's result, or in the JSON-RPC answer that carries it.
export function textOf(answer) {
  const { content } = answer.result ?? answer;
  if (!content) throw new Error(`not a tool's result: ${JSON.stringify(answer)}`);
  return content.map((part) => part.text ?? '').join('');
}
