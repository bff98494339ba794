// What the cases that time a sandbox's start share.
import { median } from './report.js';
import { startPostern } from './subjects.js';

export const columns = [{ key: 'ms', title: 'Start to first result, ms' }];

// A running gateway that starts a sandbox for every call.
export const posternStarting = (engine) => ({
  name: 'postern',
  kind: 'postern',
  title: `Postern, ${engine} engine`,
  start: (site) => startPostern(site, 'handshake', 'handshake', { engine, instance: 'call' }),
});

// `commandFor(site)` gives a command line that runs the echo server in a sandbox.
export const wrapper = (name, title, commandFor) => ({
  name,
  kind: 'baseline',
  title,
  start: (site) => ({
    pids: [],
    tool: 'echo',
    // Pipes, as Postern gives. On a socket, Debian 12's runsc now and then reports a false end.
    target: ['-P', 'stdio', ...commandFor(site)],
    env: { PATH: process.env.PATH, HOME: site.home, TMPDIR: site.dir },
  }),
});

// The median of what `sample` gives in that time; it is taken at least once.
export async function medianOver(seconds, sample) {
  const deadline = performance.now() + seconds * 1000;
  const samples = [];
  do samples.push(await sample());
  while (performance.now() < deadline);
  return median(samples);
}

// One call at a time, each after the last sandbox has gone. Either way the time holds the start, the
// server's handshake and the call; Postern's has HTTP, policy and audit too.
export async function measure(trial, seconds) {
  const us = await medianOver(seconds, async () => {
    const { p50Us, firstResultUs } = await trial.load({ seconds: 0 });
    return trial.subject.kind === 'postern' ? p50Us : firstResultUs;
  });
  return { ms: us / 1000 };
}
