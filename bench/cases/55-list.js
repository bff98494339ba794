// tools/list of a large catalogue, beside nginx serving Postern's own answer as a file.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { ECHO, checkAudit, serveNginx } from '../lib/subjects.js';

const SERVERS = 50;
const VERBS = ['get', 'list', 'create', 'update', 'delete'];
const NOUNS = ['issue', 'comment', 'branch', 'release', 'label', 'member', 'webhook', 'report'];
const TOOLS = SERVERS * VERBS.length * NOUNS.length;

// About 1 KB each, as the tools of large public servers are.
const tool = (server, verb, noun) => ({
  name: `${verb}_${noun}`,
  title: `${verb} ${noun}`,
  description:
    `Use this tool to ${verb} a ${noun} in a project on ${server}. It needs the project's owner ` +
    `and name, such as "acme/website".\n\nReturns the ${noun} as JSON, with its id, its author ` +
    'and the time of its last change. Long results come in pages.',
  inputSchema: {
    type: 'object',
    properties: {
      owner: { type: 'string', description: 'The user or organisation that owns the project' },
      project: { type: 'string', description: 'The name of the project', pattern: '^[\\w.-]+$' },
      [`${noun}_id`]: { type: 'integer', description: `The number of the ${noun}`, minimum: 1 },
      state: { type: 'string', description: 'Filter by state', enum: ['open', 'closed', 'all'] },
      fields: { type: 'array', description: 'The fields to return', items: { type: 'string' } },
      per_page: { type: 'integer', description: 'Results per page', maximum: 100, default: 30 },
    },
    required: ['owner', 'project'],
    additionalProperties: false,
  },
  annotations: { readOnlyHint: ['get', 'list'].includes(verb), destructiveHint: verb === 'delete' },
});

function policy(site) {
  const names = Array.from({ length: SERVERS }, (_, index) => `service${index}`);
  const server = (name) => {
    const tools = VERBS.flatMap((verb) => NOUNS.map((noun) => tool(name, verb, noun)));
    const file = site.write(`tools/${name}.json`, JSON.stringify(tools));
    return [name, { command: ECHO, args: ['handshake', file], read: [file] }];
  };
  return {
    servers: Object.fromEntries(names.map(server)),
    scopes: { all: names.map((name) => ({ server: name, tools: VERBS.map((v) => `${v}_*`) })) },
    clients: { agent: { scopes: ['all'], consent: 'granted' } },
  };
}

let answer; // Postern starts first, and gives it

export const title = `tools/list of ${TOOLS.toLocaleString('en-US')} tools from ${SERVERS} servers`;

export const subjects = [
  {
    name: 'postern',
    kind: 'postern',
    title: 'Postern',
    async start(site) {
      const gateway = await site.start(policy(site));
      const token = await site.token('agent');
      const agent = await gateway.raw(token, { revision: '2025-06-18' }); // as bench-load speaks
      const { message } = await agent.request('tools/list');
      assert.equal(message.result?.tools.length, TOOLS);
      answer = JSON.stringify(message);
      return {
        pids: [gateway.pid],
        list: site.write('list.json', answer),
        target: ['handshake', gateway.port, '/mcp'],
        token,
        check: (lists) => checkAudit(site, gateway, 'tools/list', lists + 1),
      };
    },
  },
  {
    name: 'nginx',
    kind: 'baseline',
    title: 'nginx, a static file',
    async start(site) {
      const list = site.write('list.json', answer);
      fs.chmodSync(site.dir, 0o755); // for the worker, which gives up root
      // On loopback, one large write is faster than sendfile.
      const { program, port } = await serveNginx(site, `root ${site.dir}; output_buffers 1 4m;`);
      return { pids: [program.pid], list, target: ['static', port, '/list.json'] };
    },
  },
];

export const columns = [
  { key: 'p50', title: 'p50 µs' },
  { key: 'cpu', title: 'CPU µs per list' },
  { key: 'size', title: 'Answer, MB' },
];

export async function measure(trial, seconds) {
  const { p50Us, cpuUs, calls } = await trial.load({ seconds });
  return { p50: p50Us, cpu: cpuUs / calls, size: Buffer.byteLength(answer) / 1e6 };
}

export const ratios = ({ postern, nginx }) => [
  { title: 'Postern to nginx, p50', ratio: postern.p50 / nginx.p50, atMost: 2 },
];
