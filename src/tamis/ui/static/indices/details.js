// One index: its size, mapping, settings, aliases and segments.

import { cat, get, path } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { bytes, number } from "../core/format.js";
import { toJson } from "../core/json.js";
import { link } from "../core/place.js";
import { jsonView } from "../widgets/code.js";
import { button, health, pageHead, stat } from "../widgets/controls.js";
import { attempt } from "../widgets/dialogs.js";
import { emptyState, Region } from "../widgets/states.js";
import { table } from "../widgets/table.js";
import { deleteIndex, takeSnapshot } from "./actions.js";

const TABS = new Map([
  ["Mapping", loadMapping],
  ["Settings", loadSettings],
  ["Aliases", loadAliases],
  ["Segments", loadSegments],
]);

export default function openIndex(root, leaving) {
  const [head, tabs] = [h("div"), h("nav.tabs", { "aria-label": "Parts of the index" })];
  const [figures, part] = [new Region(leaving), new Region(leaving)];
  root.append(head, figures.element, h("div.card", tabs, part.element));

  return (params) => {
    const name = params.get("name") ?? "";
    const current = TABS.has(params.get("tab")) ? params.get("tab") : "Mapping";
    const tabLink = (tab) =>
      h("a", { href: link("index", { name, tab }), "aria-current": tab === current && "page" }, tab);
    fill(head, pageHead(name, actions(name)));
    fill(tabs, [...TABS.keys()].map(tabLink));
    figures.load((signal) => loadFigures(name, signal));
    part.load((signal) => TABS.get(current)(name, signal));
  };
}

const actions = (name) => [
  h("a.button", { href: link("discover", { index: name }) }, "Search it"),
  h("a.button", { href: link("analyzer", { index: name }) }, "Try its analyzers"),
  button("Snapshot", () => attempt(() => takeSnapshot(name))),
  button("Delete", () => deleteIndex(name), { glyph: "trash" }),
];

async function loadFigures(name, signal) {
  const [index] = await cat(path`indices/${name}?s=index`, signal);
  return h(
    "div.stats",
    stat("Health", index.status === "open" ? health(index.health) : "closed"),
    stat("Documents", number(index["docs.count"])),
    stat("Deleted", number(index["docs.deleted"])),
    stat("Size", bytes(index["store.size"])),
    stat("Shards × copies", `${index.pri} × ${Number(index.rep) + 1}`),
  );
}

const only = async (target, signal) => Object.values(await get(target, signal))[0];
const optionsText = (options) =>
  Object.entries(options)
    .map(([name, value]) => `${name}: ${toJson(value)}`)
    .join(", ");

function* leaves(fields = {}, prefix = "") {
  for (const [name, { type = "object", properties, fields: subFields, ...options }] of Object.entries(fields)) {
    if (type !== "object" || Object.keys(options).length) yield { name: prefix + name, type, options };
    yield* leaves(properties ?? subFields, `${prefix}${name}.`);
  }
}

async function loadMapping(name, signal) {
  const { mappings } = await only(path`/${name}/_mapping`, signal);
  const fields = [...leaves(mappings.properties)];
  const columns = [
    ["Field", (field) => field.name],
    ["Type", (field) => h("span.badge", field.type)],
    ["Options", (field) => h("code", optionsText(field.options))],
  ];
  return [
    fields.length ? table(columns, fields) : emptyState("No fields yet", "They come with the first documents."),
    h("details", h("summary", "As JSON"), jsonView(toJson(mappings, 2))),
  ];
}

async function loadSettings(name, signal) {
  const { settings } = await only(path`/${name}/_settings?flat_settings=true`, signal);
  return table(
    [
      ["Setting", ([key]) => key],
      ["Value", ([, value]) => h("code", `${value}`)],
    ],
    Object.entries(settings),
  );
}

async function loadAliases(name, signal) {
  const aliases = Object.entries((await only(path`/${name}/_alias`, signal))?.aliases ?? {});
  if (!aliases.length) return emptyState("No aliases");
  return table(
    [
      ["Alias", ([alias]) => alias],
      ["Options", ([, options]) => h("code", optionsText(options))],
    ],
    aliases,
  );
}

async function loadSegments(name, signal) {
  const segments = await cat(path`segments/${name}?s=shard,prirep,generation`, signal);
  if (!segments.length) return emptyState("No segments", "They are written once the index has documents.");
  const columns = [
    ["Shard", ({ shard, prirep }) => `${shard}, ${prirep === "p" ? "primary" : "replica"}`],
    ["Segment", (each) => each.segment],
    ["Committed", (each) => (each.committed === "true" ? "yes" : "not yet")],
    ["Documents", (each) => number(each["docs.count"]), "figure"],
    ["Deleted", (each) => number(each["docs.deleted"]), "figure"],
    ["Size", (each) => bytes(each.size), "figure"],
  ];
  return table(columns, segments);
}
