// What Discover's address asks for, and the search that follows from it.

import { likelyTimeField } from "../search/fields.js";
import { queryOf, readScope } from "../search/scope.js";

const PAGE = 50;
export const MOST_ROWS = 1000;

/** Clears the parameters that say how an index's hits are shown. */
export const PLAIN_VIEW = { column: null, sort: null, live: null, rows: null, open: null, top: null };

export function readView(params, fields) {
  const scope = readScope(params);
  const timeField = params.get("time") ?? likelyTimeField(fields);
  const isLive = params.has("live") && Boolean(timeField);
  const order = (isLive ? null : params.get("sort")) ?? `-${timeField || "_score"}`;
  return {
    index: params.get("index"),
    fields,
    scope,
    timeField,
    isLive,
    query: queryOf(scope, timeField),
    rows: Math.min(Math.max(parseInt(params.get("rows")) || 0, PAGE), MOST_ROWS),
    columns: params.getAll("column"),
    sort: { name: order.replace(/^[-+]/, ""), descends: order.startsWith("-") },
  };
}

export function sortOf({ sort: { name, descends }, fields }) {
  const order = descends ? "desc" : "asc";
  if (name === "_score") return [{ _score: order }];
  const { exact, type } = fields.get(fields.get(name)?.exact) ?? { exact: name };
  return [{ [exact]: { order, unmapped_type: type } }];
}
