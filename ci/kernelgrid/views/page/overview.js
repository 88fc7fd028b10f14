// The cards beside the changes: why tests fail, and what else is worth knowing.

function drawCards() {
  if (data.causes.length) byId("cards").prepend(drawCauses());
  const sections = [
    noteSection("Known failures", data.known, drawCause, countFindings(data.known)),
    ...data.remarks.map(([heading, remarks]) => noteSection(heading, remarks, drawRemark)),
    noteSection("Tests that ran nowhere", data.ranNowhere, (id) => link("line", { case: id, on: "" }, span("id", id))),
  ].filter(Boolean);
  if (sections.length) byId("cards").append(card("notes", "Worth knowing", sections));
}

function card(id, heading, content) {
  const head = el("div", { className: "card-head" }, el("h2", {}, heading));
  return el("section", { id, className: "card" }, head, content);
}

function countFindings(causes) {
  return causes.reduce((sum, cause) => sum + cause.found.length, 0);
}

function drawCauses() {
  return card("causes", ["Causes of failure ", countBadge(data.causes.length)], list(data.causes, drawCause));
}

function drawCause({ status, headline, where, found, rerun, rerunNote }) {
  const words = [
    span("status", `${number(found.length)} ${status}`), " ", span("reason", headline), " ", el("small", {}, where),
  ];
  if (found.length === 1) return lineAbout(found, words);
  const build = () => el("div", { className: "cause" }, drawCommand(rerun, rerunNote), caseList(found));
  return disclosure("fold", words, build);
}

function drawRemark([text, places]) {
  return lineAbout(places, text);
}

function noteSection(heading, items, draw, count = items.length) {
  if (!items.length) return null;
  return disclosure("section", [heading, " ", countBadge(count)], () => list(items, draw, 2 * SHORT_LIST));
}
