// The matrix itself: a row per test function, which opens into its cases.

const CHANGE_WORDS = { regression: "↓ regressed", fix: "↑ fixed", new: "new", vanished: "gone", marked: "changed" };
const MARKS = { bad: "✗", outdated: "◷", "not-selected": "○", known: "△", elsewhere: "(✓)", device: "✓", nothing: "–" };
const CELL_CLASSES = { device: "good device", elsewhere: "good" };
const openRows = new Set();

// The file or module that a suite's rows have in common, if they do, is not worth repeating.
const prefixes = new Map();
for (const { suite, name } of rows) {
  const prefix = name.match(/^.*?::(?=.)/)?.[0] ?? "";
  prefixes.set(suite, (prefixes.get(suite) ?? prefix) === prefix ? prefix : "");
}

function drawTable({ columns, found }) {
  const draw = (row, index) => {
    const isFirst = found[index - 1]?.suite !== row.suite;
    return [...(isFirst ? [wideRow("suite", columns, span("", row.suite))] : []), ...drawRow(row, columns)];
  };
  const body = paged(found, draw, (more) => wideRow("", columns, more));
  if (!found.length) body.push(wideRow("", columns, span("faint", testCount ? "No test matches." : "No results.")));
  byId("matrix").replaceChildren(drawHead(columns), el("tbody", {}, body));
}

function fitScroller() {
  byId("scroller").classList.toggle("wide", byId("matrix").offsetWidth > byId("filters").offsetWidth);
}

function wideRow(className, columns, content) {
  const rest = columns.length && el("td", { colSpan: columns.length });
  return el("tr", { className }, el("th", { scope: "row" }, content), rest);
}

function drawHead(columns) {
  const groups = [];
  for (const { group } of columns) {
    if (groups.at(-1)?.textContent === group) groups.at(-1).colSpan++;
    else groups.push(el("th", { scope: "colgroup", className: "group" }, group));
  }
  const isGrouped = groups.length > 1 && columns.some(({ group, name }) => group !== name);
  return el("thead", {},
    isGrouped && el("tr", {}, el("td"), groups),
    el("tr", {}, el("td"), columns.map(drawColumnHead)));
}

function drawColumnHead(column) {
  const line = (text, title = "") => text && el("small", { title }, text);
  const commit = column.commit.replace(/\b([0-9a-f]{7})[0-9a-f]+/g, "$1");
  return el("th", { scope: "col" },
    span("env", column.name),
    column.note.some(Boolean) && !isIdle(column) && evidenceTag(column.evidence),
    column.state !== "ran" && el("span", { className: `tag ${isIdle(column) ? "idle" : "trouble"}`, title: column.reason }, column.state),
    !column.isRequired && span("tag idle", "not required"),
    column.summary && span("faint summary", column.summary),
    line(column.chip),
    line(column.driver && `driver ${column.driver}`),
    column.versions.map((version) => line(version)),
    line(commit, column.commit),
    line(age(column.started), column.started));
}

function drawRow(row, columns) {
  const label = row.name.slice(prefixes.get(row.suite).length);
  if (row.end - row.first === 1 && !data.cases[row.first]) return [drawCase(row.first, columns, label, "row")];

  const opener = button("", () => toggle(), label);
  const cells = columns.map((column) => drawCell(column, row.tests, () => toggle()));
  const line = el("tr", { className: "row" }, el("th", { scope: "row" }, opener), cells);
  const drawCases = () => {
    const hasBad = (test) => columns.some((column) => isBad(column, test));
    const badFirst = [...row.tests.filter(hasBad), ...row.tests.filter((test) => !hasBad(test))];
    const draw = (test) => drawCase(test, columns, data.cases[test].replace(/^\[|\]$/g, "") || label, "case");
    return paged(badFirst, draw, (more) => wideRow("case", columns, more));
  };
  const toggle = () => {
    if (openRows.delete(row.first)) {
      while (line.nextSibling?.className === "case") line.nextSibling.remove();
    } else {
      openRows.add(row.first);
      line.after(...drawCases());
    }
    opener.ariaExpanded = openRows.has(row.first);
  };
  opener.ariaExpanded = openRows.has(row.first);
  return [line, ...(openRows.has(row.first) ? drawCases() : [])];
}

function drawCase(test, columns, label, className) {
  const cells = columns.map((column) => drawCell(column, [test], () => showCase(column, test), true));
  return el("tr", { className }, el("th", { scope: "row" }, span("", label)), cells);
}

function drawCell(column, tests, onclick, isCase = false) {
  const { parts, verdict, budget, change } = summarise(column, tests);
  const changeTag = change && span(`tag ${change}`, CHANGE_WORDS[change]);
  if (!parts.length) return el("td", {}, changeTag);
  const lines = parts.map(({ note, count }) => {
    const isLesser = verdict === "bad" && note.verdict !== "bad";
    return span(isLesser ? "lesser" : "", `${MARKS[note.verdict]} ${isCase ? "" : `${number(count)} `}${note.words}`);
  });
  const time = isCase && new Map(noteOf(column, tests[0]).figures).get("microseconds");
  const cell = button(`cell ${CELL_CLASSES[verdict] ?? verdict}`, onclick,
    lines,
    budget !== null && budgetBar(budget),
    time && span("budget", time),
    changeTag);
  if (!isCase) cell.tabIndex = -1; // the row's name does the same
  return el("td", {}, cell);
}

// Arrow keys move between the table's buttons.
function moveFocus(event) {
  const [down, right] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const from = event.target.closest("td, th");
  if (down === undefined || !from || event.altKey || event.metaKey) return;
  let [y, x] = [from.parentNode.rowIndex, from.cellIndex];
  for (let line; (line = byId("matrix").rows[y += down]) && (x += right) >= 0 && x <= data.columns.length;) {
    const target = line.cells[x]?.querySelector("button");
    if (target) {
      event.preventDefault();
      target.focus();
      return;
    }
  }
}
