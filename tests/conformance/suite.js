// Runs the official suite, and reads what it found.
import fs from 'node:fs';
import path from 'node:path';
import { Program } from '../e2e/harness/program.js';

const SUITE = path.join(import.meta.dirname, 'node_modules/@modelcontextprotocol/conformance');
const PATIENCE_MS = 300_000;

export function requiredScenarios(revision) {
  const yaml = fs.readFileSync(path.join(SUITE, 'requirements', `${revision}.yaml`), 'utf8');
  const [section] = yaml.match(/^server:\n( .*\n)+/m);
  return [...section.matchAll(/^ {2}- (\S+)/gm)].map(([, scenario]) => scenario);
}

// Gives a Map from each scenario to its checks. The exit status is ignored, as it hides warnings.
export async function runSuite(url, revision, folder) {
  const args = ['server', '--url', url, '--requirements', revision, '--output-dir', folder];
  const program = new Program([process.execPath, path.join(SUITE, 'dist/index.js'), ...args]);
  const { stdout, stderr } = await program.finish(PATIENCE_MS);
  if (!stdout.includes('SUMMARY')) throw new Error(`the suite broke off:\n${stdout}${stderr}`);
  return new Map(
    fs.readdirSync(folder).map((name) => [
      name.match(/^server-(.+)-\d{4}-\d\d-\d\dT/)[1],
      JSON.parse(fs.readFileSync(path.join(folder, name, 'checks.json'), 'utf8')),
    ]),
  );
}
