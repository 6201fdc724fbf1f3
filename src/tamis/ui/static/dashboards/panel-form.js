// The choices that define a panel, which offer only the fields that suit them.

import { h } from "../core/dom.js";
import { fieldsOf, likelyTimeField } from "../search/fields.js";
import { button, input, labelled, select } from "../widgets/controls.js";
import { GROUPS, METRICS, plainName, TYPES, WIDTHS } from "./panel.js";

const SIZES = ["3", "5", "8", "10", "20", "50", "100"];
const GROUP_KINDS = { time: ["date"], values: ["keyword", "text", "boolean", "ip", "number"], ranges: ["number"] };
const NONE = ["", "None"];

/** The fields of these kinds that can be aggregated, in the order of the kinds. */
const usable = (fields, kinds) => kinds.flatMap((kind) => fieldsOf(fields, kind).flatMap(({ exact }) => exact ?? []));

function choices({ type, metric, group }, fields) {
  const hasAny = (kinds) => usable(fields, kinds).length > 0;
  const suitsType = (name) => type !== "pie" || METRICS[name].addsUp;
  const measurable = (name) => (name === "unique" ? GROUP_KINDS.values : ["number"]);
  return {
    metric: Object.keys(METRICS).filter((name) => suitsType(name) && (name === "count" || hasAny(measurable(name)))),
    of: metric === "count" ? [] : usable(fields, measurable(metric)),
    group: (type === "pie" ? ["values"] : Object.keys(GROUPS)).filter((name) => hasAny(GROUP_KINDS[name])),
    by: type === "number" ? [] : usable(fields, GROUP_KINDS[group]),
    split: ["number", "pie"].includes(type) ? [] : ["", ...usable(fields, GROUP_KINDS.values)],
  };
}

/** The panel, with each choice that does not suit the others or the index replaced by the first that does. */
export function fitted(given, fields, time) {
  const panel = { ...given, time: time ?? likelyTimeField(fields) };
  panel.by = fields.get(panel.by)?.exact ?? panel.by;
  for (const name of ["metric", "of", "group", "by", "split"]) {
    const options = choices(panel, fields)[name];
    const fallback = name === "by" && options.includes(panel.time) ? panel.time : options[0];
    if (!options.includes(panel[name])) panel[name] = fallback ?? (name === "group" ? "values" : "");
  }
  return panel;
}

export function panelForm(panel, fields, onChange) {
  const options = choices(panel, fields);
  const bound = (name) => ({ name, value: panel[name], onchange: (event) => onChange({ [name]: event.target.value }) });
  const choice = (label, name, list) => list.length > 0 && labelled(label, select(list, bound(name)));
  const named = (names) => names.map((name) => (name ? [name, plainName(name)] : NONE));
  const typeButton = ([type, label]) =>
    button(label, () => onChange({ type }), { "aria-pressed": `${type === panel.type}` });
  const isGrouped = panel.type !== "number";
  const dates = usable(fields, ["date"]);
  return [
    h("div.types", { role: "group", "aria-label": "Type" }, Object.entries(TYPES).map(typeButton)),
    choice(
      "Show",
      "metric",
      options.metric.map((name) => [name, METRICS[name].label]),
    ),
    choice("Of field", "of", named(options.of)),
    isGrouped &&
      choice(
        "Group by",
        "group",
        options.group.map((name) => [name, GROUPS[name]]),
      ),
    choice("Field", "by", named(options.by)),
    isGrouped && panel.group === "values" && choice("How many", "size", SIZES),
    choice("Split by", "split", named(options.split)),
    dates.length > 1 && choice("Time range applies to", "time", named([...dates, ""])),
    labelled("Title", input({ ...bound("title"), placeholder: "Automatic" })),
    choice("Width on a dashboard", "width", Object.entries(WIDTHS)),
  ];
}
