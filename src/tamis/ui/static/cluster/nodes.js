// The tables of nodes and of their thread pools.

import { cat, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, duration, MISSING, number } from "../core/format.js";
import { table } from "../widgets/table.js";

const MAIN_POOLS = ["search", "write", "get"];

export async function listNodes(signal) {
  return cat("nodes?h=id,name,master,http_address&full_id=true&s=name", signal);
}

export async function loadNodes(signal) {
  const [members, { nodes }] = await Promise.all([
    listNodes(signal),
    get("/_nodes/stats/indices,process,fs,jvm", signal),
  ]);
  const figure = (title, read) => [title, ({ id }) => (nodes[id] ? read(nodes[id]) : MISSING), "figure"];
  const columns = [
    ["Name", ({ name, master }) => [h("strong", name), " ", master === "*" && h("span.badge", "elected master")]],
    ["Address", (node) => node.http_address ?? MISSING],
    ["Roles", ({ id }) => (nodes[id] ? nodes[id].roles.join(", ") || "coordinating only" : "does not answer")],
    figure("Shards", ({ indices }) => number(indices.shard_stats.total_count)),
    figure("Documents", ({ indices }) => number(indices.docs.count)),
    figure("CPU", ({ process }) => `${process.cpu.percent}%`),
    figure("Memory", ({ process }) => bytes(process.mem.resident_in_bytes)),
    figure("Free disk", ({ fs }) => bytes(fs.total.available_in_bytes)),
    figure("Up for", ({ jvm }) => duration(jvm.uptime_in_millis)),
  ];
  return table(columns, members);
}

/** The pools that serve requests, and any other that has work or has refused some. */
export async function loadPools(signal) {
  const pools = await cat("thread_pool?h=node_name,name,active,queue,rejected,completed&s=node_name,name", signal);
  const matters = (pool) => MAIN_POOLS.includes(pool.name) || pool.active > 0 || pool.queue > 0 || pool.rejected > 0;
  const figures = ["Active", "Queue", "Rejected", "Completed"].map((title) => [
    title,
    (pool) => number(pool[title.toLowerCase()]),
    "figure",
  ]);
  return table([["Node", (pool) => pool.node_name], ["Pool", (pool) => pool.name], ...figures], pools.filter(matters));
}
