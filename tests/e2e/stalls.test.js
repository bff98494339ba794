// Waits out the real minute that a slow client is given.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { allowAll, createSite, textOf, waitUntil } from './harness.js';

test('a dripping head and a stalled body are cut off, and a long call is not', async (t) => {
  const site = createSite(t);
  const gateway = await site.start(allowAll({ pup: site.puppet() }));
  const token = await site.token('agent');
  const agent = await gateway.raw(token);
  const [dripping, stalled] = [await gateway.socket(), await gateway.socket()];
  const start = 'POST /mcp HTTP/1.1\r\nHost: localhost\r\n';
  dripping.write(`${start}X-Drip: `);
  stalled.write(
    `${start}Authorization: Bearer ${token}\r\nContent-Type: application/json\r\n` +
      'Content-Length: 100\r\n\r\n{',
  );
  const long = agent.call('pup__sleep', { ms: 63_000 });
  for (let drips = 0; drips < 11; drips++) {
    await sleep(5000);
    dripping.write('x');
  }
  assert.equal(textOf(await long), 'awake');
  await waitUntil(() => dripping.closed && stalled.closed, 'both connections to be closed');
});
