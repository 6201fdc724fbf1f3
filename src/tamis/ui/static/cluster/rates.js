// How fast the cluster indexes and searches, from its counters while the screen is open.

import { xyChart } from "../charts/xy.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { localTime, number } from "../core/format.js";
import { intervals } from "../search/time.js";
import { loadingState } from "../widgets/states.js";

const KEPT = 150;
const [STEP] = intervals("1s");
const COUNTERS = [
  { title: "Indexing", unit: "documents a second, in all copies", read: (node) => node.indices.indexing.index_total },
  { title: "Searching", unit: "shard queries a second", read: (node) => node.indices.search.query_total },
];

export class Rates {
  #previous = {};
  #samples = [];

  async load(signal) {
    const { nodes } = await get("/_nodes/stats/indices/indexing,search", signal);
    const pairs = Object.keys(nodes)
      .filter((id) => this.#previous[id])
      .map((id) => [this.#previous[id], nodes[id]]);
    if (pairs.length) {
      const sample = { time: Date.now(), rates: COUNTERS.map(({ read }) => rate(pairs, read)) };
      this.#samples = [...this.#samples, sample].slice(-KEPT);
    }
    this.#previous = nodes;
    return h(
      "div.pair",
      COUNTERS.map((counter, place) => this.#card(counter, place)),
    );
  }

  #card({ title, unit }, place) {
    const keys = this.#samples.map(({ time }) => time);
    const values = this.#samples.map(({ rates }) => rates[place]);
    const data = { keys, step: STEP, labels: keys.map((key) => localTime(key, 19)), series: [{ name: title, values }] };
    return h(
      "section.card.rate",
      { "aria-label": title },
      h("div.toolbar", h("h2", title), keys.length > 0 && h("small", h("b", number(values.at(-1))), ` ${unit}`)),
      keys.length > 1 ? xyChart("area", data, { label: `${title}, in ${unit}` }) : loadingState("Measuring…"),
    );
  }
}

/** A counter falls when a node restarts or a shard leaves it. */
function rate(pairs, read) {
  const each = ([before, now]) => Math.max(0, read(now) - read(before)) / (now.timestamp - before.timestamp || 1);
  return Math.round(pairs.map(each).reduce((a, b) => a + b) * 10_000) / 10;
}
