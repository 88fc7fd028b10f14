// Small pieces that every part of the page is built from. Text is only ever added as text.

const MARKS = {
  bad: "✗", outdated: "◷", "not-selected": "○", known: "△", elsewhere: "(✓)", device: "✓", nothing: "–",
};
const VERDICT_CLASSES = { device: "good device", elsewhere: "good" };
const NUMBER_FORMAT = new Intl.NumberFormat("en");

const byId = (id) => document.getElementById(id);
const number = (value) => NUMBER_FORMAT.format(value);
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const verdictClass = (verdict) => VERDICT_CLASSES[verdict] ?? verdict;
const shortCommit = (commit) => commit.replace(/\b([0-9a-f]{7})[0-9a-f]+/g, "$1");

// Children may come in arrays, and those that are falsy are left out.
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function el(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

function span(className, ...children) {
  return el("span", { className }, children);
}

function button(className, onclick, ...children) {
  return el("button", { type: "button", className, onclick }, children);
}

// A <details> whose content is built when it is first opened.
function disclosure(className, heading, build, open = false) {
  const details = el("details", { className, open }, el("summary", {}, heading));
  const buildOnce = () => {
    if (details.children.length === 1) details.append(build());
  };
  if (open) buildOnce();
  details.ontoggle = buildOnce;
  return details;
}

// A name that may wrap after its separators, and not only in the middle of a word.
function breakable(name) {
  return name.split(/(?<=[_./]|::)/).map((part, index) => [index > 0 && el("wbr"), part]);
}

function countBadge(count) {
  return span("badge", number(count));
}

function evidenceTag(evidence) {
  return span(evidence === "device" ? "tag device" : "tag", evidence);
}

function age(started) {
  const minutes = (Date.now() - Date.parse(started)) / 60_000;
  if (Number.isNaN(minutes)) return "";
  if (minutes < 2) return "just now";
  if (minutes < 120) return `${Math.round(minutes)} min ago`;
  if (minutes < 2880) return `${Math.round(minutes / 60)} h ago`;
  return `${Math.round(minutes / 1440)} days ago`;
}
