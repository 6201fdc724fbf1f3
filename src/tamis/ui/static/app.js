// The frame around the screens, and which of them the address shows.

import { openCluster } from "./cluster/screen.js";
import { openConsole } from "./console/screen.js";
import { h } from "./core/dom.js";
import { currentPlace, link } from "./core/place.js";
import { mustSignIn, session, signOut } from "./core/session.js";
import { recall, remember } from "./core/storage.js";
import { openDashboard } from "./dashboards/dashboard.js";
import { openDashboards } from "./dashboards/list.js";
import { openVisualize } from "./dashboards/visualize.js";
import { openDiscover } from "./discover/screen.js";
import { openAnalyzer } from "./indices/analyzer.js";
import { openIndex } from "./indices/details.js";
import { openIndices } from "./indices/list.js";
import { openStart } from "./start/screen.js";
import { signInForm } from "./start/sign-in.js";
import { iconButton } from "./widgets/controls.js";
import { logo } from "./widgets/icons.js";
import { emptyState } from "./widgets/states.js";

// `open(root, signal)` fills the root. It may return a function, which then gets the address's parameters each time
// they change. The signal aborts when the user leaves the screen.
const SCREENS = new Map([
  ["discover", { title: "Discover", open: openDiscover }],
  ["visualize", { title: "Visualize", open: openVisualize }],
  ["dashboards", { title: "Dashboards", open: openDashboards }],
  ["dashboard", { title: "Dashboard", open: openDashboard, under: "dashboards" }],
  ["cluster", { title: "Cluster", open: openCluster }],
  ["indices", { title: "Indices", open: openIndices }],
  ["index", { title: "Index", open: openIndex, under: "indices" }],
  ["analyzer", { title: "Analyzer", open: openAnalyzer, under: "indices" }],
  ["console", { title: "Console", open: openConsole }],
  ["start", { title: "Add data", open: openStart }],
]);
const UNKNOWN = {
  title: "Not found",
  open: (root) => root.append(emptyState("There is no such page", "Choose one from the menu.")),
};

let shown = null;

function route() {
  const { screen: name, params } = currentPlace();
  if (shown?.name !== name) {
    shown?.leaving.abort();
    const screen = SCREENS.get(name) ?? UNKNOWN;
    const root = h("main", { "data-screen": name, tabindex: -1 });
    const leaving = new AbortController();
    document.title = `${screen.title} · Tamis`;
    document.body.replaceChildren(header(screen.under ?? name), root);
    if (shown) root.focus({ preventScroll: true });
    shown = { name, leaving, update: screen.open(root, leaving.signal) };
  }
  shown.update?.(params);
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
