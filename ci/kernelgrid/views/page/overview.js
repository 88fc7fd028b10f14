// What stands above and below the table: the verdict, causes, changes and gaps.

function drawVerdict() {
  const count = (causes) => causes.reduce((sum, cause) => sum + cause.found.length, 0);
  const bad = count(data.causes);
  const stopped = data.columns.filter((column) => column.state !== "ran" && !isIdle(column)).length;
  const idle = data.columns.filter(isIdle).length;
  const optional = data.columns.filter((column) => !column.isRequired).length;
  const onDevice = data.columns.filter((column) => column.passesOnDevice).length;
  const outdated = data.columns.reduce((sum, column) => sum + column.outdated, 0);
  let headline = data.columns.some((column) => column.passes) ? "No result is bad" : "Nothing passed";
  if (idle && idle === data.columns.length) headline = "Nothing was selected";
  const alarms = [
    bad && `${plural(bad, "bad result")}, from ${plural(data.causes.length, "cause")}`,
    data.regressions && plural(data.regressions, "regression"),
    data.problems.length && `${plural(data.problems.length, "required environment")} not satisfied`,
  ].filter(Boolean);
  if (alarms.length) headline = `✗ ${alarms.join("; ")}`;
  const facts = [
    `${plural(testCount, "test")} in ${plural(data.columns.length, "environment")}, ${onDevice || "none"} with a pass on a device`,
    stopped && `${stopped} did not run to the end`,
    idle && `${plural(idle, "environment")} not selected`,
    optional && `${plural(optional, "environment")} not required`,
    data.known.length && plural(count(data.known), "known failure"),
    data.weak.length && plural(data.weak.length, "weak test"),
    outdated && plural(outdated, "outdated result"),
    data.isUnchanged && "no change since the baseline",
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

function section(heading, items, { draw = (line) => line, isAlarm = false, open = isAlarm, count = items.length } = {}) {
  if (!items.length) return [];
  const title = `${heading} (${number(count)})`;
  const build = () => list(items, draw, draw === drawCause ? "causes" : "");
  return [disclosure(`section ${isAlarm ? "alarm" : ""}`, title, build, open)];
}

function drawOverview() {
  drawVerdict();
  const news = (isAlarm) => data.news.filter((one) => one.is_alarm === isAlarm).flatMap(({ title, count, lines }) => (
    section(title, lines, { count, isAlarm, open: isAlarm && !data.causes.length })
  ));
  const remarks = data.columns.flatMap(({ name, state, reason, earlier }) => [
    (state !== "ran" || reason) && `${name}, ${state}: ${reason}`,
    earlier && `${name}: ${earlier}`,
  ]).filter(Boolean);
  byId("before").append(
    ...data.warnings.map((warning) => el("p", { className: "warning" }, `⚠ Careful: ${warning}`)),
    ...section("Required environments", data.problems, { isAlarm: true }),
    ...section("Causes of failure", data.causes, { draw: drawCause, isAlarm: true }),
    ...news(true));
  byId("after").append(
    ...news(false),
    ...section("Known failures", data.known, { draw: drawCause, open: true }),
    ...section("Weak tests", data.weak, { open: true }),
    ...section("Remarks on environments", remarks, { open: true }),
    ...section("Environments that never reported", data.absent),
    ...section("Tests that ran nowhere", data.ranNowhere),
    ...section("Known-failure entries that match nothing", data.unusedEntries, { open: true }));
}
