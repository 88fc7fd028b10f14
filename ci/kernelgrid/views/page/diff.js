// What differs between two sides. This follows matrix/changes.py and matrix/sides.py, function by
// function, and a test holds them together. A side is a column or a kept run, with its outcomes.

const isGood = (outcome) => rules.good.includes(outcome.status);
const leavesOut = (side, test) => side.state === "not-selected" || side.notSelected.includes(rowOf(test).suite);

function compareSides(older, newer) {
  const changes = [];
  for (const test of new Set([...newer.outcomes.keys(), ...older.outcomes.keys()])) {
    const [kind, how] = differenceIn(older, newer, test);
    if (how) changes.push({ test, kind, how });
  }
  if (!older.isKept && !newer.isKept) return changes;
  const [oldWasToRun, newWasToRun] = [older, newer].map(wasToRun);
  return changes.filter(({ test }) => oldWasToRun(test) && newWasToRun(test));
}

// The kind of change, and its words. There are no words if nothing has changed.
function differenceIn(older, newer, test) {
  const [before, after] = [older.outcomes.get(test), newer.outcomes.get(test)];
  if (after ? after.isNotSelected : leavesOut(newer, test)) return [];
  if (!before) return ["new", after.status];
  if (!after) {
    const fate = newer.state === "ran" ? "absent" : newer.state;
    return [isGood(before) ? "regression" : "vanished", `${before.status} -> ${fate}`];
  }
  const isDownToChance = after.isQuarantined || (before.isQuarantined && rules.working.includes(after.status));
  const kind = !isDownToChance && rules.kinds[before.status][after.status];
  if (kind) return [kind, `${before.status} -> ${after.status}`];
  const loss = lostStanding(older, newer, before, after);
  return loss ? ["regression", loss] : ["marked", notableChanges(before, after).join(", ")];
}

// How a pass has come to be worth less, if it has.
function lostStanding(older, newer, before, after) {
  if (!isGood(after)) return "";
  if (after.wasPrevented && !before.isOutdated) {
    return `${before.status} -> ${newer.state === "ran" ? "not run" : newer.state}`;
  }
  const wasOnDevice = before.isProven && !rules.notRun.includes(before.status);
  const hasLeftDevice = older.env === newer.env && wasOnDevice && after.evidence !== "device";
  return hasLeftDevice ? `evidence device -> ${after.evidence}` : "";
}

function notableChanges(before, after) {
  const changes = before.status === after.status ? [] : [`${before.status} -> ${after.status}`];
  if (!isGood(before) || !isGood(after)) return changes;
  for (const [name, now] of after.figures) {
    const was = before.figures.get(name);
    const isRepetition = rules.fromTheTime.includes(name) && after.figures.has(rules.time);
    if (was?.unit === now.unit && !isRepetition) changes.push(figureChange(name, was.value, now));
  }
  return changes.filter(Boolean);
}

function figureChange(name, was, { value: now, unit, better }) {
  const [low, high] = [Math.min(was, now), Math.max(was, now)];
  if (name === rules.budget) {
    if (high < Math.max(low * rules.budgetFactor, low + rules.budgetStep)) return "";
    return `budget ${fixed(was * 100, 0)}% -> ${fixed(now * 100, 0)}%`;
  }
  const values = `${general(was)} -> ${general(now)}`;
  if (name === rules.time) {
    if (low <= 0 || high < low * rules.figureFactor) return "";
    return `${fixed(high / low, 2)}x ${now > was ? "slower" : "faster"} (${values} us)`;
  }
  if (high === low || high - low < Math.abs(low) * (rules.figureFactor - 1)) return "";
  const word = (now < was) === (better === "lower") ? "better" : "worse";
  return `${name} ${better ? word : "changed"} (${`${values} ${unit}`.trimEnd()})`;
}

// Makes a function that says whether a side's lack of a test would mean something.
function wasToRun(side) {
  const isObstacle = ([, { status }]) => rules.bad.includes(status) || rules.notRun.includes(status);
  const obstacles = new Set([...side.outcomes].filter(isObstacle).map(([test]) => nameOf(test)));

  function hasObstacle(test) {
    const { suite, name } = rowOf(test);
    const places = [...name.matchAll(rules.joint)].map((joint) => name.slice(0, joint.index));
    return [...places, rules.wholeSuite].some((place) => obstacles.has(`${suite}::${place}`));
  }

  return (test) => side.outcomes.has(test)
    || (!leavesOut(side, test) && (!side.isNarrowed || hasObstacle(test)));
}

// Numbers as Python's ".2f" and "g" write them: from their exact value, with ties to even.
const AS_PYTHON = { roundingMode: "halfEven", useGrouping: false };
const SIX_DIGITS = { ...AS_PYTHON, maximumSignificantDigits: 6 };
const plainFormat = new Intl.NumberFormat("en", SIX_DIGITS);
const scientificFormat = new Intl.NumberFormat("en", { ...SIX_DIGITS, notation: "scientific" });
const fixedFormat = remembered((digits) => (
  new Intl.NumberFormat("en", { ...AS_PYTHON, minimumFractionDigits: digits, maximumFractionDigits: digits })
));
const exactly = (value) => value.toPrecision(100);
const fixed = (value, digits) => fixedFormat(digits).format(exactly(value));

function general(value) {
  const [digits, exponent] = scientificFormat.format(exactly(value)).split("E");
  if (exponent >= -4 && exponent < 6) return plainFormat.format(exactly(value));
  return `${digits}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}
