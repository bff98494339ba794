// Agents of both eras: the official SDKs, and one that sends exactly what it is told to.
import assert from 'node:assert/strict';
import { openRequest } from './http.js';

export const ERAS = ['handshake', 'stateless'];

const REVISIONS = { handshake: '2025-11-25', stateless: '2026-07-28' };
const CLIENT_INFO = { name: 'postern-tests', version: '1' };

// Loaded on demand: most test files never need them, and they are slow to load.
const SDKS = {
  handshake: async () => ({
    ...(await import('@modelcontextprotocol/sdk/client/index.js')),
    ...(await import('@modelcontextprotocol/sdk/client/streamableHttp.js')),
  }),
  stateless: () => import('@modelcontextprotocol/client'),
};

export async function connectSdk(url, token, { era = 'handshake', capabilities = {} }) {
  const { Client, StreamableHTTPClientTransport } = await SDKS[era]();
  const client = new Client(CLIENT_INFO, { capabilities, versionNegotiation: { mode: 'auto' } });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
  // The newer SDK falls back to a handshake without saying so.
  if (era === 'stateless') assert.equal(client.getNegotiatedProtocolVersion(), REVISIONS[era]);
  return client;
}

// The headers that repeat parts of a stateless request's body.
function mirroredHeaders(body) {
  const encode = (text) =>
    /^[!-~]*$/.test(text) ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
  try {
    const { method, params } = JSON.parse(body);
    const name = params?.name ?? params?.uri;
    return {
      'mcp-method': typeof method === 'string' ? encode(method) : null,
      'mcp-name': typeof name === 'string' ? encode(name) : null,
    };
  } catch {
    return {}; // malformed on purpose
  }
}

export class RawAgent {
  session = null;
  #nextId = 1;

  constructor(url, token, { era = 'handshake', revision = REVISIONS[era], capabilities = {} }) {
    Object.assign(this, { url, token, era, revision, capabilities });
  }

  async connect() {
    if (this.era === 'stateless') return this;
    const { revision: protocolVersion, capabilities } = this;
    this.greeting = await this.request(
      'initialize',
      { protocolVersion, capabilities, clientInfo: CLIENT_INFO },
      { headers: { 'mcp-protocol-version': null } },
    );
    assert.ok(this.greeting.message?.result, `initialize failed: ${this.greeting.text}`);
    this.revision = this.greeting.message.result.protocolVersion;
    this.session = this.greeting.headers['mcp-session-id'] ?? null;
    const reply = await this.post('{"jsonrpc":"2.0","method":"notifications/initialized"}');
    assert.equal(reply.status, 202, reply.text);
    return this;
  }

  body(method, params = {}, id = this.#nextId++) {
    if (this.era === 'handshake') return JSON.stringify({ jsonrpc: '2.0', id, method, params });
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': this.revision,
      'io.modelcontextprotocol/clientCapabilities': this.capabilities,
      ...params._meta,
    };
    return JSON.stringify({ jsonrpc: '2.0', id, method, params: { ...params, _meta } });
  }

  open(body, { headers = {}, ...options } = {}) {
    const overrides = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
    return openRequest(this.url, {
      ...options,
      body,
      headers: {
        authorization: `Bearer ${this.token}`,
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
        'mcp-protocol-version': this.revision,
        'mcp-session-id': this.session,
        ...(this.era === 'stateless' && mirroredHeaders(body)),
        ...Object.fromEntries(overrides),
      },
    });
  }

  async post(body, options) {
    return (await this.open(body, options)).finish();
  }

  request(method, params, { id, ...options } = {}) {
    return this.post(this.body(method, params, id), options);
  }

  async call(name, args = {}) {
    const reply = await this.request('tools/call', { name, arguments: args });
    assert.ok(reply.message, `no answer (HTTP ${reply.status}): ${reply.text}`);
    return reply.message;
  }

  async tools() {
    const reply = await this.request('tools/list');
    assert.ok(reply.message?.result, `tools/list failed (HTTP ${reply.status}): ${reply.text}`);
    return reply.message.result.tools.map((tool) => tool.name);
  }
}
