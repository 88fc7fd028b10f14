// The dialog that shows one result in full.

const caseDialog = byId("case");

// The column and the test that the URL names. Without a column, the one in which the test did worst.
function linkedCase() {
  const test = testNamed(param("case"));
  if (test === undefined) return null;
  const rank = (column) => (noteOf(column, test) ? data.statuses.indexOf(statusOf(column, test)) : data.statuses.length);
  const column = param("on") ? columnsByName.get(param("on")) : [...data.columns].sort((a, b) => rank(a) - rank(b))[0];
  return column ? { column, test } : null;
}

function closeCase() {
  go({ case: "", on: "" });
}

function listenToDialog() {
  caseDialog.oncancel = (event) => {
    event.preventDefault();
    closeCase();
  };
  caseDialog.onclose = () => {
    if (!caseDialog.open && linkedCase()) closeCase(); // a browser may close it without asking
  };
  caseDialog.onmousedown = (event) => {
    if (event.target === caseDialog) closeCase(); // its content covers all but the backdrop
  };
}

function syncCase() {
  const linked = linkedCase();
  if (!linked) {
    caseDialog.close();
    return;
  }
  const { column, test } = linked;
  fill(caseDialog, drawCaseHead(column, test), drawCaseBody(column, test));
  if (!caseDialog.open) caseDialog.showModal();
  caseDialog.querySelector(".case-body").focus(); // so that the arrow keys scroll it
}

function drawCaseHead(column, test) {
  const location = locationOf(column, test);
  return el("div", { className: "case-head" },
    el("div", {},
      el("h2", { id: "case-title" }, breakable(nameOf(test))),
      el("small", {}, rowOf(test).title, rowOf(test).title && location && " · ", location && span("location", location))),
    span("actions", copyButton("Copy link", () => window.location.href), button("action", closeCase, "Close")));
}

function drawCaseBody(column, test) {
  const note = noteOf(column, test);
  const part = (heading, content) => content && [el("h3", {}, heading), content];
  const text = (value) => value && el("pre", {}, value);
  return el("div", { className: "case-body", tabIndex: 0 },
    drawOutcome(column, test),
    part("Run it again", drawCommand(commandOf(column, test), note?.command_note)),
    note && [
      part("Message", drawMessage(note.message)),
      part("Where the error lies", drawErrorMap(note.error_map)),
      part("Attempts", drawAttempts(note.attempts)),
    ],
    part("History", historyPlot(column, test)),
    part("In other environments", drawSiblings(column, test)),
    note && [
      part("Figures", drawFigures(column, test)),
      part("Details", text(note.details !== note.message && note.details)),
      part("Output", text(note.output)),
    ]);
}

function drawOutcome(column, test) {
  const note = noteOf(column, test);
  const verdict = note?.verdict ?? "nothing";
  const drawChange = ({ kind, how }) => el("p", {}, span(`tag change ${kind}`, CHANGE_KINDS.get(kind).word), ` ${activeComparison().title}: ${how}`);
  return el("div", { className: `outcome ${verdictClass(verdict)}` },
    el("p", {},
      el("b", {}, `${MARKS[verdict]} ${note?.words ?? "no result"}`), ` on ${column.name} `,
      note && verdict !== "not-selected" && evidenceTag(note.evidence),
      note?.is_quarantined && [" ", span("tag idle", "quarantined")],
      note?.age && ` ${note.age}`),
    !note && el("p", {}, whyNotRun(column, test) || whyNoResult(column)),
    changeOf(column, test)?.map(drawChange));
}

function whyNoResult(column) {
  if (isAbsent(column)) return "This environment never reported.";
  if (column.state === "ran") return "The run did not have this test. It was removed or renamed, or its file was skipped or could not be imported.";
  return [`The environment's state is ${column.state}`, column.reason].filter(Boolean).join(": ");
}

function drawSiblings(shown, test) {
  const drawSibling = (column) => {
    const { verdict, words } = noteOf(column, test);
    return caseLink(`cell ${verdictClass(verdict)}`, column, test, el("b", {}, column.name), ` ${MARKS[verdict]} ${words}`);
  };
  const others = data.columns.filter((column) => column !== shown && noteOf(column, test));
  return others.length > 0 && el("div", { className: "siblings" }, others.map(drawSibling));
}
