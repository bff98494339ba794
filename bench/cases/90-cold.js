// A call that finds no instance, against starting the same server under other namespace sandboxes.
import path from 'node:path';
import { CHECKOUT } from '../../tests/e2e/harness/site.js';
import { posternStarting, wrapper } from '../lib/starts.js';
import { ECHO } from '../lib/subjects.js';

export { columns, measure } from '../lib/starts.js';

// The least that runs the server: no filter, no limits, no HOME and no /etc.
const bubblewrap = () =>
  [
    ['bwrap', '--unshare-all', '--unshare-user', '--die-with-parent'],
    ['--ro-bind', '/usr', '/usr', '--ro-bind', ECHO, '/echo'],
    ['--symlink', 'usr/lib', '/lib', '--symlink', 'usr/lib64', '/lib64'],
    ['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
    ['/echo', 'handshake'],
  ].flat();

function sandboxRuntime(site) {
  const settings = {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
  };
  const script = path.join(CHECKOUT, 'bench/node_modules/.bin/srt');
  const file = site.write('srt.json', JSON.stringify(settings));
  return [process.execPath, script, '--settings', file, ECHO, 'handshake'];
}

export const title = 'A cold namespace sandbox';

export const subjects = [
  wrapper('bwrap', 'Bare bubblewrap', bubblewrap),
  posternStarting('namespace'),
  wrapper('srt', 'sandbox-runtime', sandboxRuntime),
];

export const ratios = ({ bwrap, postern, srt }) => [
  { title: 'Added to bare bubblewrap', ratio: postern.ms - bwrap.ms, atMost: 5, unit: ' ms' },
  { title: 'Faster than sandbox-runtime', ratio: srt.ms / postern.ms, atLeast: 30 },
];
