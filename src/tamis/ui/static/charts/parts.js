// What the charts share: colours, a legend, and redrawing at the size of their place.
//
// A chart's data is `{keys, labels, series: [{name, values}], step, addsUp}`, with a label and a value for each key.
// If the keys are times, `step` is their interval. Series are stacked only if their sum means something: `addsUp`.

import { fill, h } from "../core/dom.js";

const COLOURS = 8;

export const colour = (place) => `var(--series-${place % COLOURS})`;

export const swatch = (place) => h("i.swatch", { style: { background: colour(place) } });

export function legend(series) {
  return (
    series.length > 1 &&
    h(
      "ul.legend",
      series.map(({ name }, place) => h("li", swatch(place), h("span", name))),
    )
  );
}

/** An element that fills itself with `draw(width, height)` whenever its size changes. */
export function sized(draw) {
  const element = h("div.plot");
  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!element.isConnected) observer.disconnect();
    else if (contentRect.width) fill(element, draw(contentRect.width, contentRect.height));
  });
  observer.observe(element);
  return element;
}
