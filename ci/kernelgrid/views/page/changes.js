// The changes of the active comparison: for the table's tags, and as lists.

const CHANGE_KINDS = new Map([
  ["regression", { heading: "Regressions", arrow: "↓", word: "regressed", turn: "broke" }],
  ["fix", { heading: "Fixes", arrow: "↑", word: "fixed", turn: "mended" }],
  ["new", { heading: "New tests", arrow: "+", word: "new", turn: "new" }],
  ["vanished", { heading: "Vanished tests", arrow: "−", word: "gone", turn: "gone" }],
  ["marked", { heading: "Marked changes", arrow: "≈", word: "changed", turn: "differs" }],
]);
const kindsIn = (byKind) => [...CHANGE_KINDS.keys()].filter((kind) => byKind.has(kind));

const reasonsOfTurns = new Map(data.turns.map(([test, index, why]) => [`${test} ${data.columns[index].name}`, why]));
// Why a test that ran in the version before did not run in this one, if that is recorded.
const whyNotRun = (column, test) => reasonsOfTurns.get(`${test} ${column.name}`);

let changesByColumn = new Map(); // for each column that has any, each test's

function indexChanges() {
  changesByColumn = new Map();
  for (const [index, changes] of groupBy(activeComparison()?.changes ?? [], (change) => change.column)) {
    changesByColumn.set(data.columns[index], groupBy(changes, (change) => change.test));
  }
}

// A result's changes, if it has any. Along several axes of versions it may have more than one.
function changeOf(column, test) {
  return changesByColumn.get(column)?.get(test);
}

// A tag for each kind of change among these tests.
function changeTags(column, tests) {
  if (!changesByColumn.has(column)) return [];
  const byKind = groupBy(tests.flatMap((test) => changeOf(column, test) ?? []), (change) => change.kind);
  return kindsIn(byKind).map((kind) => {
    const { arrow, word } = CHANGE_KINDS.get(kind);
    const count = tests.length > 1 && number(byKind.get(kind).length);
    return span(`tag change ${kind}`, [arrow, count, word].filter(Boolean).join(" "));
  });
}

function drawChanges() {
  const comparison = activeComparison();
  byId("changes").hidden = !comparison && !byId("picker").hasChildNodes();
  fill(byId("changes-title"), comparison?.title ?? "Compare");
  fill(byId("change-lists"), drawChangeLists(comparison), readyMadeName() !== "versions" && linkToVersions());
}

// Keeps the answer to an upgrade in sight while another comparison is shown.
function linkToVersions() {
  const byKind = groupBy(data.comparing.turns, ([, , kind]) => kind);
  const counts = kindsIn(byKind).map((kind) => `${number(byKind.get(kind).length)} ${CHANGE_KINDS.get(kind).turn}`);
  const words = `From version to version: ${counts.join(", ")}`;
  return counts.length > 0 && link("link to-versions", { from: "versions", to: "" }, words);
}

function drawChangeLists(comparison) {
  const say = (words) => el("p", { className: "faint" }, words);
  if (!comparison) return say("Choose two columns or runs to see what changed between them.");
  if (!comparison.changes.length) return say(comparison.words ?? "Nothing changed.");
  const byKind = groupBy(comparison.changes, (change) => change.kind);
  const isAlongVersions = readyMadeName() === "versions";
  const drawKind = (kind, index) => {
    const { heading, turn } = CHANGE_KINDS.get(kind);
    const changes = byKind.get(kind);
    const build = () => list(foldChanges(changes), (alike) => drawChangeLine(alike, isAlongVersions && turn));
    return disclosure(`section ${kind}`, [heading, " ", countBadge(changes.length)], build, index === 0);
  };
  return kindsIn(byKind).map(drawKind);
}

// The cases of one row that changed in one way share a line. The longest line comes first.
function foldChanges(changes) {
  const lines = groupBy(changes, ({ test, column, how }) => `${column} ${rowOfTest[test]} ${how}`);
  return [...lines.values()].sort((a, b) => b.length - a.length);
}

function drawChangeLine(alike, verb) {
  const [{ test, column, how }] = alike;
  const env = data.columns[column].name;
  const why = whyNotRun(data.columns[column], test);
  const row = rowOf(test);
  const { place, own } = splitName(row);
  const cases = alike.length > 1 ? `, ${plural(alike.length, "case")}` : data.cases[test];
  return lineAbout(
    alike.map((change) => [change.test, change.column]),
    span("where", verb ? `${verb} in ${env}:` : `${env}:`), " ",
    span("id", row.title || own, cases), " ",
    span("how", how),
    el("small", {}, (verb && why) || place || row.suite));
}
