// The cluster at a glance. Each part is fetched alone, so that one that fails or hangs leaves the others current.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { Poller } from "../core/polling.js";
import { card, health, pageHead, stat } from "../widgets/controls.js";
import { Region } from "../widgets/states.js";
import { loadNodes, loadPools } from "./nodes.js";
import { Rates } from "./rates.js";
import { loadShardMap } from "./shard-map.js";
import { loadTasks } from "./tasks.js";

const REFRESH_SECONDS = 2;

export default function openCluster(root, leaving) {
  const followed = (produce) => {
    const region = new Region(leaving, h("div.quiet"));
    new Poller(leaving).run(() => region.load(produce), REFRESH_SECONDS);
    return region.element;
  };
  const rates = new Rates();
  root.append(
    pageHead("Cluster"),
    followed(loadHealth),
    card("Nodes", followed(loadNodes)),
    card("Shards", followed(loadShardMap)),
    followed((signal) => rates.load(signal)),
    h("div.pair", card("Thread pools", followed(loadPools)), card("Tasks", followed(loadTasks))),
  );
}

async function loadHealth(signal) {
  const now = await get("/_cluster/health", signal);
  return h(
    "div.stats",
    { role: "group", "aria-label": "Health" },
    stat(`Health of ${now.cluster_name}`, health(now.status)),
    stat("Nodes", number(now.number_of_nodes)),
    stat("Active shards", number(now.active_shards)),
    stat("Recovering", number(now.initializing_shards + now.relocating_shards)),
    stat("Unassigned", number(now.unassigned_shards)),
  );
}
