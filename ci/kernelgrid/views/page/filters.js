// The controls above the table, which show the URL's filters and change them.

const TYPING_PAUSE_MS = 200;
const filterForm = byId("filters");

let typingTimer;
let isRefiningSearch = false; // Back undoes a search, and not each of its letters

function listenToFilters() {
  const evidences = new Set(data.columns.map((column) => column.evidence));
  filterForm.evidence.append(...[...evidences].map((evidence) => new Option(evidence)));
  filterForm.evidence.onchange = () => go({ evidence: filterForm.evidence.value });
  for (const box of filterForm.querySelectorAll("[type=checkbox]")) {
    box.onchange = () => go({ [box.name]: box.checked ? "on" : "" });
  }
  filterForm.q.oninput = () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(applySearch, TYPING_PAUSE_MS);
  };
  filterForm.onsubmit = (event) => {
    event.preventDefault();
    applySearch();
  };
  onUrlChange(() => {
    isRefiningSearch = false;
  });
}

function applySearch() {
  clearTimeout(typingTimer);
  go({ q: filterForm.q.value }, { replace: isRefiningSearch });
  isRefiningSearch = true;
}

function syncSearchBox() {
  if (filterForm.q.value !== param("q")) filterForm.q.value = param("q");
}

function syncFilters() {
  const { bad, differs, changed, evidence } = filterForm;
  changed.disabled = !activeComparison();
  changed.parentNode.title = changed.disabled ? "Choose a comparison first" : "";
  for (const box of [bad, differs, changed]) box.checked = Boolean(param(box.name)) && !box.disabled;
  evidence.value = param("evidence");
  if (evidence.selectedIndex < 0) evidence.value = "";
  fill(byId("chips"), drawChips());
  byId("count").value = countWords();
}

// The filters that have no control of their own, each with a way to drop it.
function drawChips() {
  const chip = (words, changes) => link("chip", changes, words, el("span", { ariaLabel: "remove" }, " ✕"));
  const envs = paramList("env").filter((name) => columnsByName.has(name));
  return [
    shownPoint() && chip(shownPoint().text, { show: "" }),
    envs.map((name) => chip(`only ${name}`, { env: envs.filter((other) => other !== name) })),
    FILTERS.some(param) && link("link", NO_FILTERS, "Clear filters"),
  ];
}

function countWords() {
  const shown = selection.found.reduce((sum, row) => sum + row.tests.length, 0);
  if (!FILTERS.some(param)) return plural(shown, "test");
  const all = data.cases.filter((_, test) => data.columns.some((column) => isDrawn(column, test)));
  const tests = `${number(shown)} of ${plural(all.length, "test")}`;
  return selection.picksResults ? `${plural(selection.hitCount, "result")} in ${tests}` : tests;
}
