// A case's history, as a small plot.

function historyPlot(column, test) {
  return null;
}
