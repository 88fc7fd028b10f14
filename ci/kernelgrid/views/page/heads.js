// The heads of the columns. Their names stay in view, and their facts scroll away.

function drawHead(columns) {
  return el("thead", {},
    drawGroups(columns),
    el("tr", { className: "names" }, el("td", { className: "corner" }, "Test"), columns.map(drawName)),
    el("tr", { className: "facts" }, el("td", { className: "corner" }), columns.map(drawFacts)));
}

// Only where some group has several columns, and some column is outside it.
function drawGroups(columns) {
  const groups = [];
  for (const { group } of columns) {
    if (groups.at(-1)?.textContent === group) groups.at(-1).colSpan++;
    else groups.push(el("th", { scope: "colgroup" }, group));
  }
  const isWorthARow = groups.length > 1 && groups.length < columns.length;
  return isWorthARow && el("tr", { className: "groups" }, el("td", { className: "corner" }), groups);
}

function drawName(column) {
  const name = link("env", column.isFold ? { absent: "all" } : { env: column.name }, column.name);
  name.title = column.isFold ? "Show a column for each" : `Show only ${column.name}`;
  return el("th", { scope: "col" }, name, standingTags(column));
}

// Where a column's kernels ran, or why they did not.
function standingTags(column) {
  const hasEvidence = column.counts.length > 0 && !isIdle(column);
  return span("tags",
    hasEvidence && evidenceTag(column.evidence),
    column.state !== "ran" && span(isIdle(column) ? "tag idle" : "tag trouble", stateWords(column)));
}

function drawFacts(column) {
  const line = (text, title = "") => text && el("small", { title }, text);
  const when = [shortCommit(column.commit), age(column.started)].filter(Boolean).join(" · ");
  return el("td", { className: isAbsent(column) ? "absent" : "" },
    drawShares(column.counts),
    !column.isRequired && span("tag idle", "not required"),
    line(column.summary),
    column.state !== "ran" && line(column.reason, column.reason),
    line(column.chip),
    line(column.driver && `driver ${column.driver}`),
    column.versions.map((version) => line(version)),
    line(when, `${column.commit} ${column.started}`));
}

// A bar of all of a column's results, by verdict.
function drawShares(counts) {
  if (!counts.length) return null;
  const drawShare = ([verdict, count]) => {
    const share = span(verdictClass(verdict));
    share.style.flexGrow = count;
    return share;
  };
  const words = counts.map(([, , text]) => text).join(", ");
  return el("span", { className: "shares", role: "img", title: words, ariaLabel: words }, counts.map(drawShare));
}
