// The address, as in #/discover?index=logs&q=error. It holds all of a screen's state.

export function currentPlace() {
  const [, screen, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { screen: screen || "discover", params: new URLSearchParams(query) };
}

/** An array repeats its parameter, and null leaves it out. */
export function link(screen, changes = {}, params = new URLSearchParams()) {
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    for (const each of [value ?? []].flat()) params.append(name, each);
  }
  return `#/${screen}${params.size ? "?" : ""}${params}`;
}

/** The screen is shown again even if the address stays the same, so that sending a query twice refreshes it. */
export function go(address, { replace = false } = {}) {
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function change(changes, options) {
  const { screen, params } = currentPlace();
  go(link(screen, changes, params), options);
}
