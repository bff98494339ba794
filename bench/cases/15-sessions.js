// Small calls on 32 connections that each make their own handshake and session, as 32 agents would.
// On stdio each has its own server. A peer's answers to the wrong session are skipped and counted.
export const columns = [
  { key: 'apart', title: 'Calls/s, 32 sessions', higherIsBetter: true, target: { ratio: 5 } },
];

export async function measure(trial, seconds) {
  const load = await trial.load({ seconds, connections: 32, ownSessions: true });
  // What a peer does afterwards is to end its sessions, which is no part of a call.
  const catchUpMs = trial.subject.kind === 'peer' ? 0 : load.catchUpMs;
  const apart = load.calls / (load.elapsedUs / 1e6 + catchUpMs / 1e3);
  return { apart, catchUpMs, strays: load.strays };
}
