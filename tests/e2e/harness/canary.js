// fixtures/canary.c as an agent sees it, and its sandboxes as the host sees them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { textOf } from '../harness.js';
import { BUILD } from './site.js';

// Gives the path of a copy that the site's user owns.
export function installCanary(site, mode = 0o700) {
  const program = fs.readFileSync(path.join(BUILD, 'tests/fixtures/canary'));
  const command = site.write('bin/canary', program);
  fs.chmodSync(command, mode);
  return command;
}

// One client's view of the canary.
export class Canary {
  constructor(agent) {
    this.agent = agent;
  }

  async try(tool, args = {}) {
    return JSON.parse(textOf(await this.agent.call(`canary__${tool}`, args)));
  }

  async can(tool, args) {
    const { error, value } = await this.try(tool, args);
    assert.equal(error, null, `${tool} ${JSON.stringify(args)}`);
    return value;
  }

  async cannot(tool, args, expected) {
    const { error } = await this.try(tool, args);
    assert.match(String(error), expected, `${tool} ${JSON.stringify(args)} gave ${error}`);
  }

  async doesNotStart() {
    const answer = await this.agent.call('canary__env', {});
    assert.ok(answer.error ?? answer.result.isError, 'the sandbox started');
  }
}

export const statusField = (status, name) => status.match(new RegExp(`^${name}:\\s+(\\S+)`, 'm'))?.[1];

// Undefined once the process is gone.
function fieldOf(pid, name) {
  try {
    return statusField(fs.readFileSync(`/proc/${pid}/status`, 'utf8'), name);
  } catch {
    return undefined;
  }
}

export const hostUid = (pid) => fieldOf(pid, 'Uid');
export const isRunning = (pid) => ![undefined, 'Z'].includes(fieldOf(pid, 'State'));

// Every process beneath the gateway's launcher.
export function sandboxPids(gateway) {
  const all = fs.readdirSync('/proc').filter(Number);
  const parents = new Map(all.map((pid) => [pid, fieldOf(pid, 'PPid')]));
  const childrenOf = (parent) => all.filter((pid) => parents.get(pid) === parent);
  const beneath = (parent) => childrenOf(parent).flatMap((pid) => [pid, ...beneath(pid)]);
  return childrenOf(String(gateway.pid)).flatMap(beneath).filter(isRunning);
}
