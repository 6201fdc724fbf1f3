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
  const ask = (aggs) => search(panel.index, { size: 0, track_total_hits: true, query, aggs }, signal);
  if (panel.type === "number") {
    const { hits, aggregations } = await ask(measures(panel));
    return { value: measured(panel, { doc_count: hits.total.value, ...aggregations }) };
  }
  const axis = await HISTOGRAMS[panel.group]?.(panel, { scope, query, signal });
  const data = await (panel.group === "values" ? byValues(panel, ask) : axis && byHistogram(panel, axis, ask));
  return data?.keys.length && data.series.length ? { ...data, addsUp: METRICS[panel.metric].addsUp } : null;
}

const labelOf = (bucket) => `${bucket.key_as_string ?? bucket.key}`;

// Each gives an aggregation, and a function that labels its keys.
const HISTOGRAMS = {
  async time(panel, { scope, signal }) {
    const range = await timeExtent(panel.index, panel.by, panel.by === panel.time ? scope : {}, signal);
    if (!range) return null;
    const { aggregation, step } = dateHistogram(panel.by, range, MOST_BUCKETS);
    return { aggregation, name: (keys) => timeKeys(keys, step) };
  },

  async ranges({ index, by: field }, { query, signal }) {
    const range = await extent(index, field, query, signal);
    if (!range) return null;
    const least = Number.isInteger(range.min) && Number.isInteger(range.max) ? 1 : 0;
    const interval = Math.max(roundStep((range.max - range.min || 1) / (MOST_BUCKETS / 2)), least);
    const name = (keys) => ({ keys, labels: keys.map(number) });
    return { aggregation: { histogram: { field, interval, extended_bounds: range } }, name };
  },
};

const measures = ({ metric, of }) => (metric === "count" ? {} : { metric: METRICS[metric].aggregation(of) });

function measured({ metric }, bucket) {
  if (!bucket) return METRICS[metric].addsUp ? 0 : null;
  return metric === "count" ? bucket.doc_count : ((bucket.metric?.values?.[0] ?? bucket.metric)?.value ?? null);
}

/** The field's values with the greatest metric. */
function topValues(panel, field, size) {
  const order = { [panel.metric === "count" ? "_count" : (METRICS[panel.metric].path ?? "metric")]: "desc" };
  return { terms: { field, size, order }, aggs: measures(panel) };
}

const nest = (outer, aggs) => ({ ...outer, aggs: { ...outer.aggs, ...aggs } });

const seriesOf = (panel, name, buckets) => ({ name, values: buckets.map((bucket) => measured(panel, bucket)) });

async function byHistogram(panel, { aggregation, name }, ask) {
  const axis = nest(aggregation, measures(panel));
  const aggs = panel.split ? { split: nest(topValues(panel, panel.split, MOST_SERIES), { axis }) } : { axis };
  const { hits, aggregations } = await ask(aggs);
  const parts = panel.split ? aggregations?.split.buckets : [{ key: metricName(panel), ...aggregations }];
  if (!hits.total.value || !parts.length) return null;
  const byKey = parts.map((part) => new Map(part.axis.buckets.map((bucket) => [bucket.key, bucket])));
  const keys = [...new Set(byKey.flatMap((buckets) => [...buckets.keys()]))].sort((a, b) => a - b);
  const series = parts.map((part, place) => seriesOf(panel, labelOf(part), keys.map((key) => byKey[place].get(key))));
  return { ...name(keys), series };
}

async function byValues(panel, ask) {
  const aggregation = topValues(panel, panel.by, Number(panel.size));
  const named = (buckets) => ({ keys: buckets.map(labelOf), labels: buckets.map(labelOf) });
  if (panel.split) {
    const splits = (await ask({ split: topValues(panel, panel.split, MOST_SERIES) })).aggregations?.split.buckets ?? [];
    if (!splits.length) return null;
    const names = splits.map(labelOf);
    const filters = names.map((value) => ({ term: { [panel.split]: value } }));
    const split = { filters: { filters }, aggs: measures(panel) };
    const { buckets } = (await ask({ axis: nest(aggregation, { split }) })).aggregations.axis;
    const series = names.map((each, place) => seriesOf(panel, each, buckets.map(({ split }) => split.buckets[place])));
    return { ...named(buckets), series };
  }
  const { aggregations } = await ask({ axis: aggregation, ...measures(panel) });
  if (!aggregations) return null;
  const { buckets, sum_other_doc_count: others } = aggregations.axis;
  const series = [seriesOf(panel, metricName(panel), buckets)];
  const listed = series[0].values.reduce((total, value) => total + value, 0);
  const rest = { count: others, sum: others && Math.max(0, aggregations.metric?.value - listed) }[panel.metric];
  return { ...named(buckets), series, rest };
}
