// The matrix itself: a row for each test function, which opens into its cases.

const MOST_COLUMNS_NAMED = 3;
const matrixTable = byId("matrix");

let selection; // what the table is drawn from
const rowLines = new Map(); // the <tr> of each drawn row that has cases, by the row's id
const caseLines = new Map(); // the <tr> of each drawn test

// The suites whose rows lie in more than one file or class. Elsewhere that is not worth repeating.
const scatteredSuites = new Set();
for (const [suite, own] of groupBy(rows, (row) => row.suite)) {
  if (new Set(own.map((row) => splitName(row).place)).size > 1) scatteredSuites.add(suite);
}

function drawTable() {
  selection = selectResults();
  rowLines.clear();
  caseLines.clear();
  const opened = new Set(paramList("open"));
  const linked = testNamed(param("case"));
  const body = paged(selection.found, {
    draw: (row, previous) => [row.suite !== previous?.suite && suiteLine(row.suite), ...drawRow(row)],
    wrap: (more) => wideLine("", more),
    isPinned: (row) => opened.has(row.id) || row.id === rowOf(linked)?.id,
  });
  if (!body.length) body.push(wideLine("empty", span("faint", emptyTableWords())));
  const hadFocus = matrixTable.contains(document.activeElement);
  fill(matrixTable, drawHead(selection.columns), el("tbody", {}, body));
  if (hadFocus) focusCell(matrixTable.querySelector(".names th") ?? matrixTable.querySelector(".corner"));
}

function emptyTableWords() {
  const { columns } = selection;
  if (columns.length && columns.every((column) => !column.counts.length)) return "No results.";
  return testCount ? "No test matches." : "No results.";
}

function suiteLine(suite) {
  const colSpan = selection.columns.length + 1;
  return el("tr", { className: "suite" }, el("th", { scope: "rowgroup", colSpan }, span("", breakable(suite))));
}

function wideLine(className, content) {
  const { length } = selection.columns;
  return el("tr", { className }, el("th", { scope: "row" }, content), length > 0 && el("td", { colSpan: length }));
}

function drawRow(row) {
  if (!hasCases(row)) return [drawCaseLine("row", row.first, span("name", rowLabel(row)), namedHits(row))];
  const opener = button("name", () => toggleRow(row), rowLabel(row));
  const isOpen = paramList("open").includes(row.id);
  opener.ariaExpanded = isOpen;
  const line = el("tr", { className: "row" },
    el("th", { scope: "row" }, opener, namedHits(row)),
    selection.columns.map((column) => drawRowCell(column, row)));
  rowLines.set(row.id, { row, line, opener });
  return isOpen ? [line, ...drawCases(row)] : [line];
}

function rowLabel(row) {
  const { place, own } = splitName(row);
  const showsPlace = place && scatteredSuites.has(row.suite);
  return [span("own", breakable(row.title || own)), showsPlace && el("small", {}, breakable(place))];
}

// In a wide table the cells that met the filters may be far away, so their columns are named.
function namedHits({ hits }) {
  const isWorthSaying = selection.picksResults ? selection.columns.length > 1 : hits.size < selection.columns.length;
  if (!hits.size || !isWorthSaying) return null;
  const drawHit = ([column, test]) => caseLink(isBad(column, test) ? "hit bad" : "hit", column, test, column.name);
  const inOrder = selection.columns.filter((column) => hits.has(column)).map((column) => [column, hits.get(column)]);
  const others = inOrder.slice(MOST_COLUMNS_NAMED).map(([column]) => column.name);
  return span("hits",
    inOrder.slice(0, MOST_COLUMNS_NAMED).map(drawHit),
    others.length > 0 && el("span", { title: others.join(", ") }, `and ${others.length} more`));
}

// Bad cases come first, and then those that changed.
function drawCases(row) {
  const rank = (test) => {
    if (selection.columns.some((column) => isBad(column, test))) return 0;
    return selection.columns.some((column) => changeOf(column, test)) ? 1 : 2;
  };
  const byRank = groupBy(row.tests, rank);
  const linked = testNamed(param("case"));
  return paged([0, 1, 2].flatMap((one) => byRank.get(one) ?? []), {
    draw: (test) => drawCaseLine("case", test, span("name", span("own", caseLabel(test) || splitName(row).own))),
    wrap: (more) => wideLine("case", more),
    isPinned: (test) => test === linked,
  });
}

function drawCaseLine(className, test, ...head) {
  const cells = selection.columns.map((column) => drawCaseCell(column, test));
  const line = el("tr", { className }, el("th", { scope: "row" }, head), cells);
  caseLines.set(test, line);
  return line;
}

function toggleRow({ id }) {
  const opened = paramList("open");
  go({ open: opened.includes(id) ? opened.filter((one) => one !== id) : [...opened, id] });
}

// Opens and closes rows in place, which keeps the focus and the rows that "Show more" added.
function syncOpenRows() {
  const opened = new Set(paramList("open"));
  if (selection.found.some((row) => opened.has(row.id) && hasCases(row) && !rowLines.has(row.id))) drawTable();
  for (const [id, { row, line, opener }] of rowLines) {
    if (String(opened.has(id)) === opener.ariaExpanded) continue;
    opener.ariaExpanded = opened.has(id);
    if (opened.has(id)) line.after(...drawCases(row));
    else while (line.nextSibling?.className === "case") line.nextSibling.remove();
  }
}

// The table's cell for a case, or else for its row, if either is drawn.
function cellOf(column, test) {
  const line = caseLines.get(test)?.isConnected ? caseLines.get(test) : rowLines.get(rowOf(test).id)?.line;
  return line?.cells[selection.columns.indexOf(column) + 1];
}
