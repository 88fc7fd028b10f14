// The menus that choose what is compared, and the command that gives the same answer.

const EVERY_COLUMN = "@";
const minuteOf = (run) => `${run.started.slice(0, 16).replace("T", " ")} UTC`;
const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\"'\"'")}'`);

function comparisonPicker() {
  if (envs.length < 2 && !envs[0]?.runCount && !READY_MADE.size) return null;
  const sides = ["from", "to"].map((side) => ({
    side,
    where: el("select", { ariaLabel: `Compare ${side}`, onchange: ({ target }) => chooseWhere(side, target.value) }),
    when: el("select", { ariaLabel: `Run to compare ${side}`, onchange: ({ target }) => go({ [side]: target.value }) }),
  }));
  const explanation = el("div", { className: "explanation" });
  follow(["from", "to"], () => sides.forEach(syncMenus));
  follow([activeComparison], () => fill(explanation, explainComparison()));
  const menus = sides.map(({ side, where, when }) => span("side", span("faint", side), where, when));
  return el("div", { className: "picker" }, menus, explanation);
}

function syncMenus({ side, where, when }) {
  const operand = operandOf(param(side));
  const ready = side === "from" ? [...READY_MADE].map(([name, { label }]) => new Option(label, `=${name}`)) : [];
  const isReadyMade = readyMadeName() !== "";
  fill(where,
    !operand && !(isReadyMade && side === "from") && new Option(isReadyMade ? "the current results" : "choose…", ""),
    ready,
    envsFor(side).map((env) => new Option(env.name, `:${env.name}`)),
    keptCommits.size > 1 && envs.length > 1 && new Option("every column", EVERY_COLUMN));
  if (operand) where.value = operand.env ? `:${operand.env.name}` : EVERY_COLUMN;
  else where.value = isReadyMade && side === "from" ? `=${readyMadeName()}` : "";

  fill(when, operand && (operand.env ? runOptions(operand.env) : commitOptions()));
  when.value = operand?.run ? runWord(operand.env, operand.run) : param(side);
  when.hidden = !operand || operand.env?.runCount === 0;
}

// A change is shown in the newer side's column, so that side needs one.
const envsFor = (side) => envs.filter((env) => side === "from" || env.now);

function runOptions(env) {
  const option = (run) => (
    new Option([runName(run), minuteOf(run), ...run.setting, run.caveat].filter(Boolean).join(" · "), runWord(env, run))
  );
  return [env.now && new Option("now", env.name), keptRuns(env).toReversed().map(option)];
}

function commitOptions() {
  return [...keptCommits].map(([commit, [{ run }]]) => new Option(`${shortCommit(commit)} · ${minuteOf(run)}`, `@${commit}`));
}

// Takes a choice of the first menu, and fills in what is likely for the other menus.
function chooseWhere(side, value) {
  if (value.startsWith("=")) {
    go({ from: value.slice(1), to: "" });
  } else if (value === EVERY_COLUMN) {
    const [latest, earlier] = keptCommits.keys();
    go({ from: `@${earlier}`, to: `@${latest}` });
  } else {
    const env = envNamed(value.slice(1));
    const other = side === "from" ? "to" : "from";
    const chosen = { [side]: latestWord(env), [other]: operandOf(param(other))?.env ? param(other) : partnerOf(env, other) };
    if (chosen.from === chosen.to && env.runCount > 1) chosen.from = runWord(env, keptRuns(env).at(-2));
    go({ from: chosen.from, to: chosen.to });
  }
}

const latestWord = (env) => (env.now ? env.name : runWord(env, keptRuns(env).at(-1)));

// The column's neighbour on that side, if it has any.
function partnerOf(env, side) {
  const columns = envs.filter((one) => one === env || (one.now && one.now.state !== "absent"));
  const place = columns.indexOf(env);
  const step = side === "to" ? 1 : -1;
  return latestWord(columns[place + step] ?? columns[place - step] ?? env);
}

function explainComparison() {
  const comparison = activeComparison();
  if (!comparison || comparison.notice || readyMadeName()) return null;
  const words = [param("from"), param("to")];
  const dashes = words.some((word) => word.startsWith("-")) ? ["--"] : [];
  const command = ["kernelgrid", "diff", ...dashes, ...words.map(shellWord)].join(" ");
  return [
    span("same-as", el("code", {}, command), copyButton("Copy", () => command)),
    link("link", { from: "", to: "" }, "Stop comparing"),
    el("small", {}, comparison.caveats?.filter(Boolean).join(" ")),
  ];
}
