// Small calls on 32 connections that share one session. Work that is left when the load ends, such
// as an audit backlog, counts towards both the time and the CPU.
export const columns = [
  {
    key: 'rate',
    title: 'Calls/s, 32 connections, 1 session',
    higherIsBetter: true,
    target: { ratio: 5 },
  },
  { key: 'cpu', title: 'CPU µs per call' },
];

export async function measure(trial, seconds) {
  const { calls, elapsedUs, cpuUs, catchUpMs } = await trial.load({ seconds, connections: 32 });
  return { rate: calls / (elapsedUs / 1e6 + catchUpMs / 1e3), cpu: cpuUs / calls, catchUpMs };
}
