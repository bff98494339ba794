// A call that finds no instance under gVisor, against starting the same server with runsc alone.
import fs from 'node:fs';
import { posternStarting, wrapper } from '../lib/starts.js';
import { ECHO } from '../lib/subjects.js';

export { columns, measure } from '../lib/starts.js';

const readOnly = (source, destination) => ({
  type: 'bind',
  source,
  destination,
  options: ['rbind', 'ro'],
});

// The least that runs the server: no limits, no trace, no HOME and no /etc.
const CONFIG = {
  ociVersion: '1.0.0',
  root: { path: 'root', readonly: true },
  process: { args: ['/echo', 'handshake'], cwd: '/', user: { uid: 0, gid: 0 } },
  mounts: [
    readOnly('/usr', '/usr'),
    readOnly(ECHO, '/echo'),
    { type: 'proc', source: 'proc', destination: '/proc' },
    { type: 'tmpfs', source: 'tmpfs', destination: '/tmp' },
  ],
  linux: { namespaces: ['pid', 'network', 'ipc', 'uts', 'mount'].map((type) => ({ type })) },
};

function runsc(site) {
  site.write('bundle/config.json', JSON.stringify(CONFIG));
  site.write('bundle/root/echo', '');
  for (const folder of ['usr', 'proc', 'tmp']) site.mkdir(`bundle/root/${folder}`);
  for (const link of ['lib', 'lib64']) fs.symlinkSync(`usr/${link}`, site.path('bundle/root', link));
  return [
    ['runsc', '--root', site.mkdir('runsc'), '--ignore-cgroups', '--network=none'],
    process.getuid() === 0 ? [] : ['--rootless'],
    ['run', '--bundle', site.path('bundle'), `bench-${process.pid}`],
  ].flat();
}

export const title = 'A cold gVisor sandbox';

export const subjects = [wrapper('runsc', 'Bare runsc', runsc), posternStarting('gvisor')];

export const ratios = ({ runsc: bare, postern }) => [
  { title: 'Time to that of bare runsc', ratio: postern.ms / bare.ms, atMost: 1.1 },
];
