// The top of the page: the verdict in the terminal's words, with a link on each of its points.

const LEVEL_MARKS = { bad: "✗", warning: "!", incomplete: "…", well: "✓" };
const COMPARISONS_OF_TOPICS = { regressions: "baseline", lost: "versions" };
const MOST_ROWS_OPENED = 3;

function drawVerdict() {
  const { level, opening, tally, points } = data.headline;
  const concerns = points.filter((point) => point.isConcern);
  const drawConcern = (point, index) => (
    span(`point ${point.level}`, " ", pointLink(point), index < concerns.length - 1 ? ";" : ".")
  );
  const asides = points.filter((point) => !point.isConcern).map((point) => [" · ", pointLink(point)]);
  // Green is for passes on a device, here as in the table.
  const hasDevicePass = data.columns.some(({ counts }) => counts.some(([verdict]) => verdict === "device"));
  byId("verdict").className = level === "well" && !hasDevicePass ? "good" : level;
  fill(byId("verdict"),
    el("span", { className: "mark", ariaHidden: true }, LEVEL_MARKS[level]),
    el("div", {},
      el("p", { id: "sentence" }, el("b", {}, opening, !concerns.length && "."), concerns.map(drawConcern)),
      data.problems.length > 0 && list(data.problems, (problem) => span("problem", problem)),
      el("p", { className: "tally" }, tally, asides)));
  byId("verdict").after(...data.warnings.map((words) => el("p", { className: "warning" }, `⚠ Careful: ${words}`)));
}

// Narrows the table to what a point is about.
function pointLink(point) {
  if (!point.cases.length && !point.envs.length) return point.text;
  const ownRows = [...new Set(point.cases.map(([test]) => rowOf(test)))];
  const anchor = link("", {
    ...NO_FILTERS,
    show: point.id,
    from: COMPARISONS_OF_TOPICS[point.topic] ?? "",
    to: "",
    open: ownRows.length > MOST_ROWS_OPENED ? [] : ownRows.filter(hasCases).map((row) => row.id),
  }, point.text);
  anchor.addEventListener("click", showTable);
  return anchor;
}

function showTable() {
  filterForm.scrollIntoView({ block: "start" });
  byId("chips").querySelector("a")?.focus({ preventScroll: true });
}

// The commit and the age of the results, as far as the columns agree on them.
function drawSource() {
  const commits = new Set(data.columns.map((column) => column.commit).filter(Boolean));
  const latest = data.columns.map((column) => column.started).sort().at(-1);
  const words = [commits.size === 1 && shortCommit([...commits][0]), latest && age(latest)];
  fill(byId("source"), words.filter(Boolean).join(" · "));
}
