// Runs the cases in bench/cases. A case is one file, NN-name.js, that exports:
//
//   columns    [{key, title, higherIsBetter, target}]; a target is {ratio} to the best peer's
//              figure, or a plain {value}
//   measure(trial, seconds)   gives a figure for each key; see trial.js
//   alone      true to measure each subject once, freshly started, with no other running
//
// Such cases run every subject of subjects.js, and share the main table. A case that has a table of
// its own also exports:
//
//   title
//   subjects   the only ones that it starts, in order
//   ratios(figures)   optionally, [{title, ratio, atMost or atLeast}] from each subject's medians,
//              by its name; with a `unit`, the `ratio` is a difference
import fs from 'node:fs';
import os from 'node:os';
import { parseArgs } from 'node:util';
import { figuresTable, median, ratiosTable, targetsTable } from './report.js';
import { SUBJECTS } from './subjects.js';
import { Trial } from './trial.js';

const CASE_FOLDER = new URL('../cases/', import.meta.url);
const CASES = await Promise.all(
  fs
    .readdirSync(CASE_FOLDER)
    .sort()
    .map(async (file) => ({
      name: file.replace(/^\d+-|\.js$/g, ''),
      ...(await import(new URL(file, CASE_FOLDER))),
    })),
);

const names = (list) => list.map(({ name }) => name).join(',');
const OPTIONS = {
  cases: { type: 'string', default: names(CASES) },
  subjects: { type: 'string', default: names(SUBJECTS) },
  seconds: { type: 'string', default: '1' },
  rounds: { type: 'string', default: '3' },
  'warm-up': { type: 'string', default: '3' },
  help: { type: 'boolean', short: 'h' },
};

const USAGE = `usage: bench/run [OPTION]...

  --cases LIST      of ${OPTIONS.cases.default}
  --subjects LIST   for the main table, of ${OPTIONS.subjects.default}
  --seconds N       for each measurement (default ${OPTIONS.seconds.default})
  --rounds N        in each, every subject takes a turn (default ${OPTIONS.rounds.default})
  --warm-up N       seconds of load that a peer gets first (default ${OPTIONS['warm-up'].default})

Postern is built in build-bench/, or in $POSTERN_BUILD. The exit status is 1 if an answer was wrong
or an audit row missing; a missed target only shows in the table.`;

function pick(list, wanted) {
  return wanted.split(',').map((name) => {
    const found = list.find((item) => item.name === name);
    if (!found) throw new Error(`"${name}" is not one of ${names(list)}`);
    return found;
  });
}

function readOptions() {
  const { values } = parseArgs({ options: OPTIONS });
  const number = (name, least) => {
    if (!(Number(values[name]) >= least)) throw new Error(`--${name} must be at least ${least}`);
    return Number(values[name]);
  };
  return {
    help: values.help,
    cases: pick(CASES, values.cases),
    subjects: pick(SUBJECTS, values.subjects),
    seconds: number('seconds', 0.01),
    rounds: number('rounds', 1),
    warmUp: number('warm-up', 0),
  };
}

const openTrials = new Set();

async function closeTrials() {
  for (const trial of openTrials) {
    openTrials.delete(trial);
    await trial.close();
  }
}

// Gives each subject's figures, a set for every round.
async function interleave({ name, measure }, subjects, { seconds, rounds, warmUp }) {
  const trials = subjects.map((subject) => new Trial(subject));
  const samples = new Map(subjects.map((subject) => [subject, []]));
  const forEach = async (order, step) => {
    for (const trial of order) {
      await step(trial).catch((error) => {
        throw new Error(`${name}, ${trial.subject.name}: ${error.message}`);
      });
    }
  };
  for (const trial of trials) openTrials.add(trial);

  await forEach(trials, async (trial) => {
    await trial.start();
    console.error(`${name}: started ${trial.subject.name} [${trial.pids}]`);
    // Only the peers have code to compile as they run.
    const warmUpSeconds = trial.subject.kind === 'peer' ? warmUp : Math.min(warmUp, 0.3);
    if (warmUp > 0) await measure(trial, warmUpSeconds);
  });
  for (let round = 0; round < rounds; round++) {
    // Back and forth, so that a drift in the machine's speed favours nobody.
    await forEach(round % 2 ? trials.toReversed() : trials, async (trial) => {
      const figures = await measure(trial, seconds);
      const rounded = (_, value) => (value?.toFixed ? Number(value.toFixed(1)) : value);
      console.error(`${name}: ${trial.subject.name} ${JSON.stringify(figures, rounded)}`);
      samples.get(trial.subject).push(figures);
    });
  }
  await forEach(trials, (trial) => trial.check());
  await closeTrials();
  return samples;
}

async function runCases({ cases, subjects, ...timing }) {
  const results = new Map(subjects.map((subject) => [subject, {}]));
  for (const benchCase of cases) {
    const groups = benchCase.alone ? subjects.map((subject) => [subject]) : [subjects];
    const caseTiming = benchCase.alone ? { ...timing, rounds: 1, warmUp: 0 } : timing;
    for (const group of groups) {
      for (const [subject, rounds] of await interleave(benchCase, group, caseTiming)) {
        for (const { key } of benchCase.columns) {
          results.get(subject)[key] = median(rounds.map((figures) => figures[key]));
        }
      }
    }
  }
  return results;
}

async function printMainTable(options) {
  const results = await runCases(options);
  const columns = options.cases.flatMap((benchCase) => benchCase.columns);
  console.log('### Beside other gateways\n\nIn brackets: the ratio to the best MCP peer.\n');
  console.log(figuresTable(columns, results));
  console.log(targetsTable(columns, results));
}

// These cases tell small differences apart. Where the scheduler puts the processes moves a latency
// by more, for a whole turn, so they spend their time in more turns.
const FINER = 3;

async function printOwnTable(benchCase, options) {
  const { title, subjects, columns, ratios } = benchCase;
  const timing = { rounds: options.rounds * FINER, seconds: options.seconds / FINER };
  const results = await runCases({ ...options, ...timing, cases: [benchCase], subjects });
  console.log(`### ${title}\n\n${figuresTable(columns, results)}`);
  const byName = Object.fromEntries([...results].map(([{ name }, figures]) => [name, figures]));
  if (ratios) console.log(ratiosTable(ratios(byName)));
}

async function main(options) {
  const machine = `${os.availableParallelism()} cores of ${os.cpus()[0].model}`;
  console.log(
    `Medians of ${options.rounds} interleaved rounds of ${options.seconds} s, on ${machine},` +
      ` Linux ${os.release()}, Node ${process.versions.node}.` +
      ` A case with a table of its own splits each round in ${FINER}.\n`,
  );
  const own = options.cases.filter(({ subjects }) => subjects);
  const shared = options.cases.filter(({ subjects }) => !subjects);
  if (shared.length > 0) await printMainTable({ ...options, cases: shared });
  for (const benchCase of own) await printOwnTable(benchCase, options);
}

let options;
try {
  options = readOptions();
} catch (error) {
  console.error(`bench/run: ${error.message}\n\n${USAGE}`);
  process.exit(2);
}

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => closeTrials().finally(() => process.exit(1)));
}
try {
  if (options.help) console.log(USAGE);
  else await main(options);
} catch (error) {
  console.error(`bench/run: ${error.message}`);
  process.exitCode = 1;
} finally {
  await closeTrials();
}
