// All that the reader has chosen is kept in the URL's fragment, and the page is drawn from that.

const urlListeners = [];
const urlParams = () => new URLSearchParams(location.hash.slice(1));
const param = (name) => urlParams().get(name) ?? "";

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
  if (replace || url === urlWith({})) history.replaceState(history.state, "", url);
  else history.pushState({ from: urlWith({}) }, "", url);
  announceUrl();
}

function onUrlChange(listener) {
  urlListeners.push(listener);
}

function announceUrl() {
  for (const listener of urlListeners) listener();
}

window.onpopstate = announceUrl;
