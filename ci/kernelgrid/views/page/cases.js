// The dialog that shows one result in full.

const caseDialog = byId("case");
let shownCase;

// The column and the test that the URL names. Without a column, the one in which the test did worst.
function linkedCase() {
  const test = testNamed(param("case"));
  if (test === undefined) return null;
  const column = param("on") ? columnsByName.get(param("on")) : worstColumn(test);
  return column ? { column, test } : null;
}

function worstColumn(test) {
  const byStatus = groupBy(data.columns, (column) => statusOf(column, test));
  const worst = data.statuses.find((status) => byStatus.has(status));
  return byStatus.get(worst)?.[0];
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
    if (caseDialog.open) leaveCase();
    return;
  }
  shownCase = linked;
  const { column, test } = linked;
  fill(caseDialog, drawCaseHead(column, test), drawCaseBody(column, test));
  if (!caseDialog.open) caseDialog.showModal();
  caseDialog.querySelector(".case-body").focus(); // so that the arrow keys scroll it
}

// The focus returns to where it came from. If that has been redrawn, it goes to the case's cell.
function leaveCase() {
  caseDialog.close();
  const cell = cellOf(shownCase.column, shownCase.test);
  if (cell && !document.activeElement.closest("main")) focusCell(cell);
}

function drawCaseHead(column, test) {
  const { title } = rowOf(test);
  const location = locationOf(column, test);
  return el("div", { className: "case-head" },
    el("div", {},
      el("h2", { id: "case-title" }, breakable(nameOf(test))),
      el("small", {}, title, title && location && " · ", location && span("location", location))),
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
  const drawChange = ({ kind, how }) => (
    el("p", {}, span(`tag change ${kind}`, CHANGE_KINDS.get(kind).word), ` ${activeComparison().title}: ${how}`)
  );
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
  if (column.state === "ran") return "This environment's run did not have this test.";
  return [`The environment's state is ${column.state}`, column.reason].filter(Boolean).join(": ");
}

function drawSiblings(shown, test) {
  const drawSibling = (column) => {
    const { verdict, words } = noteOf(column, test);
    const content = [el("b", {}, column.name), ` ${MARKS[verdict]} ${words}`];
    return caseLink(`cell ${verdictClass(verdict)}`, column, test, content);
  };
  const others = data.columns.filter((column) => column !== shown && noteOf(column, test));
  return others.length > 0 && el("div", { className: "siblings" }, others.map(drawSibling));
}
