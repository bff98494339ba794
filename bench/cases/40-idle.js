// The memory of every process, sandbox and server included, at rest after a few calls.
import { setTimeout as sleep } from 'node:timers/promises';

// Two subjects that share libraries would each be charged for half of them.
export const alone = true;

export const columns = [{ key: 'idle', title: 'Idle PSS, MB', target: { value: 16 } }];

export async function measure(trial, seconds) {
  await trial.load({ seconds: 0.05 });
  await sleep(Math.min(seconds, 2) * 1000);
  const bytes = trial.pssBytes();
  return { idle: bytes && bytes / 1e6 };
}
