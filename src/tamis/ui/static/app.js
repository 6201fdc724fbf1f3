// The frame around the screens, and which of them the address shows.

import { h } from "./core/dom.js";
import { currentPlace, link } from "./core/place.js";
import { mustSignIn, session, signOut } from "./core/session.js";
import { recall, remember } from "./core/storage.js";
import { signInForm } from "./start/sign-in.js";
import { iconButton } from "./widgets/controls.js";
import { logo } from "./widgets/icons.js";
import { emptyState } from "./widgets/states.js";

// Each module exports `open(root, signal)`, which fills the root. That may return a function, which then gets the
// address's parameters each time they change. The signal aborts when the user leaves the screen.
const SCREENS = new Map([
  ["discover", { title: "Discover", module: "./discover/screen.js" }],
  ["visualize", { title: "Visualize", module: "./dashboards/visualize.js" }],
  ["dashboards", { title: "Dashboards", module: "./dashboards/list.js" }],
  ["dashboard", { title: "Dashboard", module: "./dashboards/dashboard.js", under: "dashboards" }],
  ["cluster", { title: "Cluster", module: "./cluster/screen.js" }],
  ["indices", { title: "Indices", module: "./indices/list.js" }],
  ["index", { title: "Index", module: "./indices/details.js", under: "indices" }],
  ["analyzer", { title: "Analyzer", module: "./indices/analyzer.js", under: "indices" }],
  ["console", { title: "Console", module: "./console/screen.js" }],
  ["start", { title: "Add data", module: "./start/screen.js" }],
]);

let shown = null;

async function route() {
  const { screen: name, params } = currentPlace();
  if (shown?.name !== name) {
    shown?.leaving.abort();
    const screen = SCREENS.get(name);
    const root = h("main", { "data-screen": name, tabindex: -1 });
    const leaving = new AbortController();
    document.title = `${screen?.title ?? "Not found"} · Tamis`;
    document.body.replaceChildren(header(screen?.under ?? name), root);
    if (shown) root.focus({ preventScroll: true });
    shown = { name, leaving, opened: open(screen, root, leaving.signal) };
  }
  const { opened, leaving } = shown;
  const update = await opened;
  if (!leaving.signal.aborted) update?.(params);
}

async function open(screen, root, signal) {
  if (!screen) return root.append(emptyState("There is no such page", "Choose one from the menu."));
  const folder = screen.module.split("/")[1];
  document.head.append(document.querySelector(`template[data-folder=${folder}]`).content); // its preloads, once
  const module = await import(screen.module).catch(() => null);
  if (!module) return root.append(emptyState("Reload the page", "The node does not answer, or has been upgraded."));
  return signal.aborted ? undefined : module.default(root, signal);
}

function header(current) {
  const links = [...SCREENS]
    .filter(([, screen]) => !screen.under)
    .map(([name, { title }]) => h("a", { href: link(name), "aria-current": name === current && "page" }, title));
  return h(
    "header.top",
    h("a.brand", { href: link("discover") }, logo(), "Tamis"),
    h("nav", { "aria-label": "Screens" }, links),
    session() && [h("span.user", session().user), iconButton("leave", "Sign out", signOut)],
    iconButton("theme", "Switch between light and dark", switchTheme),
  );
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  remember("theme", theme);
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (recall("theme") || system) === "dark" ? "light" : "dark";
  setTheme(other === system ? "" : other);
}

function start() {
  addEventListener("hashchange", route);
  route();
}

setTheme(recall("theme") ?? "");
if (mustSignIn()) document.body.replaceChildren(signInForm(start));
else start();
