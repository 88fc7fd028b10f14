// The results, as html.py wrote them. A test is its index in data.cases.

const data = JSON.parse(document.getElementById("data").textContent);
const testCount = data.cases.length;

// A row is a test function. Its cases are the tests from `first` up to `end`.
const rows = [];
const rowOfTest = new Uint32Array(testCount);
for (const [suite, name, count, title] of data.rows) {
  const first = rows.at(-1)?.end ?? 0;
  rowOfTest.fill(rows.length, first, first + count);
  rows.push({ id: `${suite}::${name}`, suite, name, title, first, end: first + count });
}

// All that there is to say of a result. Many share one; the first stands for no result at all.
const notes = data.notes.map((values) => (
  values && Object.fromEntries(data.noteFields.map((field, index) => [field, values[index]]))
));

const rowsById = new Map(rows.map((row) => [row.id, row]));
const columnsByName = new Map(data.columns.map((column) => [column.name, column]));

const rowOf = (test) => rows[rowOfTest[test]];
const nameOf = (test) => rowOf(test).id + data.cases[test];
const noteOf = (column, test) => notes[column.note[test]];
const statusOf = (column, test) => noteOf(column, test)?.status;
const locationOf = (column, test) => data.locations[column.location[test] ?? 0];
const isBad = (column, test) => noteOf(column, test)?.verdict === "bad";
const isPass = (note) => note.verdict === "device" || note.verdict === "elsewhere";
const isIdle = (column) => column.state === "not selected";
const isAbsent = (column) => column.state === "absent";
const stateWords = (column) => (isAbsent(column) ? "never reported" : column.state);
const hasCases = (row) => row.end - row.first > 1 || data.cases[row.first] !== "";

// The test that has this id, if there is one.
function testNamed(id) {
  for (const row of rows) {
    if (!id.startsWith(row.id)) continue;
    const index = data.cases.slice(row.first, row.end).indexOf(id.slice(row.id.length));
    if (index >= 0) return row.first + index;
  }
  return undefined;
}

function commandOf(column, test) {
  const command = noteOf(column, test)?.command;
  return command && data.picks[test] && `${command} ${data.picks[test]}`;
}

// A row's name in two parts: the function, and the file or class that it lies in.
function splitName({ name }) {
  const [, place = "", own = name] = name.match(/^(.*)::(.+)$/s) ?? [];
  return { place, own };
}

const caseLabel = (test) => data.cases[test].replace(/^\[(.*)\]$/s, "$1");

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
