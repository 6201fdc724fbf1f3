// The aggregations that give a panel its data.

import { roundStep } from "../charts/ticks.js";
import { timeKeys } from "../charts/timeline.js";
import { search } from "../core/api.js";
import { number } from "../core/format.js";
import { extent, queryOf, textQuery, timeExtent } from "../search/scope.js";
import { dateHistogram } from "../search/time.js";
import { metricName, METRICS } from "./panel.js";

const MOST_BUCKETS = 60;
const MOST_SERIES = 6;

/** `{value}` for a number and a chart's data otherwise; null if nothing matches. */
export async function loadPanel(panel, scope, signal) {
  const shared = queryOf(scope, panel.time);
  const query = panel.q.trim() ? { bool: { filter: [shared, textQuery(panel.q)] } } : shared;
  const ask = async (aggs) => {
    const { hits, aggregations } = await search(panel.index, { size: 0, track_total_hits: true, query, aggs }, signal);
    return { doc_count: hits.total.value, ...aggregations };
  };
  if (panel.type === "number") return { value: measured(panel, await ask(measures(panel))) };

  const [axis, splits] = await Promise.all([AXES[panel.group](panel, { scope, query, signal }), splitsOf(panel, ask)]);
  if (!axis) return null;
  const aggs = { ...measures(panel), ...splitting(panel, splits) };
  const whole = await ask({ axis: { ...axis.aggregation, aggs }, ...(panel.type === "pie" && measures(panel)) });
  if (!whole.doc_count || !whole.axis.buckets.length) return null;
  const series = seriesOf(panel, splits, whole.axis.buckets);
  const rest = panel.type === "pie" && restOf(panel, whole, series[0].values);
  return { ...axis.name(whole.axis.buckets), series, rest, addsUp: METRICS[panel.metric].addsUp };
}

const keyOf = (bucket) => bucket.key;
const labelOf = (bucket) => `${bucket.key_as_string ?? bucket.key}`;

// Each gives an aggregation, and a function that names its buckets.
const AXES = {
  async time(panel, { scope, signal }) {
    const range = await timeExtent(panel.index, panel.by, panel.by === panel.time ? scope : {}, signal);
    if (!range) return null;
    const { aggregation, step } = dateHistogram(panel.by, range, MOST_BUCKETS);
    return { aggregation, name: (buckets) => timeKeys(buckets.map(keyOf), step) };
  },

  async ranges({ index, by: field }, { query, signal }) {
    const range = await extent(index, field, query, signal);
    if (!range) return null;
    const least = Number.isInteger(range.min) && Number.isInteger(range.max) ? 1 : 0;
    const interval = Math.max(roundStep((range.max - range.min || 1) / (MOST_BUCKETS / 2)), least);
    const name = (buckets) => ({ keys: buckets.map(keyOf), labels: buckets.map(keyOf).map(number) });
    return { aggregation: { histogram: { field, interval } }, name };
  },

  async values(panel) {
    const name = (buckets) => ({ keys: buckets.map(labelOf), labels: buckets.map(labelOf) });
    return { aggregation: topValues(panel, panel.by, Number(panel.size)), name };
  },
};

const measures = ({ metric, of }) => (metric === "count" ? {} : { metric: METRICS[metric].aggregation(of) });

function measured({ metric }, bucket) {
  return metric === "count" ? bucket.doc_count : ((bucket.metric?.values?.[0] ?? bucket.metric)?.value ?? null);
}

/** The field's values with the greatest metric. */
function topValues(panel, field, size) {
  const order = { [panel.metric === "count" ? "_count" : (METRICS[panel.metric].path ?? "metric")]: "desc" };
  return { terms: { field, size, order }, aggs: measures(panel) };
}

/** The values that get a series of their own. They are chosen first, so that every bucket has the same. */
async function splitsOf(panel, ask) {
  if (!panel.split) return [];
  const { top } = await ask({ top: topValues(panel, panel.split, MOST_SERIES) });
  return top?.buckets.map(labelOf) ?? [];
}

function splitting(panel, splits) {
  const filters = splits.map((value) => ({ term: { [panel.split]: value } }));
  return splits.length ? { split: { filters: { filters, other_bucket: true }, aggs: measures(panel) } } : {};
}

function seriesOf(panel, splits, buckets) {
  const one = (name, parts) => ({ name, values: parts.map((part) => measured(panel, part)) });
  if (!splits.length) return [one(metricName(panel), buckets)];
  const partsAt = (place) => buckets.map(({ split }) => split.buckets[place]);
  const hasOthers = partsAt(splits.length).some(({ doc_count }) => doc_count);
  return (hasOthers ? [...splits, "Other"] : splits).map((name, place) => one(name, partsAt(place)));
}

/** What a pie's slices leave out. */
function restOf({ metric }, whole, values) {
  const others = whole.axis.sum_other_doc_count;
  if (metric !== "sum" || !others) return metric === "count" ? others : 0;
  return Math.max(
    0,
    values.reduce((rest, value) => rest - value, whole.metric.value),
  );
}
