// The comparison that the URL asks for. Its `from` and `to` are the words that `kernelgrid diff` takes.

// Those that the report has made itself. They need no `to`.
const READY_MADE = new Map([
  ["baseline", { title: "Since the baseline", label: "the baseline", changes: data.comparing.baseline }],
  ["versions", {
    title: "From version to version",
    label: "each version before",
    changes: data.comparing.turns.length ? data.comparing.turns : null,
  }],
].filter(([, { changes }]) => changes));

// Every commit that has a kept run, the latest first, with the run that speaks for it in each environment.
const keptCommits = groupBy(
  envs.flatMap((env) => env.commits.map(([commit, side]) => ({ commit, env, run: env.sides[side] })))
    .sort((a, b) => b.run.started.localeCompare(a.run.started)),
  ({ commit }) => commit,
);

const columnIndex = (env) => data.columns.findIndex((column) => column.name === env.name);
const runWord = (env, run) => `${env.name}@${run.id}`;
const runName = (run) => shortCommit(run.commit) || `run ${run.id.slice(0, 7)}`;

// What ENV, ENV@RUN, ENV@COMMIT or @COMMIT stands for: some choices, each of an environment and maybe a run.
function operandOf(word) {
  if (envNamed(word)?.now) return { env: envNamed(word), choices: [{ env: envNamed(word) }], name: word };
  const [, envName, name] = word.match(/^(.*)@(.+)$/s) ?? [];
  const atCommit = keptCommits.get(name) ?? [];
  if (envName === "") return atCommit.length ? { commit: name, choices: atCommit, name: shortCommit(name) } : null;
  const env = envNamed(envName);
  const run = env && (keptRuns(env).find(({ id }) => id === name) ?? atCommit.find((one) => one.env === env)?.run);
  return run ? { env, run, choices: [{ env, run }], name: `${env.name} at ${runName(run)}` } : null;
}

// Two single columns are compared with each other; otherwise each with its namesake.
function pairsOf(from, to) {
  const pairs = from.choices.flatMap((older) => to.choices.map((newer) => [older, newer]));
  return from.env && to.env ? pairs : pairs.filter(([older, newer]) => older.env === newer.env);
}

async function sideOf({ env, run }) {
  const outcomes = await (run ? keptOutcomes(env, run) : currentOutcomes(env));
  return { ...(run ?? env.now), env, isKept: Boolean(run), outcomes };
}

const impossible = (notice) => ({ title: "Compare", changes: [], notice, words: "Nothing was compared." });

async function compareOperands(from, to, title) {
  const pairs = pairsOf(from, to);
  const shown = pairs.filter(([, newer]) => columnIndex(newer.env) >= 0);
  if (!shown.length) return impossible(`${from.name} and ${to.name} have no column of this report in common.`);
  const sides = await Promise.all(shown.map((pair) => Promise.all(pair.map(sideOf))));
  if (from.env && to.env && !sides[0][0].outcomes.size) return impossible(`${from.name} has no results to compare with.`);
  const changes = sides.flatMap(([older, newer]) => {
    const column = columnIndex(newer.env);
    return compareSides(older, newer).map((change) => ({ ...change, column }));
  });
  const compared = new Set(shown.flat().map(({ env }) => env));
  const others = from.env || to.env ? [] : [...from.choices, ...to.choices].filter(({ env }) => !compared.has(env));
  const caveats = [
    sides.some((pair) => pair.some((side) => side.isKept) && pair.some((side) => side.isNarrowed))
      && "Tests that a run left out are not compared.",
    others.length && `Not compared: ${[...new Set(others.map(({ env }) => env.name))].join(", ")}.`,
    sides.some(([, newer]) => newer.isKept) && "The table still shows the current results.",
  ];
  changes.sort((a, b) => a.test - b.test);
  return { title, changes, caveats, columns: [...compared].map(columnIndex).filter((index) => index >= 0) };
}

function readyMade(name) {
  const { title, changes } = READY_MADE.get(name);
  return { title, changes: changes.map(([test, column, kind, how]) => ({ test, column, kind, how })) };
}

// Which of the ready-made comparisons is shown, if one is.
function readyMadeName() {
  const name = param("from") || [...READY_MADE.keys()][0];
  return !param("to") && READY_MADE.has(name) ? name : "";
}

// The comparison, or else a stand-in for it, after which `onReady` is given the real one.
function startComparison(words, onReady) {
  if (!words.some(Boolean)) return null;
  if (!words.every(Boolean)) return impossible(`The link asks for a comparison with "${words.join("")}", which this report cannot make.`);
  const [from, to] = words.map(operandOf);
  if (!from || !to) return impossible(`The link compares ${words[from ? 1 : 0]}, which this report does not have.`);
  const isUpToNow = from.run && from.env === to.env && !to.run;
  const title = `From ${from.name} to ${isUpToNow ? "now" : to.name}`;
  compareOperands(from, to, title).catch((error) => impossible(`Comparing failed: ${error}`)).then(onReady);
  return { title, changes: [], words: "Comparing…", isPending: true };
}

let latestComparison = {};

// It stays the same object until the URL asks for another, or its stand-in is replaced.
function activeComparison() {
  const words = [param("from"), param("to")];
  const key = JSON.stringify(words);
  if (latestComparison.key !== key) {
    const started = { key };
    const onReady = (comparison) => {
      started.comparison = comparison;
      announceUrl();
    };
    started.comparison = readyMadeName() ? readyMade(readyMadeName()) : startComparison(words, onReady);
    latestComparison = started;
  }
  return latestComparison.comparison;
}
