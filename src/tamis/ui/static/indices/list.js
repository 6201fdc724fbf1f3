// All the indices, with their sizes.

import { cat } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { bytes, number } from "../core/format.js";
import { change, link } from "../core/place.js";
import { button, health, input, pageHead } from "../widgets/controls.js";
import { emptyState, Region } from "../widgets/states.js";
import { table } from "../widgets/table.js";
import { createIndex } from "./actions.js";

const MOST_LISTED = 500;
const COLUMNS = [
  ["Name", ({ index }) => h("a", { href: link("index", { name: index }) }, index)],
  ["Health", (each) => (each.status === "open" ? health(each.health) : "closed")],
  ["Documents", (each) => number(each["docs.count"]), "figure"],
  ["Size", (each) => bytes(each["store.size"]), "figure"],
  ["Shards", (each) => each.pri, "figure"],
  ["Replicas", (each) => each.rep, "figure"],
];

export default function openIndices(root, leaving) {
  const list = new Region(leaving, h("div.card"));
  const oninput = () => change({ find: finder.value || null }, { replace: true });
  const finder = input({ type: "search", placeholder: "Find an index", "aria-label": "Find an index", oninput });
  const hiddenSwitch = h("div.contents");
  const actions = [
    finder,
    hiddenSwitch,
    h("a.button", { href: link("analyzer") }, "Analyzer playground"),
    button("Create index", createIndex, { kind: "primary", glyph: "plus" }),
  ];
  root.append(pageHead("Indices", actions), list.element);

  return (params) => {
    const showsHidden = params.has("hidden");
    const toggle = () => change({ hidden: showsHidden ? null : "on" });
    finder.value = params.get("find") ?? "";
    fill(hiddenSwitch, button("Show hidden", toggle, { "aria-pressed": `${showsHidden}` }));
    list.load(async (signal) => {
      const all = await cat("indices?s=index&expand_wildcards=all", signal);
      const isListed = ({ index }) => showsHidden || !index.startsWith(".") || index.startsWith(".ds-");
      const found = all.filter(isListed).filter(({ index }) => index.includes(finder.value.toLowerCase()));
      if (!found.length) return finder.value ? emptyState("No index has such a name") : emptyState("No indices yet");
      const leftOut = found.length - MOST_LISTED;
      return [table(COLUMNS, found.slice(0, MOST_LISTED)), leftOut > 0 && h("p.note", `And ${number(leftOut)} more.`)];
    });
  };
}
