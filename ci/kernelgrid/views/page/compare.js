// What the results are compared with.

// The comparison that the URL asks for, if there is one.
function activeComparison() {
  if (!data.hasBaseline) return null;
  const changes = data.changes.map(([test, column, kind, how]) => ({ test, column, kind, how }));
  return { title: "Since the baseline", changes, notice: "" };
}

function comparisonPicker() {
  return null;
}
