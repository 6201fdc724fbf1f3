// Why a copy of a shard is where it is, or nowhere.

import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { openDialog } from "../widgets/dialogs.js";
import { Region } from "../widgets/states.js";
import { table } from "../widgets/table.js";

const REASONS = {
  INDEX_CREATED: "its index was created",
  NODE_LEFT: "its node left",
  REPLICA_ADDED: "a replica was added",
  ALLOCATION_FAILED: "it failed",
};

export function explainShard({ index, shard, prirep, id }, title) {
  const region = new Region(new AbortController().signal);
  const request = { index, shard: Number(shard), primary: prirep === "p", current_node: id ?? undefined };
  openDialog(title, region.element).classList.add("wide");
  region.load(async (signal) => explanation(await call("POST", "/_cluster/allocation/explain", request, signal)));
}

function explanation(reply) {
  const { unassigned_info: since, current_node: node, node_allocation_decisions: decisions = [] } = reply;
  const verdict =
    reply.allocate_explanation ?? reply.move_explanation ?? reply.rebalance_explanation ?? reply.explanation;
  const columns = [
    ["Node", (each) => each.node_name],
    ["May take it", (each) => each.node_decision.replaceAll("_", " ")],
    ["Why", (each) => each.deciders?.map((decider) => h("p", decider.explanation))],
  ];
  return [
    node && h("p", `It is on ${node.name}.`),
    since && h("p", `Unassigned since ${localTime(since.at, 19)}, when ${REASONS[since.reason] ?? since.reason}.`),
    since?.details && h("p.note", since.details),
    verdict && h("p.sentence", `${verdict.replace(/; see \[\w+\]$/, "")}.`),
    decisions.length > 0 && table(columns, decisions),
  ];
}
