// A temporary installation: a policy, a state folder, and a user to run Postern as.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Gateway } from './gateway.js';
import { Program } from './program.js';
import { waitUntil } from './wait.js';

export const CHECKOUT = path.resolve(fileURLToPath(import.meta.url), '../../../..');
export const BUILD = path.resolve(CHECKOUT, process.env.POSTERN_BUILD ?? 'build');
const IS_ROOT = process.getuid() === 0;
const ORDINARY_UID = 4242;
const FREE_PORT = '127.0.0.1:0';

// For `test(name, {skip}, (t) => createSite(t, {user}))`.
export const USERS = [
  { user: 'root', skip: !IS_ROOT && 'the tests are not being run by root' },
  { user: 'ordinary', skip: false },
];

// For `test(name, {skip: NO_PYTHON}, ...)`.
const PYTHON = process.env.POSTERN_PYTHON;
export const NO_PYTHON =
  !PYTHON && 'POSTERN_PYTHON names no Python with the MCP SDK; scripts/test gets one by micromamba';

function policyBytes(policy) {
  if (Buffer.isBuffer(policy)) return policy;
  if (typeof policy !== 'string') return JSON.stringify({ listen: FREE_PORT, ...policy }, null, 2);
  // At the end, so that positions in error messages are those of the text given.
  return /^listen:/m.test(policy) ? policy : `${policy}\nlisten: ${FREE_PORT}\n`;
}

class Site {
  #becomeUser = [];
  #copies = new Map();
  #closers = [];

