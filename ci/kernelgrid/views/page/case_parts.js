// The parts of a result that the dialog shows: its command, message, error map, attempts and figures.

const MESSAGE_LINES = 12;
// Better words for the figures of the built-in suites. All others go by their names.
const FIGURE_LABELS = new Map([
  ["microseconds", "median time"],
  ["tflops", "rate"],
  ["gb_per_s", "rate"],
  ["shared_memory", "shared memory"],
  ["precision", "declared precision"],
  ["weak", "weak: would also pass"],
]);
// By the error map's digit. They darken in order, so the picture also reads in grey.
const HEAT = [
  "#f4f6f8", "#d5dee8", "#fdc171", "#f99441", "#ec6229", "#cd3527", "#a0162f", "#6f0c38", "#430a35", "#1c0620",
];

function copyButton(label, textToCopy) {
  const copy = button("action", async () => {
    try {
      await navigator.clipboard.writeText(textToCopy());
      fill(copy, "Copied");
    } catch {
      prompt("Copy this:", textToCopy()); // a page served over plain HTTP has no clipboard
    }
  }, label);
  return copy;
}

function drawCommand(command, remark) {
  if (!command) return null;
  return [
    el("div", { className: "beside" }, el("pre", { className: "command" }, command), copyButton("Copy", () => command)),
    remark && el("small", {}, `This ${remark}.`),
  ];
}

function drawMessage(message) {
  if (!message) return null;
  const lines = message.split("\n");
  if (lines.length <= 2 * MESSAGE_LINES) return el("pre", {}, message);
  const rest = lines.slice(MESSAGE_LINES);
  return el("div", {},
    el("pre", {}, lines.slice(0, MESSAGE_LINES).join("\n")),
    disclosure("fold", plural(rest.length, "more line"), () => el("pre", {}, rest.join("\n"))));
}

function drawAttempts(attempts) {
  const drawAttempt = ([status, message]) => el("li", {}, el("b", {}, status), message && ` ${message}`);
  return attempts.length > 0 && el("ol", {}, attempts.map(drawAttempt));
}

function drawErrorMap(digits) {
  if (!/^\d+(\/\d+)*$/.test(digits)) return null;
  const lines = digits.split("/");
  const canvas = el("canvas", { className: "error-map", width: lines[0].length, height: lines.length, role: "img" });
  const wrong = digits.replace(/[01/]/g, "").length;
  canvas.ariaLabel = `${wrong} of ${lines.join("").length} regions of the output are over the limit`;
  const pen = canvas.getContext("2d");
  for (const [y, line] of lines.entries()) {
    for (const [x, digit] of [...line].entries()) {
      pen.fillStyle = HEAT[digit];
      pen.fillRect(x, y, 1, 1);
    }
  }
  const key = "The output, with its last axis across. "
    + "Pale grey is within the limit; each darker shade is 4 times further out.";
  return el("div", {}, canvas, el("small", {}, key));
}

function drawFigures(column, test) {
  const pairs = [["test time", `${number(column.ms[test])} ms`]];
  const used = column.budget[test];
  if (used != null) {
    pairs.push(["error budget used", used > 10 ? `${number(Math.round(used))} times` : `${Math.round(used * 100)}%`]);
  }
  for (const [name, value] of noteOf(column, test).figures) pairs.push([FIGURE_LABELS.get(name) ?? name, value]);
  return el("dl", {}, pairs.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}
