// A case's history in its dialog: a summary, the plot, and the details of one run.

const budgetOf = ({ outcome }) => outcome?.figures.get(rules.budget)?.value;
const kernelTimeOf = ({ outcome }) => outcome?.figures.get(rules.time)?.value;
const testTimeOf = ({ outcome }) => (outcome?.seconds > 0 ? outcome.seconds * 1e6 : undefined);

function budgetWords(used) {
  return used >= 10 ? `${number(Math.round(used))} times` : `${Number((used * 100).toFixed(used < 0.1 ? 1 : 0))}%`;
}

function timeWords(microseconds, digits = 3) {
  const rounded = Number(microseconds.toPrecision(digits));
  const [size, unit] = [[1e6, "s"], [1e3, "ms"]].find(([least]) => rounded >= least) ?? [1, "µs"];
  return `${Number((rounded / size).toPrecision(digits))} ${unit}`;
}

function historyPlot(column, test) {
  const env = envNamed(column.name);
  if (!env?.runCount) return null;
  const box = el("div", { className: "history" }, el("p", { className: "faint" }, "Reading the history…"));
  keptSeries(env, test)
    .then((series) => drawHistory(env, pointsOf(series, test)))
    .catch((error) => el("p", {}, `The history could not be read: ${error}`))
    .then((content) => fill(box, content));
  return box;
}

// The runs from the test's first on. One that should have had it is a gap; one that left it out is no point.
function pointsOf(series, test) {
  const first = series.findIndex(({ outcome }) => outcome);
  const counts = ({ run, outcome }) => outcome || !(run.isNarrowed || leavesOut(run, test));
  const points = first < 0 ? [] : series.slice(first).filter(counts);
  let setting = [];
  return points.map((point) => {
    const news = setting.length ? point.run.setting.filter((part) => !setting.includes(part)) : [];
    if (point.run.setting.length) setting = point.run.setting;
    return { ...point, news };
  });
}

function drawHistory(env, points) {
  const cut = env.isCut && el("small", {}, "Older runs are left out, to keep this page small. kernelgrid history has them.");
  if (!points.length) return [el("p", { className: "faint" }, "No kept run has this test."), cut];
  const details = el("p", { className: "run-details" });
  const showDetails = (point) => fill(details,
    el("b", {}, runName(point.run)), ` ${detailsOf(point).join(" · ")} `,
    env.now && point !== points.at(-1)
      && link("link", { from: runWord(env, point.run), to: env.name, case: "", on: "" }, "What changed since"));
  return [el("p", {}, summaryOf(points)), drawPlot(points, showDetails), details, cut];
}

function statusWords({ run, outcome }) {
  return outcome?.status ?? (run.state === "ran" ? "absent" : run.state);
}

function detailsOf(point) {
  const { run, outcome } = point;
  const [budget, kernelTime, testTime] = [budgetOf, kernelTimeOf, testTimeOf].map((read) => read(point));
  return [
    statusWords(point) + (outcome && isGood(outcome) ? ` (${outcome.evidence})` : ""),
    budget !== undefined && `budget ${budgetWords(budget)}`,
    kernelTime ? `kernel ${timeWords(kernelTime)}` : testTime && `test ${timeWords(testTime, 2)}`,
    ...run.setting,
    minuteOf(run),
  ].filter(Boolean);
}

// Such as "Passed in all 9 kept runs. Error budget 12% → 71%."
function summaryOf(points) {
  const status = statusWords(points.at(-1));
  const capitalised = status[0].toUpperCase() + status.slice(1);
  if (points.length === 1) return `${capitalised} in the only kept run. Each further run adds a point.`;
  const judged = points.filter((point) => point.outcome || point === points.at(-1));
  const start = judged.findLastIndex((point) => statusWords(point) !== status) + 1;
  const extent = judged.length === points.length ? `all ${points.length} kept runs` : "every kept run that got to it";
  const course = (name, read, words) => {
    const values = points.map(read).filter((value) => value !== undefined).map((value) => words(value));
    return values[0] !== values.at(-1) && `${name} ${values[0]} → ${values.at(-1)}.`;
  };
  return [
    start ? `${capitalised} since ${runName(judged[start].run)}; ${statusWords(judged[start - 1])} before.`
      : `${capitalised} in ${extent}.`,
    course("Error budget", budgetOf, budgetWords),
    course("Kernel time", kernelTimeOf, timeWords),
  ].filter(Boolean).join(" ");
}
