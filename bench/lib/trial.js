// A started subject, as a case sees it.
import { execFile } from 'node:child_process';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createSite } from '../../tests/e2e/harness.js';
import { BUILD } from '../../tests/e2e/harness/site.js';
import { cpuUs, pssBytes } from './processes.js';

const LOAD = path.join(BUILD, 'bench/bench-load');
const QUIET = { windowMs: 100, cpuUs: 10_000, attempts: 600 };

export class Trial {
  #site = createSite({ after() {} });
  #calls = 0;

  constructor(subject) {
    this.subject = subject;
  }

  async start() {
    this.running = await this.subject.start(this.#site);
    this.pids = this.running.pids;
  }

  // Waits out the work that was put off, such as writing the audit database. It counts as this
  // subject's, and must not slow the next one.
  async settle() {
    let used = cpuUs(this.pids);
    for (let attempt = 0; attempt < QUIET.attempts; attempt++) {
      await sleep(QUIET.windowMs);
      const before = used;
      used = cpuUs(this.pids);
      if (used - before <= QUIET.cpuUs) return { used, catchUpMs: attempt * QUIET.windowMs };
    }
    throw new Error('it stayed busy after the load had ended');
  }

  // Calls `echo` with `fill` bytes of prose or `code` bytes of source code in each result, and
  // `upload` bytes of source code in each request. A subject that has a `list` is asked for that.
  // Gives {calls, elapsedUs, p50Us, p99Us, firstResultUs, cpuUs, catchUpMs, strays}. The CPU time
  // includes the echo server's, but not the client's.
  async load({ seconds, connections = 1, ownSessions = false, fill = 0, code = 0, upload = 0 }) {
    const { tool, list, target, token, env } = this.running;
    const args = [
      ['-c', connections, '-m', Math.round(seconds * 1000), '-p', fill, '-r', code, '-u', upload],
      ownSessions ? ['-s'] : [],
      list ? ['-l', list] : ['-t', tool],
      target,
    ];
    const before = cpuUs(this.pids);
    const { stdout } = await promisify(execFile)(LOAD, args.flat().map(String), {
      cwd: this.#site.dir,
      env: { ...env, BENCH_TOKEN: token },
    });
    const { childCpuUs, ...figures } = JSON.parse(stdout);
    if (figures.strays > 0 && this.subject.kind !== 'peer') {
      throw new Error(`${figures.strays} answers went to a session that had not asked`);
    }
    const { used, catchUpMs } = await this.settle();
    this.#calls += figures.calls;
    return { ...figures, cpuUs: used - before + childCpuUs, catchUpMs };
  }

  pssBytes() {
    return this.pids.length > 0 ? pssBytes(this.pids) : undefined;
  }

  async check() {
    await this.running.check?.(this.#calls);
  }

  close() {
    return this.#site.close();
  }
}
