// The memory that a namespace sandbox adds to its server. One alone pays for all of bubblewrap's
// pages. Many share those, and are charged with what the gateway and the launcher hold as well.
import assert from 'node:assert/strict';
import { textOf, waitUntil } from '../../tests/e2e/harness.js';
import { statusOf } from '../../tests/e2e/harness/observe.js';
import { Program } from '../../tests/e2e/harness/program.js';
import { pssBytes } from '../lib/processes.js';
import { ECHO, startPostern } from '../lib/subjects.js';

const MANY = 16;
const CALL = { name: 'echo', arguments: { text: 'awake' } };

// A subject has `open()`, which starts a server, calls it, and gives a function that ends it; and
// `servers()`, the topmost process of each that runs.
function startBare(site) {
  const programs = [];
  const servers = () => programs.filter(({ running }) => running).map(({ pid }) => pid);
  async function open() {
    const program = new Program([ECHO, 'handshake']);
    programs.push(program);
    site.onClose(() => program.stop());
    program.stdin.write(`${JSON.stringify({ id: 1, method: 'tools/call', params: CALL })}\n`);
    await waitUntil(() => program.stdout.includes(CALL.arguments.text), 'an echo');
    return () => program.stop();
  }
  return { pids: [], open, servers };
}

async function startSandboxed(site) {
  const running = await startPostern(site, 'handshake', 'handshake', { instance: 'session' });
  const servers = async () => (await statusOf(site)).instances.map(({ pid }) => pid);
  async function open() {
    const agent = await running.gateway.raw(running.token);
    assert.equal(textOf(await agent.call(running.tool, CALL.arguments)), CALL.arguments.text);
    return () => agent.post(undefined, { method: 'DELETE' });
  }
  return { pids: running.pids, open, servers };
}

export const title = 'The memory of a namespace sandbox';

export const subjects = [
  { name: 'bare', kind: 'baseline', title: 'The bare server', start: startBare },
  { name: 'postern', kind: 'postern', title: 'Postern, namespace engine', start: startSandboxed },
];

export const columns = [
  { key: 'lone', title: 'PSS of one alone, MB' },
  { key: 'each', title: `PSS for each of ${MANY}, with all of Postern, MB` },
];

export async function measure(trial) {
  const { open, servers, pids } = trial.running;
  const exactly = (count) =>
    waitUntil(async () => {
      const found = await servers();
      return found.length === count && found;
    }, `${count} servers`);
  // Undefined for anyone but root.
  const megabytes = (roots, count) => pssBytes(roots) / count / 1e6 || undefined;

  const closers = [await open()];
  const lone = megabytes(await exactly(1), 1);
  while (closers.length < MANY) closers.push(await open());
  const all = await exactly(MANY);
  const each = megabytes(pids.length > 0 ? pids : all, MANY);
  await Promise.all(closers.map((close) => close()));
  await exactly(0);
  await trial.settle();
  return { lone, each };
}

export const ratios = ({ bare, postern }) =>
  columns.map(({ key, title: column }) => ({
    title: `${column.replace(/, MB$/, '')}, over the bare server`,
    ratio: postern[key] - bare[key],
    atMost: 2,
    unit: ' MB',
  }));
