import { setTimeout as sleep } from 'node:timers/promises';

// Generous, since it is only reached by a test that has already failed.
export const PATIENCE_MS = 60_000;

// `what` names the awaited thing in the failure; a function is called only then.
export async function waitUntil(probe, what = String(probe), patience = PATIENCE_MS) {
  const deadline = performance.now() + patience;
  for (let pause = 2; ; pause = Math.min(pause * 2, 50)) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) {
      throw new Error(`gave up waiting for ${typeof what === 'function' ? what() : what}`);
    }
    await sleep(pause);
  }
}
