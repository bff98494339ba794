// The first result of the real filesystem server, from a spare and from a cold start.
import assert from 'node:assert/strict';
import { allowAll, textOf, waitUntil } from '../../tests/e2e/harness.js';
import { statusOf } from '../../tests/e2e/harness/observe.js';
import { medianOver } from '../lib/starts.js';

export { columns } from '../lib/starts.js';

const TEXT = 'Read by a server that has served nobody else.';

async function start(site, warm) {
  const file = site.write('notes/note.txt', TEXT);
  const folder = site.path('notes');
  const files = site.npmServer('filesystem', [folder], { read: [folder], instance: 'call', warm });
  const gateway = await site.start(allowAll({ files }));
  const agent = await gateway.raw(await site.token('agent'));
  return {
    pids: [gateway.pid],
    read: () => agent.call('files__read_text_file', { path: file }),
    async isReady() {
      const { instances } = await statusOf(site);
      return instances.filter(({ state }) => state === 'spare').length === warm;
    },
  };
}

const keeping = (name, warm) => ({
  name,
  kind: 'postern',
  title: `Postern, \`warm: ${warm}\``,
  start: (site) => start(site, warm),
});

export const title = 'A Node server, cold and warm';

export const subjects = [keeping('cold', 0), keeping('warm', 1)];

export async function measure(trial, seconds) {
  const { read, isReady } = trial.running;
  const rest = async () => {
    await waitUntil(isReady, 'a spare');
    await trial.settle();
  };
  await rest();
  const ms = await medianOver(seconds, async () => {
    const began = performance.now();
    const answer = await read();
    const elapsed = performance.now() - began;
    assert.equal(textOf(answer), TEXT);
    // The next spare must not start during the other subject's turn.
    await rest();
    return elapsed;
  });
  return { ms };
}

export const ratios = ({ cold, warm }) => [
  { title: 'Warm faster than cold', ratio: cold.ms / warm.ms, atLeast: 15 },
];
