// The median time for a result of 1 MiB of text.
export const columns = [{ key: 'large', title: '1 MiB result, ms', target: { ratio: 1 / 3 } }];

export async function measure(trial, seconds) {
  const { p50Us } = await trial.load({ seconds, fill: 2 ** 20 });
  return { large: p50Us / 1000 };
}
