// The official suite, through /mcp/SERVER to a sandboxed server, in all four pairings of eras.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ERAS, createSite } from '../e2e/harness.js';
import { REVISIONS } from './expected.js';
import { startShim } from './shim.js';
import { requiredScenarios, runSuite } from './suite.js';

async function examine(t, revision, era) {
  const site = createSite(t);
  const gateway = await site.start({
    audit: { results: '16K' },
    servers: { examinee: site.examinee(era, { may_ask: ['sampling', 'elicitation', 'roots'] }) },
    scopes: { all: [{ server: 'examinee', tools: '*', prompts: '*', resources: '*' }] },
    clients: { suite: { scopes: ['all'], consent: 'granted' } },
  });
  const port = await startShim(site, gateway.port, await site.token('suite'));
  const url = `http://127.0.0.1:${port}/mcp/examinee`;
  const scenarios = await runSuite(url, revision, site.mkdir('results'));
  await gateway.stop();
  const [calls, sandboxes] = await Promise.all(
    ['calls', 'sandboxes'].map((view) => site.audit(`SELECT * FROM ${view}`)),
  );
  return { scenarios, calls, sandboxes };
}

// Stricter than the suite, for which a warning or a skipped check is a pass.
function assertScenario(name, checks, inapplicable = {}) {
  assert.ok(checks?.length > 0, `${name} checked nothing`);
  const unmet = checks.filter(({ status }) => status !== 'SUCCESS' && status !== 'INFO');
  const surprises = unmet.filter(({ id }) => !inapplicable[id]);
  assert.deepEqual(
    surprises.map(({ id, status, errorMessage }) => `${name}: ${id}: ${status}: ${errorMessage}`),
    [],
  );
  for (const entry of Object.keys(inapplicable)) {
    assert.ok(unmet.some(({ id }) => id === entry), `${name}: stale entry ${entry}`);
  }
}

// The suite leaves some questions unanswered, and their calls stay parked to the end.
function wentWrong({ outcome, detail }) {
  return outcome !== 'ok' && outcome !== 'input_required' && detail !== 'The gateway is stopping';
}

function assertOnlyProvoked(calls, provoked) {
  const lines = calls
    .filter(wentWrong)
    .map((c) => `${c.method ?? ''} ${c.tool ?? ''} ${c.outcome}: ${c.reason ?? c.detail ?? ''}`);
  assert.deepEqual(lines.filter((line) => !provoked.some((pattern) => pattern.test(line))), []);
  assert.deepEqual(provoked.filter((pattern) => !lines.some((line) => pattern.test(line))), []);
}

describe('conformance', { concurrency: 2 }, () => {
  for (const [revision, expected] of Object.entries(REVISIONS)) {
    for (const era of ERAS) {
      test(`a ${revision} client and a ${era} server`, async (t) => {
        const { scenarios, calls, sandboxes } = await examine(t, revision, era);
        const required = requiredScenarios(revision);
        const inapplicable = expected.inapplicable[era];
        const excused = Object.keys(inapplicable);

        await t.test(`${expected.required - excused.length} of ${expected.required} pass`, () => {
          assert.equal(required.length, expected.required);
          assert.deepEqual(excused.filter((name) => !required.includes(name)), []);
          required.forEach((name) => assertScenario(name, scenarios.get(name), inapplicable[name]));
        });
        for (const name of excused) {
          await t.test(name, { skip: Object.values(inapplicable[name]).join(' ') });
        }
        await t.test(`so do ${expected.unscored.length} unscored ones`, () => {
          expected.unscored.forEach((name) => assertScenario(name, scenarios.get(name)));
        });

        // Several scenarios would pass on an error, so the audit has the last word.
        await t.test('nothing failed but what the suite provoked', () => {
          assertOnlyProvoked(calls, expected.provoked);
          assert.equal(sandboxes.length, 1);
        });
        await t.test("the client's answers reached the server", () => {
          for (const [name, words] of Object.entries(expected.heard)) {
            const call = calls.find(({ tool, outcome }) => tool === name && outcome === 'ok');
            assert.match(call?.result ?? `no result from ${name}`, words);
          }
        });
      });
    }
  }
});
