// Draws a case's points: a strip of statuses, then error budget and time, with the oldest run on the left.

const PLOT = { left: 52, right: 4, marks: 16, strip: 18, title: 28, panel: 56, axis: 22, widestStep: 90, letter: 6.6 };
const TOP_BUDGET = 1.2; // whatever is above is drawn as an arrow at the top

function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

const svgText = (x, y, anchor, words, className = "") => (
  svgElement("text", { x, y, "text-anchor": anchor, class: className }, words)
);

// The plot is one stop for the keyboard. As on a slider, the arrow keys choose a run.
function drawPlot(points, onChoose) {
  const panels = [budgetPanel(points), timePanel(points)].filter(Boolean);
  const bottom = PLOT.marks + PLOT.strip + panels.length * (PLOT.title + PLOT.panel);
  const plot = svgElement("svg", {
    class: "plot", height: bottom + PLOT.axis, tabindex: 0, role: "slider",
    "aria-label": "Kept runs, oldest first", "aria-valuemin": 1, "aria-valuemax": points.length,
  });
  const cursor = svgElement("rect", { class: "cursor", y: PLOT.marks - 2, height: bottom - PLOT.marks + 6, rx: 3 });
  let scale = scaleAcross(points.length, 320);
  let chosen;

  function choose(index) {
    chosen = Math.max(0, Math.min(points.length - 1, index));
    cursor.setAttribute("x", scale.x(chosen) - scale.step / 2);
    cursor.setAttribute("width", scale.step);
    plot.setAttribute("aria-valuenow", chosen + 1);
    plot.setAttribute("aria-valuetext", [runName(points[chosen].run), ...detailsOf(points[chosen])].join(", "));
    onChoose(points[chosen]);
  }

  function redraw() {
    if (!plot.clientWidth) return;
    scale = scaleAcross(points.length, plot.clientWidth);
    const topOf = (index) => PLOT.marks + PLOT.strip + PLOT.title + index * (PLOT.title + PLOT.panel);
    fill(plot,
      cursor,
      drawSettingMarks(points, scale, bottom),
      drawStrip(points, scale),
      panels.map((panel, index) => drawPanel(panel, points, scale, topOf(index))),
      drawCommits(points, scale, bottom + PLOT.axis - 4));
    choose(chosen);
  }

  plot.onpointermove = plot.onpointerdown = (event) => {
    choose(Math.floor((event.clientX - plot.getBoundingClientRect().left - PLOT.left) / scale.step));
  };
  plot.onkeydown = (event) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };
    if (!(event.key in steps) || event.altKey) return;
    event.preventDefault();
    choose(chosen + steps[event.key]);
  };
  choose(Infinity);
  new ResizeObserver(redraw).observe(plot);
  return plot;
}

function scaleAcross(count, width) {
  const step = Math.min(PLOT.widestStep, (width - PLOT.left - PLOT.right) / count);
  return { step, width, end: PLOT.left + step * count, x: (index) => PLOT.left + step * (index + 0.5) };
}

// The same verdicts as a cell has, and so the same colours.
function verdictOfPoint({ outcome }) {
  if (!outcome || (rules.notRun.includes(outcome.status) && !rules.bad.includes(outcome.status))) return "nothing";
  if (isGood(outcome)) return outcome.evidence === "device" ? "device" : "elsewhere";
  return rules.bad.includes(outcome.status) ? "bad" : "known";
}

// Where there is no room for marks, height tells the statuses apart without colour: the worse, the taller.
function drawStrip(points, { x, step }) {
  const hasMarks = step >= 22;
  const width = step - Math.min(2, step / 5);
  const drawStatus = (point, index) => {
    const verdict = verdictOfPoint(point);
    const isFlaky = point.outcome?.status === "flaky";
    const share = hasMarks ? 1 : { bad: 1, known: 0.7, nothing: 0.15 }[isFlaky ? "known" : verdict] ?? 0.4;
    const [height, bottom] = [share * PLOT.strip, PLOT.marks + PLOT.strip];
    const classes = ["status", isFlaky ? "known" : verdictClass(verdict), hasMarks && "roomy", !point.outcome && "gap"];
    return svgElement("g", { class: classes.filter(Boolean).join(" ") },
      svgElement("rect", { x: x(index) - width / 2, y: bottom - height, width, height, rx: hasMarks ? 3 : 0 }),
      hasMarks && point.outcome && svgText(x(index), bottom - 5, "middle", isFlaky ? "≈" : MARKS[verdict]));
  };
  return [svgText(PLOT.left - 6, PLOT.marks + PLOT.strip - 5, "end", "status"), points.map(drawStatus)];
}

