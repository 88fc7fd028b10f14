// Keeps the filters, the URL and the table in step.

const filters = byId("filters");

function refresh() {
  const selection = select(Object.fromEntries(new FormData(filters)));
  drawTable(selection);
  const shown = selection.found.reduce((sum, row) => sum + row.tests.length, 0);
  byId("count").value = shown < testCount ? `${number(shown)} of ${plural(testCount, "test")}` : "";
}

function readUrl() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const field of filters.querySelectorAll("[name]")) {
    if (field.type === "checkbox") field.checked = wanted.has(field.name) && !field.disabled;
    else field.value = wanted.get(field.name) ?? "";
  }
  refresh();
}

function writeUrl() {
  const query = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  history.replaceState(null, "", `#${query}`);
  refresh();
}

filters.evidence.append(...[...new Set(data.columns.map((c) => c.evidence))].map((e) => new Option(e)));
if (!data.hasBaseline) {
  filters.changed.disabled = true;
  filters.changed.parentNode.title = "Needs kernelgrid report --baseline";
}
filters.oninput = writeUrl;
filters.onsubmit = (event) => event.preventDefault();
onUrlChange(readUrl);
filters.after(comparisonPicker() ?? "");
const sizes = new ResizeObserver(() => requestAnimationFrame(fitScroller));
for (const id of ["matrix", "filters"]) sizes.observe(byId(id));
byId("matrix").onkeydown = moveFocus;
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== filters.q && !byId("case").open) {
    event.preventDefault();
    filters.q.focus();
  }
};
drawOverview();
readUrl();
fitScroller();
