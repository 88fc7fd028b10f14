// One result in full, in a dialog.

// Better words for the figures of the built-in suites. All others go by their names.
const LABELS = new Map([
  ["microseconds", "median time"],
  ["tflops", "rate"],
  ["gb_per_s", "rate"],
  ["shared_memory", "shared memory"],
  ["precision", "declared precision"],
  ["weak", "weak: would also pass"],
]);
// By the map's digit. They darken in order, so the picture also reads in grey.
const HEAT = [
  "#f4f6f8", "#d5dee8", "#fdc171", "#f99441", "#ec6229", "#cd3527", "#a0162f", "#6f0c38", "#430a35", "#1c0620",
];

function showCase(column, test) {
  const note = noteOf(column, test);
  const dialog = byId("case");
  const part = (heading, content) => (content ? [el("h3", {}, heading), content] : []);
  const text = (value) => value && el("pre", {}, value);
  const change = column.changes.get(test);
  dialog.replaceChildren(
    el("div", { className: "beside" },
      el("h2", { id: "case-title" }, nameOf(test)),
      button("action", () => dialog.close(), "Close")),
    el("p", {}, el("b", {}, note.words), ` on ${column.name} `,
      note.verdict !== "not-selected" && evidenceTag(note.evidence),
      note.age && ` ${note.age}`,
      change && ` · since the baseline: ${change.how}`),
    ...part("Message", text(note.message)),
    ...part("Attempts", attempts(note)),
    ...part("Run it again", copyable(commandOf(column, test))),
    ...part("History", historyPlot(column, test)),
    ...part("Where the error lies", errorMap(note.errorMap)),
    ...part("Figures", figures(column, test)),
    ...part("Details", text(note.details !== note.message && note.details)),
    ...part("Output", text(note.output)),
  );
  dialog.showModal();
}

function attempts(note) {
  const item = ([status, message]) => el("li", {}, el("b", {}, status), message && ` ${message}`);
  return note.attempts.length && el("ol", {}, note.attempts.map(item));
}

function copyable(command) {
  if (!command) return null;
  const text = el("pre", { className: "command" }, command);
  const copy = button("action", async () => {
    getSelection().selectAllChildren(text); // for where there is no clipboard
    await navigator.clipboard?.writeText(command).then(() => copy.replaceChildren("Copied"), () => {});
  }, "Copy");
  return el("div", { className: "beside" }, text, copy);
}

function errorMap(digits) {
  if (!/^\d+(\/\d+)*$/.test(digits)) return null;
  const lines = digits.split("/");
  const canvas = el("canvas", { width: lines[0].length, height: lines.length, role: "img" });
  const wrong = digits.replace(/[01/]/g, "").length;
  canvas.ariaLabel = `${wrong} of ${lines.join("").length} regions of the output are over the limit`;
  const pen = canvas.getContext("2d");
  lines.forEach((line, y) => [...line].forEach((digit, x) => {
    pen.fillStyle = HEAT[digit];
    pen.fillRect(x, y, 1, 1);
  }));
  const key = "The output, with its last axis across. Pale grey is within the limit; each darker shade is 4 times further out.";
  return el("div", {}, canvas, el("small", {}, key));
}

function figures(column, test) {
  const used = column.budget[test];
  const pairs = [["test time", `${number(column.ms[test])} ms`]];
  const share = used > 10 ? `${number(Math.round(used))} times` : `${Math.round(used * 100)}%`;
  if (used != null) pairs.push(["error budget used", share]);
  for (const [name, value] of noteOf(column, test).figures) pairs.push([LABELS.get(name) ?? name, value]);
  return el("dl", {}, pairs.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}