function budgetPanel(points) {
  const values = points.map(budgetOf);
  if (values.every((value) => value === undefined)) return null;
  const ticks = [[0, "0%"], [1, "100%", "limit"]];
  return { name: "budget", title: "Error budget used", values, low: 0, high: TOP_BUDGET, ticks };
}

// The scale spans at least a tenth either way, so that noise does not look like a change.
function timePanel(points) {
  const hasKernelTimes = points.some(kernelTimeOf);
  const values = points.map(hasKernelTimes ? kernelTimeOf : testTimeOf);
  const known = values.filter(Boolean);
  if (!known.length) return null;
  const [least, most] = [Math.min(...known), Math.max(...known)];
  const middle = (least + most) / 2;
  const [low, high] = [Math.min(least, middle * 0.9), Math.max(most, middle * 1.1)];
  const ticks = [low, high].map((value) => [value, timeWords(value, hasKernelTimes ? 3 : 2)]);
  return { name: "time", title: hasKernelTimes ? "Kernel time" : "Time of the whole test", values, low, high, ticks };
}

function drawPanel({ name, title, values, low, high, ticks }, points, { x, step, end }, top) {
  const y = (value) => top + PLOT.panel * (1 - (Math.max(low, Math.min(high, value)) - low) / (high - low));
  const drawTick = ([value, words, className = "grid"]) => [
    svgElement("line", { class: className, x1: PLOT.left, x2: end, y1: y(value), y2: y(value) }),
    svgText(PLOT.left - 6, y(value) + 4, "end", words),
  ];
  const stroke = (value, index) => (
    value === undefined ? "" : `${values[index - 1] === undefined ? "M" : "L"}${x(index)} ${y(value)}`
  );
  const radius = Math.max(1.2, Math.min(3, step / 3));
  const drawDot = (value, index) => {
    if (value === undefined) return null;
    const className = verdictOfPoint(points[index]) === "bad" ? "dot bad" : "dot";
    if (value <= high) return svgElement("circle", { class: className, cx: x(index), cy: y(value), r: radius });
    const size = radius + 1.5;
    return svgElement("path", { class: className, d: `M${x(index)} ${top - size}l${size} ${2 * size}h${-2 * size}z` });
  };
  return svgElement("g", { class: `panel ${name}` },
    svgText(PLOT.left, top - 8, "start", title, "title"),
    ticks.map(drawTick),
    svgElement("path", { class: "curve", d: values.map(stroke).join("") }),
    values.map(drawDot));
}

// A line before each run that has another SDK version or chip than the one before it.
function drawSettingMarks(points, { x, step, width }, bottom) {
  const marks = points.flatMap(({ news }, index) => (news.length ? [{ at: x(index) - step / 2, news }] : []));
  const labels = marks.map(({ at, news }) => ({ at, words: news[0] + (news.length > 1 ? ` +${news.length - 1}` : "") }));
  return [
    marks.map(({ at }) => svgElement("line", { class: "setting", x1: at, x2: at, y1: PLOT.marks - 4, y2: bottom })),
    drawLabels(labels, width, 9, "setting"),
  ];
}

function drawCommits(points, { x, width }, y) {
  const labels = points.map(({ run }, index) => ({ at: x(index), words: runName(run) }));
  return drawLabels(labels, width, y, "commit");
}

// From the last backwards, as many of the labels as have room.
function drawLabels(labels, width, y, className) {
  let limit = width;
  return labels.toReversed().map(({ at, words }) => {
    const half = (words.length * PLOT.letter) / 2;
    const middle = Math.max(half, Math.min(at, width - half));
    if (middle + half > limit) return null;
    limit = middle - half - 10;
    return svgText(middle, y, "middle", words, className);
  });
}
