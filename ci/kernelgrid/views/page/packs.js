// Unpacks what views/html_packs.py has packed. Nothing is unpacked until it is needed.

const { rules, envs } = data.comparing;
const envNamed = (name) => envs.find((env) => env.name === name);
const keptRuns = (env) => env.sides.slice(0, env.runCount); // oldest first

// Makes a function that computes its answer only once for each argument.
function remembered(compute) {
  const answers = new Map();
  return (key) => {
    if (!answers.has(key)) answers.set(key, compute(key));
    return answers.get(key);
  };
}

// The packs come last in the file, so that the page can be drawn before they have been read.
async function packOf(env) {
  if (document.readyState === "loading") {
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  }
  return JSON.parse(document.getElementById(`pack-${envs.indexOf(env)}`).textContent);
}

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const inflateText = async (base64) => new TextDecoder().decode(await inflate(base64));

// Joins the bytes of 32-bit numbers. The most significant come first, and the last may be left out.
async function joinPlanes(planes = []) {
  const bytes = await Promise.all(planes.map(inflate));
  const words = new Uint32Array(bytes[0]?.length);
  bytes.forEach((plane, rank) => plane.forEach((byte, index) => {
    words[index] |= byte << (24 - 8 * rank);
  }));
  return words;
}

function outcomeOf(status, evidence, figures, flags = "") {
  return {
    status: rules.statuses[status],
    evidence: rules.evidences[evidence],
    isProven: evidence === rules.proven,
    isQuarantined: flags.includes("q"),
    isOutdated: flags.includes("o"),
    isNotSelected: flags.includes("n"),
    wasPrevented: flags.includes("p"),
    figures: new Map(figures.map(([name, value, unit, better]) => [name, { value, unit, better }])),
  };
}

// A current column's outcomes, by test.
const currentOutcomes = remembered(async (env) => {
  const results = JSON.parse(await inflateText((await packOf(env)).results));
  return new Map(results.map(([test, letters, figures]) => (
    [test, outcomeOf(letters[0], letters[1], figures, letters.slice(2))]
  )));
});

// An environment's kept shards. Each has its tests, and gives the outcome at a place among them.
const keptShards = remembered(async (env) => {
  const pack = await packOf(env);
  const floats = async (planes) => new Float32Array((await joinPlanes(planes)).buffer);
  const [tests, statuses, evidence, budgets, times, seconds] = await Promise.all([
    joinPlanes(pack.tests), inflateText(pack.statuses), inflateText(pack.evidence),
    floats(pack.budget), floats(pack.microseconds), floats(pack.seconds),
  ]);

  function outcomeAt(index, flags) {
    const figures = [[rules.budget, budgets[index], ""], [rules.time, times[index], "µs"]]
      .filter(([, value]) => Number.isFinite(value))
      .map(([name, value, unit]) => [name, Number(general(value)), unit]); // as history rounds it
    return { ...outcomeOf(statuses[index], evidence[index], figures, flags), seconds: seconds[index] };
  }

  let end = 0;
  return pack.shards.map(([firstTest, count, quarantined]) => {
    const start = end;
    end += count;
    const at = (place) => outcomeAt(start + place, quarantined.includes(place) ? "q" : "");
    return { tests: tests.subarray(firstTest, firstTest + count), at };
  });
});

// Where several shards have an outcome for one test, the worst stands.
function worse(one, other) {
  const rank = (outcome) => rules.worstFirst.indexOf(outcome.status);
  return one && rank(one) <= rank(other) ? one : other;
}

// A kept run's outcomes, by test.
async function keptOutcomes(env, run) {
  const shards = await keptShards(env);
  const outcomes = new Map();
  for (const shard of run.shards.map((index) => shards[index])) {
    shard.tests.forEach((test, place) => outcomes.set(test, worse(outcomes.get(test), shard.at(place))));
  }
  return outcomes;
}

// Each kept run, oldest first, with the test's outcome in it, if it has one.
async function keptSeries(env, test) {
  const shards = await keptShards(env);
  return keptRuns(env).map((run) => {
    const having = run.shards.map((index) => shards[index]).filter(({ tests }) => tests.includes(test));
    return { run, outcome: having.map(({ tests, at }) => at(tests.indexOf(test))).reduce(worse, null) };
  });
}
