// Says which parts of a link mean nothing on this page, as when it was made for another run's.

const KNOWN_PARAMS = new Set([...FILTERS, "open", "case", "on", "from", "to"]);

// Each is [words, the change to the URL that drops the part].
function* lostParts() {
  const without = (name, value) => ({ [name]: paramList(name).filter((one) => one !== value) });
  if (param("case") && !linkedCase()) {
    const isTestKnown = testNamed(param("case")) !== undefined;
    const words = isTestKnown ? `the environment ${param("on")}` : `the test ${param("case")}`;
    yield [`The link is to ${words}, which this report does not have.`, { case: "", on: "" }];
  }
  for (const id of paramList("open").filter((one) => !rowsById.has(one))) {
    yield [`The link opens the row ${id}, which this report does not have.`, without("open", id)];
  }
  for (const name of paramList("env").filter((one) => !columnsByName.has(one))) {
    yield [`The link asks for the environment ${name}, which this report does not have.`, without("env", name)];
  }
  if (param("evidence") && !data.columns.some((column) => column.evidence === param("evidence"))) {
    yield [`The link asks for columns with ${param("evidence")} evidence, but there is none.`, { evidence: "" }];
  }
  if (param("show") && !shownPoint()) {
    yield [`The link asks for "${param("show")}", but this report's verdict has no such point.`, { show: "" }];
  }
  if (param("changed") && !activeComparison()) {
    yield ["The link asks for changed tests, but this report has no baseline to compare with.", { changed: "" }];
  }
  if (activeComparison()?.notice) yield [activeComparison().notice, { from: "", to: "" }];
  for (const name of new Set(urlParams().keys())) {
    if (!KNOWN_PARAMS.has(name)) yield [`The link has "${name}", which means nothing here.`, { [name]: "" }];
  }
}

function drawNotices() {
  const drawNotice = ([words, changes]) => (
    el("p", { className: "warning" }, words, " ", link("link", changes, "Drop it from the link"))
  );
  fill(byId("notices"), [...lostParts()].map(drawNotice));
}
