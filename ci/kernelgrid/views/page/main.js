// Draws the page, and has each part follow the parameters of the URL that it depends on.

const COMPARISON = [activeComparison];

// A wide table makes the page scroll sideways. All else keeps to the window, which CSS cannot measure
// without its scroll bar.
function fitToWindow() {
  document.body.style.setProperty("--window-width", `${document.body.clientWidth}px`);
}

// Starts at the linked case or row, unless the top has something to say about the link.
function showLinkedPlace() {
  if (byId("notices").hasChildNodes()) return;
  const linked = linkedCase();
  const opened = rowLines.get(paramList("open")[0]);
  const cell = linked ? cellOf(linked.column, linked.test) : opened?.line.cells[0];
  if (!cell) return;
  cell.scrollIntoView({ block: "center", inline: "nearest" });
  focusCell(cell);
}

fitToWindow();
new ResizeObserver(() => requestAnimationFrame(fitToWindow)).observe(document.body);
drawSource();
drawVerdict();
drawCards();
fill(byId("picker"), comparisonPicker());
listenToFilters();
listenToDialog();
follow(COMPARISON, indexChanges);
follow(COMPARISON, drawChanges);
follow([...FILTERS, ...COMPARISON], drawTable);
follow([...FILTERS, ...COMPARISON], syncFilters);
follow(["q"], syncSearchBox);
follow(["open"], syncOpenRows);
onUrlChange(drawNotices);
drawNotices();
listenToKeyboard();
showLinkedPlace();
follow(["case", "on", ...COMPARISON], syncCase);
