// Small calls, one at a time.
export const columns = [
  { key: 'p50', title: 'p50 µs, 1 connection', target: { ratio: 1 / 2 } },
  { key: 'p99', title: 'p99 µs, 1 connection', target: { ratio: 1 / 2 } },
];

export async function measure(trial, seconds) {
  const { p50Us, p99Us } = await trial.load({ seconds });
  return { p50: p50Us, p99: p99Us };
}
