// Markdown tables of the figures and the targets. `results` maps each subject to its figures.

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return sorted[0] && (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

function format(value) {
  if (value === undefined) return '';
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

function table(header, rows) {
  const line = (cells) => `| ${cells.join(' | ')} |\n`;
  return [header, header.map(() => '---'), ...rows].map(line).join('');
}

function bestPeer(column, results) {
  const values = [...results]
    .filter(([subject]) => subject.kind === 'peer')
    .map(([, figures]) => figures[column.key])
    .filter((value) => value !== undefined);
  if (values.length === 0) return undefined;
  return column.higherIsBetter ? Math.max(...values) : Math.min(...values);
}

function ratio(column, figures, results) {
  const quotient = figures[column.key] / bestPeer(column, results);
  return Number.isFinite(quotient) ? quotient : undefined;
}

export function figuresTable(columns, results) {
  const cell = (column, figures) => {
    const times = ratio(column, figures, results);
    return format(figures[column.key]) + (times === undefined ? '' : ` (${format(times)}x)`);
  };
  return table(
    ['Gateway', ...columns.map(({ title }) => title)],
    [...results].map(([{ title }, figures]) => [title, ...columns.map((c) => cell(c, figures))]),
  );
}

const verdict = (met) => (met ? 'met' : '**missed**');

function judge(column, figures, results) {
  const relative = 'ratio' in column.target;
  const bound = relative ? column.target.ratio : column.target.value;
  const value = relative ? ratio(column, figures, results) : figures[column.key];
  const wanted = `${column.higherIsBetter ? 'at least' : 'at most'} ${format(bound)}`;
  const goal = `${column.title}: ${wanted}${relative ? 'x the best peer' : ''}`;
  if (value === undefined) return [goal, '', 'not measured'];
  const met = column.higherIsBetter ? value >= bound : value <= bound;
  return [goal, format(value) + (relative ? 'x' : ''), verdict(met)];
}

export function targetsTable(columns, results) {
  const posterns = [...results].filter(([subject]) => subject.kind === 'postern');
  const rows = columns
    .filter(({ target }) => target)
    .flatMap((column) => posterns.map(([s, f]) => [s.title, ...judge(column, f, results)]));
  return rows.length > 0 ? table(['Gateway', 'Target', 'Measured', 'Verdict'], rows) : '';
}

export function ratiosTable(ratios) {
  const row = ({ title, ratio: value, atMost, atLeast, unit = 'x' }) => {
    const bound = atLeast ? `at least ${format(atLeast)}` : `at most ${format(atMost)}`;
    const goal = `${title}: ${bound}${unit}`;
    if (Number.isNaN(value)) return [goal, '', 'not measured'];
    return [goal, format(value) + unit, verdict(atLeast ? value >= atLeast : value <= atMost)];
  };
  return table(['Target', 'Measured', 'Verdict'], ratios.map(row));
}
