// One hit in full, as a table of fields or as JSON.

import { fill, h } from "../core/dom.js";
import { toJson } from "../core/json.js";
import { change, toggled } from "../core/place.js";
import { filterButtons } from "../search/filters.js";
import { jsonView } from "../widgets/code.js";
import { button, iconButton } from "../widgets/controls.js";
import { marked, marksOf } from "./highlight.js";

const LONGEST_FILTER = 256; // past which a text's keyword is not indexed by default
const MOST_VALUES = 100;

export function toggleColumn(name, { columns, sort }) {
  const hidesOrder = columns.includes(name) && sort.name === name;
  change({ column: toggled(columns, name), ...(hidesOrder && { sort: null }) });
}

export function columnButton(name, view) {
  const attributes = { "aria-pressed": `${view.columns.includes(name)}` };
  return iconButton("column", `Show ${name} as a column`, () => toggleColumn(name, view), attributes);
}

export function documentView(hit, view) {
  const element = h("div.document");
  const show = (asJson) => {
    const tab = (label, value) => button(label, () => show(value), { "aria-pressed": `${asJson === value}` });
    fill(
      element,
      h("div.toolbar", tab("Fields", false), tab("JSON", true), h("small", `${hit._index} / ${hit._id}`)),
      asJson
        ? jsonView(toJson(hit._source ?? {}, 2))
        : h(
            "dl",
            [...hit.values].map((each) => entry(hit, each, view)),
          ),
    );
  };
  show(false);
  return element;
}

function entry(hit, [name, values], view) {
  const field = view.fields.get(name);
  const marks = marksOf(hit, name, view.fields);
  const line = (value) => {
    const canFilter = field && field.kind !== "other" && String(value).length <= LONGEST_FILTER;
    return h("div", h("span", marked(value, marks)), canFilter && filterButtons(field.exact ?? name, value));
  };
  const more = values.length > MOST_VALUES && h("small", `The JSON has all ${values.length} values.`);
  return h("div", h("dt", columnButton(name, view), name), h("dd", values.slice(0, MOST_VALUES).map(line), more));
}
