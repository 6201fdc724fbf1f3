// Which node holds which shards, and the recoveries under way.

import { cat } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, counted, number } from "../core/format.js";
import { link } from "../core/place.js";
import { emptyState } from "../widgets/states.js";
import { table } from "../widgets/table.js";
import { explainShard } from "./explanation.js";
import { listNodes } from "./nodes.js";

const MOST_INDICES = 100;

export async function loadShardMap(signal) {
  const [nodes, copies, recoveries] = await Promise.all([
    listNodes(signal),
    cat("shards?h=index,shard,prirep,state,id,docs,store&s=index,shard,prirep", signal),
    cat("recovery?active_only=true&h=index,shard,stage,source_node,target_node,bytes_percent", signal),
  ]);
  if (!copies.length) return emptyState("There are no shards", "They come with the first index.");
  const isTroubled = ([, own]) => own.some(({ state }) => state !== "STARTED");
  const indices = [...Map.groupBy(copies, ({ index }) => index)].sort((a, b) => isTroubled(b) - isTroubled(a));
  const column = (title, id) => [title, ([, own]) => h("div.copies", own.filter((copy) => copy.id === id).map(chip))];
  const columns = [
    ["Index", ([name]) => h("a", { href: link("index", { name }) }, name)],
    ...nodes.map(({ name, id }) => column(name, id)),
    ...(copies.some(({ id }) => id === null) ? [column("Unassigned", null)] : []),
  ];
  const leftOut = indices.length - MOST_INDICES;
  return [
    h("div.shard-map", table(columns, indices.slice(0, MOST_INDICES))),
    leftOut > 0 && h("p.note", `And ${counted(leftOut, "more index", "more indices")}. Those in trouble come first.`),
    key(),
    recoveries.length > 0 && [h("h3", "Recoveries"), recoveryTable(recoveries)],
  ];
}

function chip(copy) {
  const { index, shard, prirep, state, docs, store } = copy;
  const label = `${prirep === "p" ? "Primary" : "Replica"} ${shard} of ${index}: ${state.toLowerCase()}`;
  const title = docs === null ? label : `${label}, ${number(docs)} documents, ${bytes(store)}`;
  const attributes = { "data-state": state, "data-role": prirep, "aria-label": label, title };
  return h("button.copy", { ...attributes, onclick: () => explainShard(copy, label) }, shard);
}

function key() {
  const entry = (state, role, text) => h("li", h("i.copy", { "data-state": state, "data-role": role }), text);
  return h(
    "ul.legend",
    entry("STARTED", "p", "Primary"),
    entry("STARTED", "r", "Replica"),
    entry("INITIALIZING", "r", "Recovering or moving"),
    entry("UNASSIGNED", "r", "Unassigned: select it to see why"),
  );
}

function recoveryTable(recoveries) {
  const columns = [
    ["Shard", ({ index, shard }) => `${index} [${shard}]`],
    ["From", (each) => (each.source_node === "n/a" ? "disk or snapshot" : each.source_node)],
    ["To", (each) => each.target_node],
    ["Stage", (each) => each.stage],
    [
      "Copied",
      ({ bytes_percent }) => [h("progress", { max: 100, value: parseFloat(bytes_percent) }), ` ${bytes_percent}`],
    ],
  ];
  return table(columns, recoveries);
}
