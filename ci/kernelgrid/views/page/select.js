// Which columns, rows and cases the URL's filters leave.

const FILTERS = ["q", "bad", "differs", "changed", "evidence", "env", "show", "absent"];
const MOST_ABSENT_COLUMNS = 4;
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));

const shownPoint = () => data.headline.points.find((point) => point.id === param("show"));

// The columns, and the rows with their `tests`. A row's `hits` are the columns in which it met the filters.
function selectResults() {
  const query = readQuery(param("q"));
  const columns = selectColumns(query.named);
  const checks = [isDrawn, ...query.checks, ...resultChecks()];
  const isHit = (column, test) => checks.every((check) => check(column, test));
  const differs = param("differs") ? differenceCheck(columns) : () => true;
  const found = [];
  let hitCount = 0;
  for (const row of rows) {
    const tests = [];
    const hits = new Map(); // each column's first
    for (let test = row.first; test < row.end; test++) {
      if (!differs(test)) continue;
      const before = hitCount;
      for (const column of columns) {
        if (!isHit(column, test)) continue;
        hitCount++;
        if (checks.length > 1 && !hits.has(column)) hits.set(column, test);
      }
      if (hitCount > before) tests.push(test);
    }
    if (tests.length) found.push({ ...row, tests, hits });
  }
  return { columns, found, hitCount, picksResults: resultChecks().length > 0 };
}

// A test that is gone, or lost with its column, has a row for as long as that counts as a change.
function isDrawn(column, test) {
  return Boolean(column.note[test] || changeOf(column, test));
}

function resultChecks() {
  const checks = [];
  if (param("bad")) checks.push(isBad);
  if (param("changed") && activeComparison()) checks.push(changeOf);
  const places = shownPoint()?.cases ?? [];
  if (places.length) {
    const tests = new Map(data.columns.map((column) => [column, new Set()]));
    for (const [test, index] of places) tests.get(data.columns[index]).add(test);
    checks.push((column, test) => tests.get(column).has(test));
  }
  return checks;
}

// A choice that names no column of this page is left out, and notices.js says so.
function selectColumns(searched) {
  const point = shownPoint();
  const choices = [
    searched,
    data.columns.filter((column) => paramList("env").includes(column.name)),
    data.columns.filter((column) => column.evidence === param("evidence")),
    data.columns.filter((column) => point && !point.cases.length && point.envs.includes(column.name)),
    (activeComparison()?.columns ?? []).map((index) => data.columns[index]),
  ].filter((choice) => choice.length);
  const columns = data.columns.filter((column) => choices.every((choice) => choice.includes(column)));
  const absent = columns.filter(isAbsent); // last, so that they push no results off the screen
  const reported = columns.filter((column) => !isAbsent(column));
  return [...reported, ...(choices.length || param("absent") ? absent : foldAbsent(absent))];
}

// A project may declare far more environments than one machine runs. Past a few, they share one column.
function foldAbsent(columns) {
  const folded = columns.filter((column) => !changesByColumn.has(column));
  if (folded.length <= MOST_ABSENT_COLUMNS) return columns;
  const reason = folded.map((column) => column.name).join(", ");
  const name = plural(folded.length, "environment");
  const standIn = { ...folded[0], name, reason, group: "", isRequired: true, isFold: true };
  return [...columns.filter((column) => !folded.includes(column)), standIn];
}

// A column that runs nothing of a suite is no difference, unless the version before it did.
function differenceCheck(columns) {
  const turns = data.turns.filter(([, index]) => columns.includes(data.columns[index]));
  const turned = new Set(turns.map(([test]) => test));
  const peersBySuite = new Map();
  for (const [suite, own] of groupBy(rows, (row) => row.suite)) {
    const runsSuite = (column) => column.note.slice(own[0].first, own.at(-1).end).some(Boolean);
    peersBySuite.set(suite, columns.filter(runsSuite));
  }
  return (test) => {
    const peers = peersBySuite.get(rowOf(test).suite);
    return turned.has(test) || peers.some((column) => statusOf(column, test) !== statusOf(peers[0], test));
  };
}
