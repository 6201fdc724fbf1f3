// Filters on one value of one field. The address has each as `f=["+","level","error"]`, or with "-" to exclude.

import { h } from "../core/dom.js";
import { change, currentPlace } from "../core/place.js";
import { iconButton } from "../widgets/controls.js";
import { escaped, quoted } from "./syntax.js";

export function readFilters(params) {
  return params.getAll("f").map((text) => {
    try {
      const [sign, field, value] = JSON.parse(text);
      return { excludes: sign === "-", field: String(field), value: String(value) };
    } catch {
      throw new Error(`The address has a damaged filter: ${text}`);
    }
  });
}

export const filterClause = ({ field, value }) => ({ match_phrase: { [field]: value } });

export const filterText = ({ excludes, field, value }) => `${excludes ? "NOT " : ""}${escaped(field)}:${quoted(value)}`;

/** Drops the filter on the same value, and then adds this one if it is `wanted`. */
function setFilter(filter, wanted) {
  const isOther = ({ field, value }) => field !== filter.field || value !== filter.value;
  const filters = [...readFilters(currentPlace().params).filter(isOther), ...(wanted ? [filter] : [])];
  change({ f: filters.map(({ excludes, field, value }) => JSON.stringify([excludes ? "-" : "+", field, value])) });
}

export const addFilter = (field, value, excludes = false) => setFilter({ excludes, field, value: `${value}` }, true);

export function filterButtons(field, value) {
  const which = `${field}: ${String(value).slice(0, 80)}`;
  return h(
    "span.filter-buttons",
    iconButton("plus", `Filter for ${which}`, () => addFilter(field, value)),
    iconButton("minus", `Filter out ${which}`, () => addFilter(field, value, true)),
  );
}

export function filterPill(filter) {
  const { excludes, field, value } = filter;
  const invert = { type: "button", title: "Invert this filter", onclick: () => addFilter(field, value, !excludes) };
  return h(
    excludes ? "span.pill.excludes" : "span.pill",
    h("button.text", invert, excludes && h("b", "NOT "), `${field}: ${value}`),
    iconButton("close", `Remove the filter on ${field}`, () => setFilter(filter, false)),
  );
}
