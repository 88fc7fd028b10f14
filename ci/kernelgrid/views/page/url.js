// All that the reader has chosen is kept in the URL's fragment, and the page is drawn from that.

const urlListeners = [];
const urlParams = () => new URLSearchParams(location.hash.slice(1));
const param = (name) => urlParams().get(name) ?? "";
const paramList = (name) => urlParams().getAll(name);

// The fragment with these parameters changed. An empty value removes one, and an array repeats it.
function urlWith(changes) {
  const params = urlParams();
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    for (const one of [value].flat().filter(Boolean)) params.append(name, one);
  }
  return `#${params}`;
}

// Goes to another view. Back returns to this one, unless it is replaced.
function go(changes, { replace = false } = {}) {
  const url = urlWith(changes);
  if (replace || url === urlWith({})) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  announceUrl();
}

// A link to another view, which can also be copied or opened in a new tab.
function link(className, changes, ...children) {
  const anchor = el("a", { className, href: urlWith(changes) }, children);
  anchor.onfocus = anchor.onpointerenter = () => {
    anchor.href = urlWith(changes); // the other parameters may have changed since
  };
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return anchor;
}

function onUrlChange(listener) {
  urlListeners.push(listener);
}

// Calls `draw` now, and whenever one of the sources has changed: a parameter's value, or a function's.
function follow(sources, draw) {
  const read = (source) => (typeof source === "string" ? JSON.stringify(paramList(source)) : source());
  let drawn;
  const drawIfChanged = () => {
    const wanted = sources.map(read);
    if (drawn?.every((value, index) => value === wanted[index])) return;
    drawn = wanted;
    draw();
  };
  onUrlChange(drawIfChanged);
  drawIfChanged();
}

function announceUrl() {
  for (const listener of urlListeners) listener();
}

window.onpopstate = announceUrl;
