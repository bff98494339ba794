// Ways to see what a gateway did with a call: in the audit, at the puppet, and among processes.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { textOf } from '../harness.js';
import { waitUntil } from './wait.js';

// Checks that an answer refuses in the given form, cites its record and names no admin command.
async function citedRow(site, answer, text, pattern) {
  assert.match(text, pattern);
  assert.doesNotMatch(JSON.stringify(answer), /postern [a-z]/);
  const [, id] = text.match(/\(audit record (\d+)\)$/) ?? assert.fail(`no record in: ${text}`);
  const [row] = await site.auditRows(`SELECT * FROM calls WHERE id = ${id} AND outcome NOT NULL`);
  return row;
}

// Each gives the audit row that the answer cites.
export function toolRefusal(site, answer, pattern) {
  assert.equal(answer.result?.isError, true, JSON.stringify(answer));
  return citedRow(site, answer, textOf(answer), pattern);
}

export function protocolError(site, answer, pattern) {
  assert.ok(answer.error, JSON.stringify(answer).slice(0, 500));
  return citedRow(site, answer, answer.error.message, pattern);
}

// The messages of one method in a puppet's `log` file.
export function logged(log, method = 'tools/call') {
  const lines = fs.existsSync(log) ? fs.readFileSync(log, 'utf8').split('\n').slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line)).filter((message) => message.method === method);
}

// Starts a call, and gives {answer}, a promise, once the puppet has it.
export async function startCall(agent, log, tool, args) {
  const before = logged(log).length;
  const answer = agent.call(tool, args);
  answer.catch(() => {});
  await waitUntil(() => logged(log).length > before, `${tool} to reach the server`);
  return { answer };
}

// Opens the stream on which an agent of either era hears of changes.
export async function openStream(agent) {
  if (agent.era === 'handshake') return agent.open();
  const notifications = { toolsListChanged: true };
  const stream = await agent.open(agent.body('subscriptions/listen', { notifications }));
  await stream.waitFor(({ method }) => method?.endsWith('/acknowledged'));
  return stream;
}

export const jsonFrom = async (agent, tool, args) =>
  JSON.parse(textOf(await agent.call(tool, args)));

export const instanceOf = async (agent, server = 'pup') =>
  (await jsonFrom(agent, `${server}__whoami`)).instance;

export const statusOf = async (site) => JSON.parse(await site.ok(['status', '--json']));

function readProc(name) {
  try {
    return fs.readFileSync(`/proc/${name}`, 'utf8');
  } catch {
    return ''; // it has gone
  }
}

export const isRunning = (pid) => /^State:\s+[^Z\s]/m.test(readProc(`${pid}/status`));

export function descendantsOf(pid) {
  const children = readProc(`${pid}/task/${pid}/children`).split(' ').filter(Boolean);
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

// The processes beneath the gateway whose command line holds `text`.
export const processesWith = (gateway, text) =>
  descendantsOf(gateway.pid).filter((pid) => readProc(`${pid}/cmdline`).includes(text));

export async function waitForEnd(pids) {
  assert.ok(pids.length > 0, 'no process to wait for');
  await waitUntil(() => !pids.some(isRunning), () => `the end of ${pids.filter(isRunning)}`);
}
