// What translating between the eras adds. Each bridged call is compared with the same client's call
// to a server of its own era.
import { postern, subject } from '../lib/subjects.js';

export const title = 'Calls across eras';

export const subjects = [
  subject('postern'),
  postern('to-stateless', 'handshake', 'stateless'),
  subject('postern-stateless'),
  postern('to-handshake', 'stateless', 'handshake'),
];

export const columns = [
  { key: 'p50', title: 'p50 µs, 1 connection' },
  { key: 'cpu', title: 'CPU µs per call, 32 connections' },
];

export async function measure(trial, seconds) {
  const { p50Us } = await trial.load({ seconds });
  const { calls, cpuUs } = await trial.load({ seconds, connections: 32 });
  return { p50: p50Us, cpu: cpuUs / calls };
}

export function ratios(figures) {
  const pairs = [
    ['Handshake client', figures['to-stateless'], figures.postern],
    ['Stateless client', figures['to-handshake'], figures['postern-stateless']],
  ];
  return pairs.flatMap(([client, bridged, sameEra]) =>
    columns.map(({ key, title: figure }) => ({
      title: `${client}, bridged to same-era, ${figure}`,
      ratio: bridged[key] / sameEra[key],
      atMost: 1.15,
    })),
  );
}
