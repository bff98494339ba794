// What `postern connect` adds to a call over HTTP, counted in direct stdio round trips.
import path from 'node:path';
import { BUILD } from '../../tests/e2e/harness/site.js';
import { startPostern, subject } from '../lib/subjects.js';

async function startConnect(site) {
  const running = await startPostern(site, 'handshake');
  return {
    ...running,
    target: ['stdio', path.join(BUILD, 'postern'), 'connect', '--state', site.state],
    env: { HOME: site.home, POSTERN_TOKEN: running.token },
  };
}

export const title = 'postern connect';

export const subjects = [
  subject('direct'),
  { ...subject('postern'), title: 'Postern over HTTP' },
  { name: 'connect', kind: 'postern', title: 'Postern over stdio', start: startConnect },
];

export const columns = [
  { key: 'p50', title: 'p50 µs, 1 connection' },
  { key: 'p99', title: 'p99 µs, 1 connection' },
  { key: 'cpu', title: 'CPU µs per call' },
];

export async function measure(trial, seconds) {
  const { p50Us, p99Us, cpuUs, calls } = await trial.load({ seconds });
  return { p50: p50Us, p99: p99Us, cpu: cpuUs / calls };
}

export const ratios = ({ direct, postern, connect }) => [
  {
    title: 'Added p50 to a direct round trip',
    ratio: (connect.p50 - postern.p50) / direct.p50,
    atMost: 2,
  },
];