  constructor(user) {
    assert.ok(user !== 'root' || IS_ROOT, 'only root can make a site for root');
    this.dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'postern-')));
    this.state = this.path('state');
    this.policyFile = this.path('policy.yaml');
    this.uid = process.getuid();
    if (user === 'ordinary' && IS_ROOT) {
      this.uid = ORDINARY_UID;
      this.#becomeUser = ['setpriv', `--reuid=${this.uid}`, `--regid=${this.uid}`, '--clear-groups'];
    }
    this.#own(this.dir);
    this.home = this.mkdir('home');
  }

  path(...parts) {
    return path.resolve(this.dir, ...parts);
  }

  #own(file) {
    if (this.uid !== process.getuid()) fs.lchownSync(file, this.uid, this.uid);
    return file;
  }

  mkdir(name) {
    const folder = this.path(name);
    if (fs.existsSync(folder)) return folder;
    this.mkdir(path.dirname(folder));
    fs.mkdirSync(folder);
    return this.#own(folder);
  }

  write(name, data) {
    const file = this.path(name);
    this.mkdir(path.dirname(file));
    fs.writeFileSync(file, data);
    return this.#own(file);
  }

  // By renaming, so that a running gateway never reads half of it.
  setPolicy(policy) {
    fs.renameSync(this.write('policy.new', policyBytes(policy)), this.policyFile);
  }

  // The command line that runs `argv` as the site's user.
  asUser(argv) {
    return [...this.#becomeUser, ...argv];
  }

  #canReach(file) {
    const [command, ...args] = this.asUser(['test', '-r', file]);
    return this.uid === process.getuid() || spawnSync(command, args).status === 0;
  }

  // `file`, or a copy of it if the site's user cannot get there.
  reachable(file) {
    if (!this.#copies.has(file)) {
      let copy = file;
      if (!this.#canReach(file)) {
        copy = path.join(this.mkdir('copies'), path.basename(file));
        execFileSync('cp', ['-RL', file, copy]);
        execFileSync('chmod', ['-R', 'a+rX', copy]);
      }
      this.#copies.set(file, copy);
    }
    return this.#copies.get(file);
  }

  #nodeServer(folder, script, args, { read = [], ...entry }) {
    const code = this.reachable(path.join(CHECKOUT, folder));
    // conda-forge's Node needs the libraries that it comes with.
    const prefix = path.resolve(process.execPath, '../..');
    const libraries = fs.existsSync(`${prefix}/conda-meta`) ? [this.reachable(prefix)] : [];
    const command = libraries[0] ? `${libraries[0]}/bin/node` : this.reachable(process.execPath);
    return {
      command,
      args: [path.join(code, script), ...args],
      read: [code, ...libraries, ...read],
      ...entry,
    };
  }

  puppet(options = {}, entry = {}) {
    const args = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
    const server = this.#nodeServer('tests/fixtures', 'puppet.js', args, entry);
    if (options.log) server.write = [...(entry.write ?? []), this.mkdir(path.dirname(options.log))];
    return server;
  }

  examinee(era, entry = {}) {
    return this.#nodeServer('tests/fixtures', 'examinee/main.js', [era], entry);
  }

  npmServer(name, args = [], entry = {}) {
    const script = `@modelcontextprotocol/server-${name}/dist/index.js`;
    return this.#nodeServer('node_modules', script, args, entry);
  }

  pythonServer({ read = [], ...entry } = {}) {
    const prefix = this.reachable(path.resolve(PYTHON, '../..'));
    const script = this.reachable(path.join(CHECKOUT, 'tests/fixtures/python_server.py'));
    const command = path.join(prefix, 'bin', path.basename(PYTHON));
    return { command, args: [script], read: [prefix, script, ...read], ...entry };
  }

  #commandLine(args) {
    return this.asUser([this.reachable(path.join(BUILD, 'postern')), ...args]);
  }

  #spawnOptions(env) {
    return {
      cwd: this.dir,
      env: {
        PATH: process.env.PATH,
        HOME: this.home,
        POSTERN_POLICY: this.policyFile,
        POSTERN_STATE: this.state,
        ASAN_OPTIONS: process.env.ASAN_OPTIONS,
        UBSAN_OPTIONS: 'print_stacktrace=1',
        ...env,
      },
    };
  }

  spawn(args, { env } = {}) {
    const program = new Program(this.#commandLine(args), this.#spawnOptions(env));
    this.onClose(() => program.stop());
    return program;
  }

  run(args, { input, env } = {}) {
    const program = this.spawn(args, { env });
    program.stdin.end(input);
    return program.finish();
  }

  async ok(args, options) {
    const { status, stdout, stderr } = await this.run(args, options);
    assert.equal(status, 0, `postern ${args.join(' ')} failed (${status}):\n${stdout}${stderr}`);
    return stdout;
  }

  async token(client, ...flags) {
    return (await this.ok(['token', 'create', client, ...flags])).trim();
  }

  start(policy, { env } = {}) {
    if (policy !== undefined) this.setPolicy(policy);
    const gateway = new Gateway(this, this.#commandLine(['serve']), this.#spawnOptions(env));
    this.onClose(() => gateway.stop());
    return gateway.ready();
  }

  async audit(sql) {
    const database = path.join(this.state, 'audit.db');
    const args = ['-init', '/dev/null', '-readonly', '-json', '-cmd', '.timeout 10000'];
    const { stdout } = await promisify(execFile)('sqlite3', [...args, database, sql], {
      maxBuffer: Infinity,
    });
    return stdout.trim() ? JSON.parse(stdout) : [];
  }

  async auditRows(sql, count = 1) {
    let rows;
    await waitUntil(
      async () => (rows = await this.audit(sql)).length >= count,
      () => `${count} rows, not ${rows.length}, from: ${sql}`,
    );
    return rows;
  }

  // Closers run newest first, and all of them run even if one fails.
  onClose(closer) {
    this.#closers.unshift(closer);
  }

  async close() {
    const failures = [];
    for (const closer of this.#closers) {
      try {
        await closer();
      } catch (failure) {
        failures.push(failure);
      }
    }
    fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
    if (failures.length > 0) throw failures[0];
  }
}

export function createSite(t, { user } = {}) {
  const site = new Site(user);
  t.after(() => site.close());
  return site;
}
