// One dashboard. Its panels are saved as they change; its query, filters and times only when the user asks.

import { fill, h } from "../core/dom.js";
import { change, currentPlace, go, link, listed } from "../core/place.js";
import { Poller } from "../core/polling.js";
import { loadFields } from "../search/fields.js";
import { readScope } from "../search/scope.js";
import { SearchBar } from "../search/search-bar.js";
import { button, iconButton, input, labelled, pageHead, select } from "../widgets/controls.js";
import { ask, attempt, toast } from "../widgets/dialogs.js";
import { emptyState, Region } from "../widgets/states.js";
import { panelView } from "./panel-view.js";
import { titleOf } from "./panel.js";
import { deleteDashboard, exportDashboard, loadDashboard, saveDashboard, VIEW_PARAMS } from "./store.js";

// An address with only an id opens on the saved view. This marks one that holds its own, even an empty one.
const OWN_VIEW = "view=own";
const REFRESHES = new Map([
  ["", "No auto-refresh"],
  ["5", "Every 5 seconds"],
  ["30", "Every 30 seconds"],
  ["300", "Every 5 minutes"],
]);

export default function openDashboard(root, leaving) {
  const page = new Region(leaving);
  let shown = null;
  root.append(page.element);
  return (params) =>
    page.load(async (signal) => {
      if (shown?.dashboard.id !== params.get("id")) {
        const dashboard = await loadDashboard(params.get("id") ?? "", signal);
        shown?.closing.abort();
        shown = new DashboardPage(dashboard, leaving);
        if (dashboard.view && params.size === 1) {
          return go(`${location.hash}&${OWN_VIEW}&${dashboard.view}`, { replace: true });
        }
      }
      shown.show(params);
      return shown.element.isConnected ? undefined : shown.element;
    });
}

class DashboardPage {
  closing = new AbortController();
  #head = h("div");
  #grid = h("div.dashboard");
  #bodies = [];
  #source = null;

  constructor(dashboard, leaving) {
    this.dashboard = dashboard;
    this.signal = AbortSignal.any([leaving, this.closing.signal]);
    this.bar = new SearchBar(this.signal);
    this.poller = new Poller(this.signal);
    this.element = h("div.stack", this.#head, this.bar.element, this.#grid);
    this.#layOut();
    this.#learnFields().catch(() => {}); // the panels will say why
  }

  show(params) {
    const refresh = REFRESHES.has(params.get("refresh")) ? params.get("refresh") : "";
    const { panels } = this.dashboard;
    fill(this.#head, pageHead(this.dashboard.title, this.#actions(refresh)));
    this.bar.show(
      params,
      this.#source,
      panels.some(({ time }) => time),
    );
    readScope(params); // a fault in the address is shown once, not in every panel
    this.poller.run(() => {
      const scope = readScope(params);
      return Promise.all(
        panels.map((panel, place) => this.#bodies[place].load((signal) => panelView(panel, scope, signal))),
      );
    }, Number(refresh));
  }

  async #learnFields() {
    const index = [...new Set(this.dashboard.panels.map((panel) => panel.index))].join(",");
    this.bar.box.source = this.#source = { index, fields: await loadFields(index, this.signal) };
  }

  #actions(refresh) {
    const onchange = (event) => change({ refresh: event.target.value || null });
    return [
      select([...REFRESHES], { "aria-label": "Auto-refresh", value: refresh, onchange }),
      button("Add panel", () => this.#edit({}), { glyph: "plus" }),
      button("Save view", () => this.#saveView(), {
        title: "Open with this query, these filters and times from now on",
      }),
      iconButton("edit", "Rename", () => this.#rename()),
      iconButton("download", "Export", () => exportDashboard(this.dashboard)),
      iconButton("trash", "Delete dashboard", () => this.#delete()),
    ];
  }

  #layOut() {
    const { panels } = this.dashboard;
    this.#bodies = panels.map(() => new Region(this.signal, h("div.panel-body")));
    const empty = h("div.card", { "data-width": "full" }, emptyState("No panels yet", "Add one to begin."));
    fill(this.#grid, panels.length ? panels.map((panel, place) => this.#frame(panel, place)) : empty);
  }

  #frame(panel, place) {
    const { panels } = this.dashboard;
    const title = titleOf(panel);
    const others = panels.toSpliced(place, 1);
    const moveTo = (target) => () => attempt(() => this.#save({ panels: others.toSpliced(target, 0, panel) }));
    const act = () => this.#save({ panels: others });
    const remove = () =>
      ask({ title: "Remove this panel?", content: h("p", title), verb: "Remove", kind: "danger", act });
    const tools = h(
      "span.tools",
      place > 0 && iconButton("left", `Move ${title} earlier`, moveTo(place - 1)),
      place < others.length && iconButton("right", `Move ${title} later`, moveTo(place + 1)),
      iconButton("edit", `Edit ${title}`, () => this.#edit({ ...panel, place, version: this.dashboard.version })),
      iconButton("trash", `Remove ${title}`, remove),
    );
    const attributes = { "aria-label": title, "data-width": panel.width };
    return h("section.card.panel", attributes, h("div.toolbar", h("h2", title), tools), this.#bodies[place].element);
  }

  #edit(panel) {
    const { id, panels } = this.dashboard;
    const { params } = currentPlace();
    go(
      link("visualize", {
        index: panels[0]?.index,
        ...panel,
        dashboard: id,
        from: params.get("from"),
        to: params.get("to"),
      }),
    );
  }

  async #save(changes) {
    this.dashboard = await saveDashboard({ ...this.dashboard, ...changes });
    if (changes.panels) this.#layOut();
    this.show(currentPlace().params);
  }

  #saveView() {
    const view = new URLSearchParams([...currentPlace().params].filter(([name]) => VIEW_PARAMS.includes(name)));
    return attempt(async () => {
      await this.#save({ view: `${view}` });
      if (!listed("view").length) go(`${location.hash}&${OWN_VIEW}`, { replace: true });
      toast("The dashboard now opens on this view.");
    });
  }

  #rename() {
    const content = labelled("Name", input({ name: "title", value: this.dashboard.title, required: true }));
    ask({ title: "Rename", content, verb: "Rename", act: (values) => this.#save(values) });
  }

  #delete() {
    const act = async () => {
      await deleteDashboard(this.dashboard.id);
      go(link("dashboards"));
    };
    ask({
      title: "Delete this dashboard?",
      content: h("p", this.dashboard.title),
      verb: "Delete",
      kind: "danger",
      act,
    });
  }
}
