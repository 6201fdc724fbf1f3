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

export const listed = (name) => currentPlace().params.getAll(name);

/** Adds a value to a repeated parameter or takes it out, for a caller that shows the change itself. */
export function toggleListed(name, value) {
  const { screen, params } = currentPlace();
  history.replaceState(null, "", link(screen, { [name]: toggled(listed(name), value) }, params));
}

export const toggled = (values, value) =>
  values.includes(value) ? values.filter((other) => other !== value) : [...values, value];

export function change(changes, options) {
  const { screen, params } = currentPlace();
  go(link(screen, changes, params), options);
}
