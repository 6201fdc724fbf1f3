// Charts of a few named values: a pie, and bars that lie beside their names.

import { h, svg } from "../core/dom.js";
import { number, percent } from "../core/format.js";
import { emptyState } from "../widgets/states.js";
import { colour, legend } from "./parts.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** A key's label. With `onPick`, it is a button that passes the key on. */
export function keyLabel({ keys, labels }, place, onPick) {
  const attributes = { class: "label", title: labels[place] };
  if (!onPick || keys[place] === undefined) return h("span", attributes, labels[place]);
  return h("button", { ...attributes, class: "label text", onclick: () => onPick(keys[place]) }, labels[place]);
}

/** `data.rest` is the value of all the keys that are left out. */
export function pieChart(data, { onPick }) {
  const values = [...data.series[0].values, ...(data.rest ? [data.rest] : [])];
  const named = { keys: data.keys, labels: [...data.labels, "Other"] };
  const total = sum(values);
  if (!total || values.some((value) => value < 0)) return emptyState("A pie needs positive values");
  const paint = (place) => (place < data.keys.length ? colour(place) : "var(--border-strong)");
  const slice = (value, place) => {
    const style = {
      stroke: paint(place),
      strokeDasharray: `${value / total} 1`,
      strokeDashoffset: -sum(values.slice(0, place)) / total,
    };
    return svg("circle", { r: 38, pathLength: 1, style }, svg("title", `${named.labels[place]}: ${number(value)}`));
  };
  const entry = (value, place) =>
    h(
      "li",
      { title: number(value) },
      h("i.swatch", { style: { background: paint(place) } }),
      keyLabel(named, place, onPick),
      h("b", percent(value / total)),
    );
  const picture = svg("svg", { viewBox: "-50 -50 100 100", "aria-hidden": "true" }, values.map(slice));
  return h("div.pie", picture, h("ul", values.map(entry)));
}

export function barList(data, { onPick }) {
  const valuesAt = (place) => data.series.map(({ values }) => values[place] ?? 0);
  const isStacked = data.addsUp || data.series.length === 1;
  const lengths = data.keys.map((_, place) => valuesAt(place).map(Math.abs));
  const longest = Math.max(...(isStacked ? lengths.map(sum) : lengths.flat())) || 1;
  const piece = (value, place) =>
    h("i", {
      title: `${data.series[place].name}: ${number(value)}`,
      style: { width: `${(100 * Math.abs(value)) / longest}%`, background: colour(place) },
    });
  const row = (_, place) => [
    keyLabel(data, place, onPick),
    h(isStacked ? "span.track" : "span.track.apart", valuesAt(place).map(piece)),
    h("b", isStacked && number(data.addsUp ? sum(valuesAt(place)) : data.series[0].values[place])),
  ];
  return h("div.chart", h("div.bar-list", data.keys.map(row)), legend(data.series));
}
