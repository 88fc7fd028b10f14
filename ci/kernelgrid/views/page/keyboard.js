// The table is one tab stop. Keys move within it, and what gets the focus is brought clear of the heads.

const ROWS_IN_A_LEAP = 10;
const MOVES = new Map([
  ["ArrowUp", { down: -1 }],
  ["ArrowDown", { down: 1 }],
  ["ArrowLeft", { right: -1 }],
  ["ArrowRight", { right: 1 }],
  ["PageUp", { down: -ROWS_IN_A_LEAP }],
  ["PageDown", { down: ROWS_IN_A_LEAP }],
  ["Home", { right: -Infinity }],
  ["End", { right: Infinity }],
]);
const MOVES_WITH_CONTROL = new Map([["Home", { down: -Infinity }], ["End", { down: Infinity }]]);

let tabStop = null;
let focusedColumn = 0; // kept while the focus passes a line that spans the columns

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const focusableLines = () => [...matrixTable.querySelectorAll("tr.names, tbody tr:not(.suite)")];
const isWide = (line) => !line.matches(".names") && line.querySelector(".name") === null;

function targetIn(cell) {
  const target = cell.querySelector("button, a:not(.hit)") ?? cell;
  if (target !== tabStop) target.tabIndex = -1;
  return target;
}

function setTabStop(target) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = target;
  tabStop.tabIndex = 0;
}

// For when lines have been added or taken away.
function keepOneTabStop() {
  for (const control of matrixTable.querySelectorAll(":is(a, button):not([tabindex])")) control.tabIndex = -1;
  if (!tabStop?.isConnected) setTabStop(targetIn(focusableLines()[1].cells[0]));
}

function focusCell(cell) {
  targetIn(cell).focus({ preventScroll: true });
  revealCell(cell);
}

// The style sheet turns these two sizes into margins that scrolling keeps.
function revealCell(cell) {
  const corner = matrixTable.querySelector(".names .corner").getBoundingClientRect();
  cell.style.setProperty("--heads-height", `${corner.height}px`);
  cell.style.setProperty("--names-width", `${corner.width}px`);
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function noteFocus({ target }) {
  const cell = target.closest("td, th");
  if (!cell) return;
  setTabStop(target);
  if (!isWide(cell.parentNode)) focusedColumn = cell.cellIndex;
  if (target.matches(":focus-visible")) revealCell(cell); // a click must not move what it is aimed at
}

function moveFocus(event) {
  const move = (event.ctrlKey ? MOVES_WITH_CONTROL : MOVES).get(event.key);
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const lines = focusableLines();
  const from = lines.indexOf(event.target.closest("tr"));
  const line = lines[clamp(from + (move.down ?? 0), 0, lines.length - 1)];
  const column = clamp(focusedColumn + (move.right ?? 0), 0, selection.columns.length);
  focusCell(line.cells[isWide(line) ? 0 : column]);
}

function focusSearch(event) {
  const isTyping = event.target.matches("input[type=search], select");
  if (event.key !== "/" || isTyping || byId("case").open) return;
  event.preventDefault();
  filterForm.q.focus();
}

function listenToKeyboard() {
  new MutationObserver(keepOneTabStop).observe(matrixTable, { childList: true, subtree: true });
  keepOneTabStop();
  matrixTable.addEventListener("focusin", noteFocus);
  matrixTable.addEventListener("keydown", moveFocus);
  document.addEventListener("keydown", focusSearch);
  byId("skip").onclick = (event) => {
    event.preventDefault();
    tabStop.focus();
  };
}
