// Visualize: build a panel, and put it on a dashboard. The address's `dashboard` is the one that it came from.

import { fill, h } from "../core/dom.js";
import { change, currentPlace, go, link } from "../core/place.js";
import { remember } from "../core/storage.js";
import { loadFields } from "../search/fields.js";
import { filterText } from "../search/filters.js";
import { readScope } from "../search/scope.js";
import { SearchBar } from "../search/search-bar.js";
import { likelySource, noDataState, sourcePicker } from "../search/sources.js";
import { button, input, labelled, select } from "../widgets/controls.js";
import { ask, attempt } from "../widgets/dialogs.js";
import { emptyState, Region } from "../widgets/states.js";
import { fitted, panelForm } from "./panel-form.js";
import { panelView } from "./panel-view.js";
import { readPanel, titleOf } from "./panel.js";
import { createDashboard, listDashboards, loadDashboard, saveDashboard } from "./store.js";

export default function openVisualize(root, leaving) {
  const picker = sourcePicker(leaving, (index) => change({ index, time: null, f: null }));
  const bar = new SearchBar(leaving, picker.element);
  const [choices, head] = [h("div.card.choices"), h("div.toolbar")];
  const preview = new Region(leaving, h("div.panel-body"));
  let known = null;
  root.append(
    h("h1.unseen", "Visualize"),
    bar.element,
    h("div.visualize", choices, h("section.card.panel", { "aria-label": "Preview" }, head, preview.element)),
  );

  async function show(params, signal) {
    if (!params.get("index")) {
      const index = await likelySource(signal);
      return index ? change({ index }, { replace: true }) : noDataState();
    }
    const given = readPanel(Object.fromEntries(params));
    picker.show(given.index);
    if (known?.index !== given.index) {
      fill(choices);
      fill(head);
      known = { index: given.index, fields: await loadFields(given.index, signal) };
      remember("index", given.index);
    }
    const panel = fitted(given, known.fields, params.get("time"));
    const scope = { ...readScope(params), text: "" }; // the query is the panel's own
    bar.show(params, known, Boolean(panel.time));
    fill(choices, panelForm(panel, known.fields, change));
    if (panel.type !== "number" && !panel.by) return emptyState("This index has no field to group by");
    const label = params.has("dashboard") ? "Save to dashboard" : "Add to dashboard";
    fill(
      head,
      h("h2", titleOf(panel)),
      button(label, () => attempt(() => keep(withFilters(panel, scope)))),
    );
    return panelView(panel, scope, signal);
  }

  return (params) => preview.load((signal) => show(params, signal));
}

/** Filters become part of the panel's query, so that it shows on a dashboard what it shows here. */
function withFilters(panel, { filters }) {
  if (!filters.length) return panel;
  const clauses = filters.map(filterText);
  return { ...panel, q: [...(panel.q ? [`(${panel.q})`] : []), ...clauses].join(" AND ") };
}

async function keep(shown) {
  const { params } = currentPlace();
  const panel = { ...shown, title: params.get("title") ?? "" }; // the click itself may have ended the typing
  if (params.has("dashboard")) return put(panel, params.get("dashboard"), params.get("place"), params.get("version"));
  const existing = (await listDashboards()).map(({ id, title }) => [id, title]);
  const name = labelled("Name of the new dashboard", input({ name: "title", value: "New dashboard" }));
  const onchange = (event) => (name.hidden = Boolean(event.target.value));
  ask({
    title: "Add to dashboard",
    content: [labelled("Dashboard", select([["", "A new one"], ...existing], { name: "id", onchange })), name],
    verb: "Add",
    act: async ({ id, title }) => put(panel, id || (await createDashboard({ title }))),
  });
}

/** It goes last, or takes the place of a panel in the `version` of the dashboard that the user saw. */
async function put(panel, id, place, version) {
  const dashboard = await loadDashboard(id);
  const panels = dashboard.panels.toSpliced(place ?? dashboard.panels.length, 1, panel);
  await saveDashboard({ ...dashboard, panels, version: version ?? dashboard.version });
  go(link("dashboard", { id }));
}
