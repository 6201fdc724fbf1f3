// Line, area and bar charts, with a band for each key.

import { h, svg } from "../core/dom.js";
import { shortNumber } from "../core/format.js";
import { withCursor } from "./cursor.js";
import { colour, legend, sized } from "./parts.js";
import { keyTicks, valueTicks } from "./ticks.js";

const MARGIN = { top: 8, right: 12, bottom: 22, left: 46 };
const KEY_LABEL_WIDTH = 84;
const VALUE_LABEL_HEIGHT = 36;
const WIDEST_BAR = 64;
const MARKS = { line, area, bar };

/** `onBrush(first, last)` gets the places of the keys that the user has selected. */
export function xyChart(type, data, { label, onBrush }) {
  const isStacked = type !== "line" && data.addsUp;
  const layers = stack(data.series, isStacked);
  const ends = layers.flat().flatMap((span) => span ?? []);
  const [min, max] = [ends.reduce((a, b) => Math.min(a, b), 0), ends.reduce((a, b) => Math.max(a, b), 0)];

  function draw(width, height) {
    const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
    const ticks = valueTicks(min, max, Math.max(2, (bottom - top) / VALUE_LABEL_HEIGHT), ends.every(Number.isInteger));
    const band = (right - left) / data.keys.length;
    const scale = {
      band,
      lanes: isStacked ? 1 : layers.length,
      x: (place) => left + (place + 0.5) * band,
      y: (value) => bottom - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (bottom - top),
    };
    const valueAxis = ticks.map((value) => [
      svg("path.grid", { d: `M${left},${Math.round(scale.y(value)) + 0.5}H${right}` }),
      svg("text.value", { x: left - 8, y: scale.y(value) + 4 }, shortNumber(value)),
    ]);
    const keyAxis = keyTicks(data, Math.max(2, Math.floor((right - left) / KEY_LABEL_WIDTH)))
      .filter(([place]) => scale.x(place) < width - KEY_LABEL_WIDTH / 4)
      .map(([place, text]) => svg("text", { x: scale.x(place), y: height - 5 }, text));
    const mark = (spans, place) => svg("g", { style: { color: colour(place) } }, MARKS[type](spans, scale, place));
    const picture = svg("svg", { width, height, "aria-hidden": "true" }, valueAxis, keyAxis, layers.map(mark));
    return withCursor(picture, data, { left, top, bottom, band, width, label, onBrush });
  }

  return h("div.chart", sized(draw), legend(data.series));
}

/** For each series and key, `[base, tip]`; null for a gap. Negative values stack downwards. */
function stack(series, isStacked) {
  const [above, below] = [[], []];
  const span = (value, place) => {
    if (!isStacked) return value === null ? null : [0, value];
    const totals = value < 0 ? below : above;
    const base = totals[place] ?? 0;
    return [base, (totals[place] = base + value)];
  };
  return series.map(({ values }) => values.map(span));
}

function line(spans, { x, y }) {
  // "h0" lets a point between two gaps show as a dot.
  const steps = spans.map((span, place) => (span ? `${spans[place - 1] ? "L" : "M"}${x(place)},${y(span[1])}h0` : ""));
  return svg("path.line", { d: steps.join("") });
}

function area(spans, scale) {
  const edge = (end) => spans.map((span, place) => `${scale.x(place)},${scale.y(span?.[end] ?? 0)}`);
  return [svg("path.area", { d: `M${[...edge(1), ...edge(0).reverse()].join("L")}Z` }), line(spans, scale)];
}

function bar(spans, { x, y, band, lanes }, layer) {
  const width = Math.min((band > 3 ? band * 0.82 : band) / lanes, WIDEST_BAR);
  const offset = ((layer % lanes) - lanes / 2) * width;
  const outline = (span, place) => {
    const [base, tip] = span ?? [0, 0];
    const height = Math.sign(base - tip) * Math.max(Math.abs(y(tip) - y(base)), 1);
    return `M${x(place) + offset},${y(base)}v${height}h${width}v${-height}Z`;
  };
  return svg("path.bar", { d: spans.map(outline).join("") });
}
