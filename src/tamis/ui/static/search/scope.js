// Which documents the user is looking at: a query, filters and a range of time.

import { search } from "../core/api.js";
import { change } from "../core/place.js";
import { filterClause, readFilters } from "./filters.js";
import { instant, TIME_ZONE } from "./time.js";

/** `now` is fixed here, so that all requests for one view agree. */
export function readScope(params) {
  return {
    text: params.get("q") ?? "",
    filters: readFilters(params),
    from: instant(params.get("from")),
    to: instant(params.get("to")),
  };
}

export const textQuery = (text) => ({ query_string: { query: text, analyze_wildcard: true, time_zone: TIME_ZONE } });

export function queryOf({ text, filters, from, to }, timeField) {
  const clauses = (excludes) => filters.filter((filter) => filter.excludes === excludes).map(filterClause);
  const bool = { must: text.trim() ? [textQuery(text)] : [], filter: clauses(false), must_not: clauses(true) };
  if (timeField && (from ?? to) !== undefined) {
    bool.filter.push({ range: { [timeField]: { gte: from, lt: to, format: "epoch_millis" } } });
  }
  return Object.values(bool).flat().length ? { bool } : { match_all: {} };
}

/** The least and the greatest value of a field, or null if it has none. */
export async function extent(index, field, query, signal) {
  const aggs = { min: { min: { field } }, max: { max: { field } } };
  const { aggregations } = await search(index, { size: 0, track_total_hits: false, query, aggs }, signal);
  return aggregations?.min.value == null ? null : { min: aggregations.min.value, max: aggregations.max.value };
}

/** The range of time to draw. Where the scope's is open, the data gives the end. */
export async function timeExtent(index, field, { from, to }, signal) {
  const data = from === undefined || to === undefined ? await extent(index, field, undefined, signal) : {};
  if (!data) return null;
  const [min, max] = [from ?? Math.floor(data.min), to === undefined ? Math.floor(data.max) : to - 1];
  return min <= max ? { min, max } : null;
}

export function zoomTo(from, to) {
  change({ from: new Date(from).toISOString(), to: new Date(to).toISOString(), live: null });
}
