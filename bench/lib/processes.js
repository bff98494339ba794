// What /proc says of processes and all their descendants.
import fs from 'node:fs';

const TICK_US = 10_000; // the unit of /proc/PID/stat, on every Linux

// Null once the process has gone.
function readProc(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return null;
    throw error;
  }
}

function family(roots) {
  const all = fs.readdirSync('/proc').flatMap((name) => {
    const stat = /^\d+$/.test(name) && readProc(name, 'stat');
    if (!stat) return [];
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ').map(Number);
    // Its own user and system time, and that of the children that it has reaped.
    return { pid: Number(name), parent: fields[1], ticks: sum(fields.slice(11, 15)) };
  });
  const members = all.filter(({ pid }) => roots.includes(pid));
  for (const { pid } of members) members.push(...all.filter(({ parent }) => parent === pid));
  return members;
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const cpuUs = (roots) => sum(family(roots).map(({ ticks }) => ticks)) * TICK_US;

// Undefined where it may not be read: only root may look into Postern's processes.
export function pssBytes(roots) {
  const kibOf = ({ pid }) => Number(readProc(pid, 'smaps_rollup')?.match(/^Pss: +(\d+)/m)?.[1] ?? 0);
  try {
    return sum(family(roots).map(kibOf)) * 1024;
  } catch (error) {
    if (error.code === 'EACCES') return undefined;
    throw error;
  }
}
