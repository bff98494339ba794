// HTTP and TCP with nothing hidden: exact bytes go out, and all that comes back is kept.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { PATIENCE_MS, waitUntil } from './wait.js';

function eventData(stream) {
  const wholeEvents = stream.split(/\r?\n\r?\n/).slice(0, -1);
  const dataOf = (event) =>
    event
      .split(/\r\n|\r|\n/)
      .filter((line) => line.startsWith('data:'))
      .map((line) => line.replace(/^data: ?/, ''))
      .join('\n');
  return wholeEvents.map(dataOf).filter(Boolean);
}

class Reply {
  text = '';
  ended = false;
  #response;
  #closed;

  constructor(response) {
    this.#response = response;
    this.status = response.statusCode;
    this.headers = response.headers;
    response.setEncoding('utf8').on('data', (text) => (this.text += text));
    this.#closed = new Promise((resolve) => response.on('close', resolve));
    response.on('close', () => (this.ended = true));
  }

  get messages() {
    const type = this.headers['content-type'] ?? '';
    if (type.startsWith('text/event-stream')) return eventData(this.text).map((m) => JSON.parse(m));
    return type.startsWith('application/json') && this.ended ? [JSON.parse(this.text)] : [];
  }

  get message() {
    return this.messages.at(-1);
  }

  waitFor(predicate) {
    return waitUntil(() => this.messages.find(predicate), () => `${predicate} in:\n${this.text}`);
  }

  async finish() {
    const timer = setTimeout(() => this.close(), 2 * PATIENCE_MS);
    await this.#closed;
    clearTimeout(timer);
    if (!this.#response.complete) throw new Error(`the reply was cut short:\n${this.text}`);
    return this;
  }

  close() {
    this.#response.destroy();
  }
}

// Gives the reply once its head has arrived. Each request has a connection of its own.
export function openRequest(url, { headers = {}, body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const request = http.request(url, {
      method: body === undefined ? 'GET' : 'POST',
      headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== null)),
      agent: false,
      timeout: 2 * PATIENCE_MS,
      ...options,
    });
    request.on('response', (response) => resolve(new Reply(response)));
    request.on('timeout', () => request.destroy(new Error('gave up waiting for a reply')));
    request.on('error', reject);
    request.end(body);
  });
}

export async function openSocket(port) {
  const socket = net.connect({ port, host: '127.0.0.1', noDelay: true });
  await once(socket, 'connect');
  const connection = {
    text: '',
    closed: false,
    write: (bytes) => new Promise((resolve) => socket.write(bytes, resolve)),
    end: () => socket.end(),
    destroy: () => socket.destroy(),
    waitFor: (pattern) =>
      waitUntil(() => connection.text.match(pattern), () => `${pattern} in:\n${connection.text}`),
  };
  socket.setEncoding('utf8').on('data', (text) => (connection.text += text));
  socket.on('error', () => {}); // a reset shows as `closed`
  socket.on('close', () => (connection.closed = true));
  return connection;
}
