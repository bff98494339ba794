// What is measured. Each subject's `start(site)` gives:
//
//   pids            its processes
//   target          how bench-load reaches it; perhaps with a `token`, and an `env` for bench-load
//   tool or list    the name that `echo` has there, or a file with its answer to tools/list
//   check(calls)    optionally, a last check of the requests that it has served
//
// The main table's targets compare the kind `postern` with the best of the kind `peer`.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { waitUntil } from '../../tests/e2e/harness.js';
import { Program } from '../../tests/e2e/harness/program.js';
import { BUILD, CHECKOUT } from '../../tests/e2e/harness/site.js';

export const ECHO = path.join(BUILD, 'bench/bench-echo');

// Below the ephemeral range, in a network namespace that is ours alone.
let lastPort = 20000;

function isListening(port) {
  const local = `:${port.toString(16).toUpperCase()} [0:]+ 0A `;
  const tables = ['/proc/net/tcp', '/proc/net/tcp6'].filter((table) => fs.existsSync(table));
  return tables.some((table) => fs.readFileSync(table, 'utf8').match(local));
}

// Runs the command that `argvFor(port)` gives, until it listens there.
async function serve(site, argvFor) {
  const port = ++lastPort;
  const env = { PATH: process.env.PATH, HOME: site.home, ECHO };
  const program = new Program(argvFor(port).map(String), { cwd: site.dir, env });
  site.onClose(() => program.stop());
  await waitUntil(() => {
    assert.ok(program.running, `it did not start:\n${program.stdout}${program.stderr}`);
    return isListening(port);
  }, `a listener on port ${port}`);
  return { program, port };
}

async function servePeer(site, name, args, { transport, endpoint, tool = 'echo' }) {
  const script = path.join(CHECKOUT, 'bench/node_modules/.bin', name);
  const argvFor = (port) => [process.execPath, script, '--port', port, ...args];
  const { program, port } = await serve(site, argvFor);
  return { program, pids: [program.pid], tool, target: [transport, port, endpoint] };
}

// Tokens, consent, a condition, a rate, a denying rule, the sandbox and the audit trail all apply.
const posternPolicy = (era, entry) => ({
  servers: { bench: { command: ECHO, args: [era], ...entry } },
  scopes: {
    echo: [
      { server: 'bench', tools: ['echo'], where: { text: { max_length: 64 } }, rate: '1000000/s' },
    ],
  },
  deny: [{ server: 'bench', tools: ['*'], where: { '*': { glob: '**/*.pem' } } }],
  clients: { agent: { scopes: ['echo'] } },
});

// `entry` adds keys to the server's entry in the policy.
export async function startPostern(site, client, server = client, entry = {}) {
  const gateway = await site.start(posternPolicy(server, entry));
  await site.ok(['consent', 'grant', 'agent', 'bench']);
  return {
    gateway,
    pids: [gateway.pid],
    tool: 'bench__echo',
    target: [client, gateway.port, '/mcp'],
    token: await site.token('agent'),
    check: (calls) => checkAudit(site, gateway, 'tools/call', calls),
  };
}

export async function checkAudit(site, gateway, method, answered) {
  await gateway.stop();
  const [{ rows }] = await site.audit(
    `SELECT count(*) AS rows FROM calls WHERE method = '${method}' AND outcome = 'ok'`,
  );
  assert.equal(rows, answered, `${answered} requests were answered, but ${rows} are on record`);
}

export const postern = (name, client, server = client) => ({
  name,
  kind: 'postern',
  title: `Postern, ${client} client and ${server === client ? '' : `${server} `}server`,
  start: (site) => startPostern(site, client, server),
});

const nginxConfig = (port, location, upstream) => `
  daemon off;
  ${process.getuid() === 0 ? 'user nobody nogroup;' : ''}
  worker_processes 1;
  pid nginx.pid;
  events {}
  http {
    access_log off;
    keepalive_requests 1000000000;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((n) => `${n}_temp_path ${n};`).join(' ')}
    ${upstream}
    server {
      listen 127.0.0.1:${port};
      location / { ${location} }
    }
  }`;

