// A running `postern serve`, and the ways to reach it.
import assert from 'node:assert/strict';
import { RawAgent, connectSdk } from './clients.js';
import { openRequest, openSocket } from './http.js';
import { Program } from './program.js';

export class Gateway extends Program {
  #site;
  #killed = false;

  constructor(site, argv, options) {
    super(argv, options);
    this.#site = site;
  }

  async ready() {
    [, this.url] = await this.waitForLog(/serving (https?:\S+\/mcp)\n/);
    this.port = Number(new URL(this.url).port);
    return this;
  }

  async stop() {
    const end = await super.stop();
    if (!this.#killed) assert.equal(end.status, 0, `unclean exit (${end.status}):\n${end.stderr}`);
    return end;
  }

  kill() {
    this.#killed = true;
    return super.kill();
  }

  async reload(policy) {
    const from = this.stderr.length;
    if (policy === undefined) this.signal('SIGHUP');
    else this.#site.setPolicy(policy);
    const [, verdict] = await this.waitForLog(/policy (reloaded|rejected)/, from);
    return verdict === 'reloaded';
  }

  #endpoint(server) {
    return new URL(server ? `${this.url}/${server}` : this.url);
  }

  async sdk(token, { server, ...options } = {}) {
    const client = await connectSdk(this.#endpoint(server), token, options);
    this.#site.onClose(() => client.close());
    return client;
  }

  raw(token, { server, ...options } = {}) {
    return new RawAgent(this.#endpoint(server), token, options).connect();
  }

  async http(path, options) {
    return (await openRequest(new URL(this.url), { path, ...options })).finish();
  }

  async socket() {
    const connection = await openSocket(this.port);
    this.#site.onClose(() => connection.destroy());
    return connection;
  }
}
