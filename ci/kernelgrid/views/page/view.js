// Small pieces that every part of the page is built from. Text is only ever added as text.

const PAGE_SIZE = 100;
const TIGHT_BUDGET = 0.8;
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const span = (className, ...children) => el("span", { className }, ...children);
const button = (className, onclick, ...children) => (
  el("button", { type: "button", className, onclick }, ...children)
);

// Elements for the first items, and a button that adds more. `wrap` fits it into a list or table.
function paged(items, draw, wrap, start = 0) {
  const end = start + PAGE_SIZE;
  const elements = items.slice(start, end).flatMap((item, i) => draw(item, start + i));
  if (end >= items.length) return elements;
  const more = wrap(button("link more", () => {
    const next = paged(items, draw, wrap, end);
    more.replaceWith(...next);
    next.map((element) => element.querySelector("button, summary")).find(Boolean)?.focus();
  }, `Show more (${number(items.length - end)} left)`));
  return [...elements, more];
}

// A <details> whose content is built when it is first opened.
function disclosure(className, heading, build, open = false) {
  const details = el("details", { className, open }, el("summary", {}, heading));
  const fill = () => details.children.length === 1 && details.append(build());
  if (open) fill();
  details.ontoggle = fill;
  return details;
}

function list(items, draw, className = "") {
  const item = (content) => el("li", {}, content);
  return el("ul", { className }, paged(items, (one) => item(draw(one)), item));
}

function evidenceTag(evidence) {
  return span(`tag ${evidence === "device" ? "device" : ""}`, evidence);
}

function budgetBar(used) {
  const isTight = used >= TIGHT_BUDGET;
  const fill = span("");
  fill.style.width = `${Math.min(100, used * 100)}%`;
  const percent = `${Math.round(used * 100)}%`;
  const bar = span(`budget ${isTight ? "tight" : ""}`, span("bar", fill), percent, isTight && " !");
  return Object.assign(bar, { title: `${percent} of the error budget` });
}

function age(started) {
  const minutes = (Date.now() - Date.parse(started)) / 60_000;
  if (Number.isNaN(minutes)) return "";
  if (minutes < 2) return "just now";
  if (minutes < 120) return `${Math.round(minutes)} min ago`;
  return minutes < 2880 ? `${Math.round(minutes / 60)} h ago` : `${Math.round(minutes / 1440)} days ago`;
}
