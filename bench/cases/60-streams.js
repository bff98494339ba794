// Small calls, one at a time, while the same principal holds many streams open that carry nothing.
// Half are sessions' GET streams, and half subscriptions/listen.
import assert from 'node:assert/strict';
import { startPostern, subject } from '../lib/subjects.js';

const STREAMS = 5000;

async function openSessionStream(gateway, token) {
  const agent = await gateway.raw(token);
  return agent.open();
}

async function openSubscription(gateway, token) {
  const agent = await gateway.raw(token, { era: 'stateless' });
  const notifications = { toolsListChanged: true };
  return agent.open(agent.body('subscriptions/listen', { notifications }));
}

async function startCrowded(site) {
  const running = await startPostern(site, 'handshake');
  const streams = [];
  site.onClose(() => streams.forEach((stream) => stream.close()));
  for (let index = 0; index < STREAMS; index++) {
    const open = index % 2 ? openSubscription : openSessionStream;
    const stream = await open(running.gateway, running.token);
    streams.push(stream);
    assert.equal(stream.status, 200, `stream ${index} was refused`);
  }
  return {
    ...running,
    check(calls) {
      assert.equal(streams.filter(({ ended }) => ended).length, 0, 'streams were closed');
      return running.check(calls);
    },
  };
}

export const title = 'Calls beside idle streams';

export const subjects = [
  { ...subject('postern'), title: 'Postern, no streams' },
  {
    name: 'crowded',
    kind: 'postern',
    title: `Postern, ${STREAMS.toLocaleString('en-US')} streams`,
    start: startCrowded,
  },
];

export const columns = [
  { key: 'p50', title: 'p50 µs, 1 connection' },
  { key: 'p99', title: 'p99 µs, 1 connection' },
];

export async function measure(trial, seconds) {
  const { p50Us, p99Us } = await trial.load({ seconds });
  return { p50: p50Us, p99: p99Us };
}

export const ratios = ({ postern, crowded }) => [
  { title: 'With streams to without, p50', ratio: crowded.p50 / postern.p50, atMost: 1.2 },
];
