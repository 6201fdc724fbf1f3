// The saved dashboards.

import { h } from "../core/dom.js";
import { chooseFile } from "../core/files.js";
import { counted } from "../core/format.js";
import { go, link } from "../core/place.js";
import { button, input, labelled, pageHead } from "../widgets/controls.js";
import { ask, attempt } from "../widgets/dialogs.js";
import { icon } from "../widgets/icons.js";
import { emptyState, Region } from "../widgets/states.js";
import { createDashboard, importDashboard, listDashboards } from "./store.js";

const visit = (id) => go(link("dashboard", { id }));

export default function openDashboards(root, leaving) {
  const list = new Region(leaving);
  const upload = () => chooseFile(".json", (file) => attempt(async () => visit(await importDashboard(file))));
  const actions = [
    button("Import", upload, { glyph: "upload" }),
    button("New dashboard", create, { kind: "primary", glyph: "plus" }),
  ];
  root.append(pageHead("Dashboards", actions), list.element);
  list.load(async (signal) => {
    const dashboards = await listDashboards(signal);
    if (dashboards.length) return h("div.tiles", dashboards.map(tile));
    return h("div.card", emptyState("No dashboards yet", "A dashboard puts charts side by side, under one query."));
  });
}

const tile = ({ id, title, size }) =>
  h(
    "a.card.tile",
    { href: link("dashboard", { id }) },
    icon("chart"),
    h("strong", title),
    h("small", counted(size, "panel")),
  );

function create() {
  ask({
    title: "New dashboard",
    content: labelled("Name", input({ name: "title", required: true })),
    verb: "Create",
    act: async ({ title }) => visit(await createDashboard({ title })),
  });
}
