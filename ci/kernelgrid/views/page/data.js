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

// All that there is to say of a result. Many share one; the first stands for no result at all.
const NOTE_FIELDS = [
  "status", "verdict", "words", "evidence", "age", "command",
  "message", "details", "output", "errorMap", "figures", "attempts",
];
const notes = data.notes.map((values) => (
  values && Object.fromEntries(NOTE_FIELDS.map((field, index) => [field, values[index]]))
));

const changedTests = new Set(data.changes.map(([test]) => test));
for (const column of data.columns) column.changes = new Map();
for (const [test, column, kind, how] of data.changes) {
  data.columns[column]?.changes.set(test, { kind, how });
}

const noteOf = (column, test) => notes[column.note[test]];
const statusOf = (column, test) => noteOf(column, test)?.status;
const isBad = (column, test) => noteOf(column, test)?.verdict === "bad";
const isIdle = (column) => column.state === "not selected";
const isPass = (note) => note.verdict === "device" || note.verdict === "elsewhere";

function nameOf(test) {
  const row = rows[rowOfTest[test]];
  return `${row.suite}::${row.name}${data.cases[test]}`;
}

function commandOf(column, test) {
  const { command } = noteOf(column, test);
  return command && data.picks[test] && `${command} ${data.picks[test]}`;
}

// What a cell says about some tests in one column. Its verdict is the first that any of them has.
function summarise(column, tests) {
  const counts = new Map();
  let [budget, change] = [null, null];
  for (const test of tests) {
    if (change !== "regression") change = column.changes.get(test)?.kind ?? change;
    const note = noteOf(column, test);
    if (!note) continue;
    if (!counts.has(note.words)) counts.set(note.words, { note, count: 0 });
    counts.get(note.words).count++;
    const used = column.budget[test];
    if (used != null && isPass(note)) budget = Math.max(budget, used);
  }
  const rank = ({ note }) => data.statuses.indexOf(note.status);
  const parts = [...counts.values()].sort((a, b) => rank(a) - rank(b));
  const verdict = data.verdicts.find((one) => parts.some(({ note }) => note.verdict === one));
  return { parts, verdict, budget, change };
}

// The columns and rows that the filters leave, each row with its tests.
function select({ q, bad, differs, changed, evidence }) {
  const columns = data.columns.filter((column) => !evidence || column.evidence === evidence);
  const searches = (q ?? "").toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const inNote = notes.map((note) => Boolean(note?.message.toLowerCase().includes(word)));
    const inNotes = inNote.includes(true) ? columns : [];
    return (test) => nameOf(test).toLowerCase().includes(word)
      || inNotes.some((column) => inNote[column.note[test]]);
  });
  const found = [];
  for (const row of rows) {
    // A column that does not run this row at all is no difference.
    const hasRow = (column) => column.note.slice(row.first, row.end).some(Boolean);
    const peers = differs ? columns.filter(hasRow) : [];
    const tests = [];
    for (let test = row.first; test < row.end; test++) {
      const isWanted = columns.some((column) => statusOf(column, test))
        && (!bad || columns.some((column) => isBad(column, test)))
        && (!differs || peers.some((column) => statusOf(column, test) !== statusOf(peers[0], test)))
        && (!changed || (evidence ? columns.some((c) => c.changes.has(test)) : changedTests.has(test)))
        && searches.every((search) => search(test));
      if (isWanted) tests.push(test);
    }
    if (tests.length) found.push({ ...row, tests });
  }
  return { columns, found };
}
