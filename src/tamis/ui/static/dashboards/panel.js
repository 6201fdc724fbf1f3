// A panel's definition.
//
// {title, type, index, q, metric, of, group, by, split, size, time, width}: the `metric` `of` a field, for each `group`
// of the field `by`, with a series for each value of `split`. The screen's range of time applies to the field `time`.

export const TYPES = { line: "Line", area: "Area", bar: "Bar", pie: "Pie", table: "Table", number: "Number" };
export const GROUPS = { time: "Time", values: "Top values", ranges: "Ranges of a number" };
export const WIDTHS = { third: "A third", half: "Half", wide: "Two thirds", full: "Whole row" };

const simple = (type) => (field) => ({ [type]: { field } });
const percentile = (rank) => (field) => ({ percentiles: { field, percents: [rank], keyed: false } });
export const METRICS = {
  count: { label: "Count", addsUp: true },
  sum: { label: "Sum", aggregation: simple("sum"), addsUp: true },
  avg: { label: "Average", aggregation: simple("avg") },
  min: { label: "Minimum", aggregation: simple("min") },
  max: { label: "Maximum", aggregation: simple("max") },
  median: { label: "Median", aggregation: percentile(50), path: "metric[50.0]" },
  p95: { label: "95th percentile", aggregation: percentile(95), path: "metric[95.0]" },
  p99: { label: "99th percentile", aggregation: percentile(99), path: "metric[99.0]" },
  unique: { label: "Unique count", aggregation: simple("cardinality") },
};

const TEXTS = ["title", "type", "index", "q", "metric", "of", "group", "by", "split", "size", "time", "width"];
const CHOICES = { type: TYPES, metric: METRICS, group: GROUPS, width: WIDTHS };
const DEFAULTS = { type: "bar", metric: "count", group: "time", width: "half", size: "8" };

/** A whole, valid definition from a partial one, such as an address or a file gives. */
export function readPanel(given) {
  const panel = Object.fromEntries(TEXTS.map((name) => [name, String(given?.[name] || DEFAULTS[name] || "")]));
  for (const [name, choices] of Object.entries(CHOICES)) {
    if (!Object.hasOwn(choices, panel[name])) throw new Error(`A panel's ${name} cannot be [${panel[name]}].`);
  }
  if (!panel.index) throw new Error("A panel must name an index.");
  return panel;
}

export const plainName = (field) => field.replace(/\.keyword$/, "");

export function metricName({ metric, of }) {
  return metric === "count" ? "Count" : `${METRICS[metric].label} of ${plainName(of)}`;
}

export function titleOf(panel) {
  const grouping = panel.group === "time" ? " over time" : ` by ${plainName(panel.by)}`;
  return panel.title || metricName(panel) + (panel.type === "number" ? "" : grouping);
}
