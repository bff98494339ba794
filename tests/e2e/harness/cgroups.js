// Cgroups for a gateway to start in, beneath those of the tests.
import fs from 'node:fs';
import path from 'node:path';

const TOP = '/sys/fs/cgroup';
const CONTROLLERS = ['memory', 'pids', 'cpu'];
export const VERSION = fs.existsSync(`${TOP}/cgroup.controllers`) ? 2 : 1;

// The folder of the group that a process is in.
export function groupOf(pid, controller) {
  const lines = fs.readFileSync(`/proc/${pid}/cgroup`, 'utf8').trim().split('\n');
  const wanted = VERSION === 2 ? '' : controller;
  const line = lines.map((text) => text.split(':')).find(([, names]) => names.split(',').includes(wanted));
  return line && path.join(TOP, wanted, line[2]);
}

const OWN = [...new Set(CONTROLLERS.map((controller) => groupOf('self', controller)))];

function canHandDown(group) {
  try {
    fs.accessSync(group, fs.constants.W_OK);
    if (VERSION === 1) return true;
    const enabled = fs.readFileSync(`${group}/cgroup.subtree_control`, 'utf8').split(/\s/);
    return CONTROLLERS.every((controller) => enabled.includes(controller));
  } catch {
    return false;
  }
}

export const NO_CGROUPS = !OWN.every(canHandDown) && 'the tests cannot make cgroups here';

export function groupsIn(group) {
  const folders = fs.readdirSync(group, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return folders.flatMap(({ name }) => [...groupsIn(`${group}/${name}`), `${group}/${name}`]);
}

// From now on, the site's `serve` and `check` start in new groups that its user owns.
export function delegate(site) {
  const groups = OWN.map((own) => path.join(own, `test-${path.basename(site.dir)}`));
  for (const group of groups) {
    fs.mkdirSync(group);
    site.onClose(() => [...groupsIn(group), group].forEach((folder) => fs.rmdirSync(folder)));
    for (const name of ['.', ...fs.readdirSync(group)]) fs.chownSync(`${group}/${name}`, site.uid, -1);
  }
  const enter = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"';
  const asUser = site.asUser.bind(site);
  site.asUser = (argv) =>
    ['serve', 'check'].includes(argv[1])
      ? ['sh', '-ec', enter, 'sh', ...groups, '--', ...asUser(argv)]
      : asUser(argv);
  return groups;
}
