// A child process whose output is kept and searched for sanitizer reports.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { PATIENCE_MS, waitUntil } from './wait.js';

const SANITIZER_REPORT = /(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: /;

export class Program {
  stdout = '';
  stderr = '';
  running = true;
  #child;

  constructor([command, ...args], options) {
    const child = spawn(command, args, options);
    this.#child = child;
    this.pid = child.pid;
    this.stdin = child.stdin.on('error', () => {}); // it may exit without reading
    child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    child.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((resolve) => {
      child.on('close', (status, signal) => {
        this.running = false;
        resolve(status ?? signal);
      });
    });
  }

  signal(name) {
    this.#child.kill(name);
  }

  // Gives the first match of `pattern` in stderr, from offset `from` on.
  waitForLog(pattern, from = 0) {
    const what = () => `${pattern} in:\n${this.stderr}`;
    return waitUntil(() => {
      const match = this.stderr.slice(from).match(pattern);
      assert.ok(match || this.running, `it exited without logging ${what()}`);
      return match;
    }, what);
  }

  // Gives {status, stdout, stderr}. The status is a signal's name if one ended it.
  async finish(patience = 2 * PATIENCE_MS) {
    try {
      await waitUntil(() => !this.running, () => `an exit, after:\n${this.stderr}`, patience);
    } finally {
      this.signal('SIGKILL');
    }
    assert.ok(!SANITIZER_REPORT.test(this.stderr), `a sanitizer reported:\n${this.stderr}`);
    return { status: await this.exited, stdout: this.stdout, stderr: this.stderr };
  }

  stop() {
    this.signal('SIGTERM');
    return this.finish();
  }

  kill() {
    this.signal('SIGKILL');
    return this.finish();
  }
}
