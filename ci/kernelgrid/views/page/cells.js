// What one column says about one case, or about the cases of a row.

const TIGHT_BUDGET = 0.8;

// The results in words, worst first. The verdict is the first in data.verdicts that any of them has.
function summarise(column, tests) {
  const counts = new Map();
  let budget = null;
  for (const test of tests) {
    const note = noteOf(column, test);
    if (!note) continue;
    if (!counts.has(note.words)) counts.set(note.words, { note, count: 0 });
    counts.get(note.words).count++;
    const used = column.budget[test];
    if (used != null && isPass(note)) budget = Math.max(budget, used);
  }
  const rank = ({ note }) => data.statuses.indexOf(note.status);
  const parts = [...counts.values()].sort((a, b) => rank(a) - rank(b));
  const verdict = data.verdicts.find((one) => parts.some(({ note }) => note.verdict === one));
  return { parts, verdict, budget };
}

function drawCaseCell(column, test) {
  const time = new Map(noteOf(column, test)?.figures).get("microseconds");
  const wrap = (className, content) => caseLink(className, column, test, content);
  return drawCell(column, [test], { wrap, time });
}

function drawRowCell(column, row) {
  const wrap = (className, content) => button(className, () => toggleRow(row), content);
  return drawCell(column, row.tests, { wrap, isCounted: true });
}

function drawCell(column, tests, { wrap, time = "", isCounted = false }) {
  const { parts, verdict = "nothing", budget } = summarise(column, tests);
  const tags = changeTags(column, tests);
  const className = isAbsent(column) ? "absent" : "";
  if (!parts.length && !tags.length) return el("td", { className });
  const drawPart = ({ note, count }) => {
    const words = isCounted ? `${number(count)} ${note.words}` : note.words;
    return span(note.verdict === verdict ? "" : "lesser", `${MARKS[note.verdict]} ${words}`);
  };
  const content = [
    parts.length ? parts.map(drawPart) : span("", "no result"),
    budget !== null && budgetBar(budget),
    time && span("budget", time),
    tags,
  ];
  return el("td", { className }, wrap(`cell ${verdictClass(verdict)}`, content));
}

function budgetBar(used) {
  const isTight = used >= TIGHT_BUDGET;
  const percent = `${Math.round(used * 100)}%`;
  const level = span("");
  level.style.width = `${Math.min(100, used * 100)}%`;
  const properties = { className: isTight ? "budget tight" : "budget", title: `${percent} of the error budget` };
  return el("span", properties, span("bar", level), percent, isTight && " !");
}
