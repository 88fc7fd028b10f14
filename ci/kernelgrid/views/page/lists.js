// Long lists, drawn a part at a time, and lists of cases.

const PAGE_SIZE = 100;
const SHORT_LIST = 5;

// Elements for the first `size` items and for those that `isPinned` picks. A button stands for each gap.
// `draw` gets an item, and the one drawn before it. `wrap` fits a button into the list or table.
function paged(items, { draw, wrap, size = PAGE_SIZE, isPinned = () => false }) {
  const drawGap = (hidden, previous) => {
    const gap = wrap(button("link more", () => {
      const more = drawItems(hidden, PAGE_SIZE, previous);
      gap.replaceWith(...more);
      more.map((element) => element.querySelector("a, button, summary")).find(Boolean)?.focus();
    }, `Show more (${number(hidden.length)} left)`));
    return gap;
  };
  const drawItems = (some, count, previous) => {
    const elements = [];
    let hidden = [];
    for (const [index, item] of some.entries()) {
      if (index >= count && !isPinned(item)) {
        hidden.push(item);
        continue;
      }
      if (hidden.length) elements.push(drawGap(hidden, previous));
      elements.push(draw(item, previous));
      [hidden, previous] = [[], item];
    }
    if (hidden.length) elements.push(drawGap(hidden, previous));
    return elements.flat().filter(Boolean);
  };
  return drawItems(items, size);
}

function list(items, draw, size = SHORT_LIST) {
  const wrap = (content) => el("li", {}, content);
  // A button in place of one last item would save no room.
  const shown = items.length === size + 1 ? items.length : size;
  return el("ul", { className: "list" }, paged(items, { draw: (item) => wrap(draw(item)), wrap, size: shown }));
}

function caseLink(className, column, test, ...children) {
  return link(className, { case: nameOf(test), on: column.name }, children);
}

// A link for each [test, column's index].
function caseList(places) {
  return list(places, ([test, index]) => {
    const column = data.columns[index];
    return caseLink("line", column, test, span("where", column.name), " ", span("id", nameOf(test)));
  }, 2 * SHORT_LIST);
}

// A line about some cases: a link if there is one, and a fold if there are more.
function lineAbout(places, ...words) {
  if (!places.length) return span("line", words);
  if (places.length > 1) return disclosure("fold", words, () => caseList(places));
  const [[test, index]] = places;
  return caseLink("line", data.columns[index], test, words);
}
