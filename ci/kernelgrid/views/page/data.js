// The results, and the questions that the page asks of them. A test is its index in data.cases.

const data = JSON.parse(document.getElementById("data").textContent);
const testCount = data.cases.length;
const rowOfTest = new Uint32Array(testCount);
const rows = [];
for (const [suite, name, count] of data.rows) {
  const first = rows.length ? rows.at(-1).end : 0;
  rowOfTest.fill(rows.length, first, first + count);
  rows.push({ suite, name, first, end: first + count });
}

const notes = data.notes.map(([message, details, output, properties, evidence, isEarlier]) => (
  { message, details, output, properties: new Map(properties), evidence, isEarlier }
));

const changedTests = new Set(data.changes.map(([test]) => test));
for (const column of data.columns) column.changes = new Map();
for (const [test, column, kind, how] of data.changes) {
  data.columns[column]?.changes.set(test, { kind, how });
}

const statusOf = (column, test) => data.statuses[column.status.charCodeAt(test) - 97];
const noteOf = (column, test) => notes[column.note[test]];
const badStatuses = new Set(data.bad);
const goodStatuses = new Set(data.good);

function nameOf(test) {
  const row = rows[rowOfTest[test]];
  return `${row.suite}::${row.name}${data.cases[test]}`;
}

function commandOf(column, test) {
  const name = nameOf(test);
  if (!column.command || name.startsWith("(")) return "";
  return `${column.command} ${data.onlyOption} '${name.replaceAll("'", `'"'"'`)}'`;
}

// What a cell says about some tests in one column.
function summarise(column, tests) {
  const counts = new Map();
  let [budget, evidence, change] = [null, column.evidence, null];
  for (const test of tests) {
    if (change !== "regression") change = column.changes.get(test)?.kind ?? change;
    const status = statusOf(column, test);
    if (!status) continue;
    counts.set(status, (counts.get(status) ?? 0) + 1);
    evidence = noteOf(column, test).evidence || evidence;
    const used = column.budget[test];
    if (used != null && goodStatuses.has(status)) budget = Math.max(budget, used);
  }
  const parts = data.statuses.filter((s) => counts.has(s)).map((s) => [s, counts.get(s)]);
  let verdict = "neither";
  if (parts.some(([status]) => goodStatuses.has(status))) verdict = "good";
  if (counts.has("xfailed")) verdict = "known";
  if (parts.some(([status]) => badStatuses.has(status))) verdict = "bad";
  return { parts, verdict, budget, evidence, change };
}

// The columns and rows that the filters leave, each row with its tests.
function select({ q, bad, differs, changed, evidence }) {
  const columns = data.columns.filter((column) => !evidence || column.evidence === evidence);
  const searches = (q ?? "").toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const inNote = notes.map((note) => note.message.toLowerCase().includes(word));
    const inNotes = inNote.includes(true) ? columns : [];
    return (test) => nameOf(test).toLowerCase().includes(word)
      || inNotes.some((column) => inNote[column.note[test]]);
  });
  const found = [];
  for (const row of rows) {
    // A column that does not run this row at all is no difference.
    const span = (column) => column.status.slice(row.first, row.end).trim();
    const peers = differs ? columns.filter(span) : [];
    const tests = [];
    for (let test = row.first; test < row.end; test++) {
      const isWanted = columns.some((column) => statusOf(column, test))
        && (!bad || columns.some((column) => badStatuses.has(statusOf(column, test))))
        && (!differs || peers.some((column) => column.status[test] !== peers[0].status[test]))
        && (!changed || (evidence ? columns.some((c) => c.changes.has(test)) : changedTests.has(test)))
        && searches.every((search) => search(test));
      if (isWanted) tests.push(test);
    }
    if (tests.length) found.push({ ...row, tests });
  }
  return { columns, found };
}
