// Draws a panel.

import { barList, keyLabel, pieChart } from "../charts/shares.js";
import { zoomer } from "../charts/timeline.js";
import { xyChart } from "../charts/xy.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { addFilter } from "../search/filters.js";
import { emptyState } from "../widgets/states.js";
import { table } from "../widgets/table.js";
import { loadPanel } from "./panel-data.js";
import { metricName, plainName, titleOf } from "./panel.js";

export async function panelView(panel, scope, signal) {
  const data = await loadPanel(panel, scope, signal);
  if (!data) return emptyState("No documents match");
  if (panel.type === "number")
    return h("div.big-number", h("strong", number(data.value)), h("span", metricName(panel)));
  const hasValues = panel.group === "values";
  const options = {
    label: titleOf(panel),
    onPick: hasValues ? (key) => addFilter(panel.by, key) : null,
    onBrush: data.step && panel.by === panel.time ? zoomer(data) : null,
  };
  if (panel.type === "table") return dataTable(panel, data, options);
  if (panel.type === "pie") return pieChart(data, options);
  return panel.type === "bar" && hasValues ? barList(data, options) : xyChart(panel.type, data, options);
}

function dataTable(panel, data, { onPick }) {
  const figures = data.series.map(({ name, values }) => [name, (place) => number(values[place]), "figure"]);
  return table([[plainName(panel.by), (place) => keyLabel(data, place, onPick)], ...figures], [...data.keys.keys()]);
}
