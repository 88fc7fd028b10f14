// What stands above and below the table: the verdict, causes, changes and gaps.

function drawVerdict() {
  const count = (causes) => causes.reduce((sum, cause) => sum + cause.found.length, 0);
  const bad = count(data.causes);
  const hasPass = (column) => data.good.some((status) => (
    column.status.includes(String.fromCharCode(97 + data.statuses.indexOf(status)))
  ));
  const stopped = data.columns.filter((column) => column.state !== "ran").length;
  const onDevice = data.columns.filter((column) => column.evidence === "device" && hasPass(column)).length;
  let headline = data.columns.some(hasPass) ? "No result is bad" : "Nothing passed";
  const alarms = [
    bad && `${plural(bad, "bad result")}, from ${plural(data.causes.length, "cause")}`,
    data.regressions && plural(data.regressions, "regression"),
    data.problems.length && `${plural(data.problems.length, "required environment")} without a pass`,
  ].filter(Boolean);
  if (alarms.length) headline = `✗ ${alarms.join("; ")}`;
  const facts = [
    `${plural(testCount, "test")} in ${plural(data.columns.length, "environment")}, ${onDevice || "none"} with a pass on a device`,
    stopped && `${stopped} did not run to the end`,
    data.known.length && plural(count(data.known), "known failure"),
    data.hasBaseline && !Object.keys(data.news).some((heading) => heading.endsWith(")")) && "no change since the baseline",
  ];
  byId("verdict").append(
    el("b", { className: alarms.length ? "bad" : "" }, headline),
    span("faint", facts.filter(Boolean).map((fact) => ` · ${fact}`)));
}

function drawCause({ status, headline, where, found }) {
  const heading = [el("b", {}, `${number(found.length)} ${status}`), ` ${headline} `, span("faint", `— ${where}`)];
  return disclosure("", heading, () => list(found, ([test, index]) => {
    const column = data.columns[index];
    return button("link", () => showCase(column, test), `${column.name} ${nameOf(test)}`);
  }));
}

function section(heading, items, { draw = (line) => line, isAlarm = false, open = isAlarm } = {}) {
  if (!items.length) return [];
  const title = heading.endsWith(")") ? heading : `${heading} (${number(items.length)})`;
  const build = () => list(items, draw, draw === drawCause ? "causes" : "");
  return [disclosure(`section ${isAlarm ? "alarm" : ""}`, title, build, open)];
}

function drawOverview() {
  drawVerdict();
  const news = Object.entries(data.news);
  const isRegression = ([heading]) => heading.startsWith("Regressions");
  const remarks = data.columns.flatMap(({ name, state, reason, earlier }) => [
    (state !== "ran" || reason) && `${name}, ${state}: ${reason}`,
    earlier && `${name}: ${earlier}`,
  ]).filter(Boolean);
  byId("before").append(
    ...data.warnings.map((warning) => el("p", { className: "warning" }, `⚠ Careful: ${warning}`)),
    ...section("Required environments", data.problems, { isAlarm: true }),
    ...section("Causes of failure", data.causes, { draw: drawCause, isAlarm: true }),
    ...news.filter(isRegression).flatMap(([heading, lines]) => (
      section(heading, lines, { isAlarm: true, open: !data.causes.length })
    )));
  byId("after").append(
    ...news.filter((pair) => !isRegression(pair)).flatMap(([heading, lines]) => section(heading, lines)),
    ...section("Known failures", data.known, { draw: drawCause, open: true }),
    ...section("Remarks on environments", remarks, { open: true }),
    ...section("Environments that never reported", data.absent),
    ...section("Tests that ran nowhere", data.ranNowhere),
    ...section("Known-failure entries that match nothing", data.unusedEntries, { open: true }));
}
