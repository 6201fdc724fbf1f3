// The count of hits over time.

import { timeKeys, zoomer } from "../charts/timeline.js";
import { xyChart } from "../charts/xy.js";
import { search } from "../core/api.js";
import { h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { timeExtent } from "../search/scope.js";
import { dateHistogram } from "../search/time.js";

const MOST_BARS = 120;

export async function loadHistogram({ index, timeField, scope, query }, signal) {
  const extent = timeField && (await timeExtent(index, timeField, scope, signal));
  if (!extent) return null;
  const { aggregation, step } = dateHistogram(timeField, extent, MOST_BARS);
  const reply = await search(index, { size: 0, track_total_hits: false, query, aggs: { times: aggregation } }, signal);
  const buckets = reply.aggregations?.times.buckets ?? [];
  const data = {
    ...timeKeys(
      buckets.map(({ key }) => key),
      step,
    ),
    series: [{ name: "Hits", values: buckets.map(({ doc_count }) => doc_count) }],
  };
  return h(
    "figure.histogram",
    xyChart("bar", data, { label: "Hits over time", onBrush: zoomer(data) }),
    h(
      "figcaption",
      `${localTime(extent.min, 16)} to ${localTime(extent.max, 16)}, per ${step.label}. Drag to zoom in.`,
    ),
  );
}