export const serveNginx = (site, location, upstream = '') =>
  serve(site, (port) => {
    const config = site.write('nginx.conf', nginxConfig(port, location, upstream));
    return ['nginx', '-e', 'stderr', '-p', site.dir, '-c', config];
  });

const nginxUpstream = (port) =>
  `upstream echo { server 127.0.0.1:${port}; keepalive 64; keepalive_requests 1000000000; }`;

// Large messages stay in memory, both ways.
const NGINX_PROXY = `
  proxy_pass http://echo;
  proxy_http_version 1.1;
  proxy_set_header Connection "";
  proxy_max_temp_file_size 0;
  proxy_buffers 32 64k;
  client_max_body_size 2m;
  client_body_buffer_size 2m;`;

const supergateway = (name, title, args, reach) => ({
  name,
  kind: 'peer',
  title: `supergateway, ${title}`,
  start(site) {
    const common = ['--stdio', 'exec "$ECHO" handshake', '--logLevel', 'none'];
    return servePeer(site, 'supergateway', [...common, ...args], reach);
  },
});

const STREAMABLE = { transport: 'handshake', endpoint: '/mcp' };

export const SUBJECTS = [
  {
    name: 'direct',
    kind: 'baseline',
    title: 'No gateway: direct stdio',
    start: () => ({ pids: [], tool: 'echo', target: ['stdio', ECHO, 'handshake'] }),
  },
  {
    name: 'nginx',
    kind: 'baseline',
    title: 'nginx, one worker, plain proxy',
    async start(site) {
      const echo = await serve(site, (port) => [ECHO, 'http', port]);
      const nginx = await serveNginx(site, NGINX_PROXY, nginxUpstream(echo.port));
      const pids = [nginx.program.pid, echo.program.pid];
      return { pids, tool: 'echo', target: ['handshake', nginx.port, '/mcp'] };
    },
  },
  postern('postern', 'handshake'),
  postern('postern-stateless', 'stateless'),
  supergateway('supergateway-sse', 'HTTP+SSE', [], { transport: 'sse', endpoint: '/sse' }),
  supergateway(
    'supergateway-http',
    'Streamable HTTP',
    ['--outputTransport', 'streamableHttp', '--stateful'],
    STREAMABLE,
  ),
  {
    name: 'mcp-proxy',
    kind: 'peer',
    title: 'mcp-proxy',
    start(site) {
      const args = ['--host', '127.0.0.1', '--server', 'stream', '--', ECHO, 'handshake'];
      return servePeer(site, 'mcp-proxy', args, STREAMABLE);
    },
  },
  {
    name: 'mcp-hub',
    kind: 'peer',
    title: 'mcp-hub, HTTP+SSE',
    async start(site) {
      // Without a fresh catalogue that has an entry, it tries to download one.
      const catalogue = { registry: { servers: [{ id: 'none' }] }, lastFetchedAt: Date.now() };
      site.write('home/.mcp-hub/cache/registry.json', JSON.stringify(catalogue));
      const mcpServers = { bench: { command: ECHO, args: ['handshake'] } };
      const config = site.write('hub.json', JSON.stringify({ mcpServers }));
      const reach = { transport: 'sse', endpoint: '/mcp', tool: 'bench__echo' };
      const hub = await servePeer(site, 'mcp-hub', ['--config', config], reach);
      await waitUntil(async () => {
        const health = await fetch(`http://127.0.0.1:${hub.target[1]}/api/health`);
        return (await health.json()).state === 'ready';
      }, 'mcp-hub to be ready');
      return hub;
    },
  },
];

export const subject = (name) => SUBJECTS.find((candidate) => candidate.name === name);
