// Reading and selecting a chart's bands: by pointing and dragging, or with the arrow keys, Shift and Enter.

import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { swatch } from "./parts.js";

const TIP_GAP = 10;

export function withCursor(picture, { keys, labels, series }, { left, top, bottom, band, width, label, onBrush }) {
  const shade = h("div.shade", { hidden: true, style: { top: `${top}px`, height: `${bottom - top}px` } });
  const tip = h("div.tip", { hidden: true, "aria-live": "polite" });
  let current = 0;
  let anchor = null; // where a selection began
  const selection = () => [Math.min(anchor ?? current, current), Math.max(anchor ?? current, current)];

  function moveTo(place) {
    current = Math.max(0, Math.min(keys.length - 1, place));
    const [first, last] = selection();
    const x = left + current * band;
    Object.assign(shade.style, { left: `${left + first * band}px`, width: `${(last - first + 1) * band}px` });
    tip.style.left = x < width / 2 ? `${x + band + TIP_GAP}px` : "";
    tip.style.right = x < width / 2 ? "" : `${width - x + TIP_GAP}px`;
    const row = ({ name, values }, each) => h("div", swatch(each), h("span", name), h("b", number(values[current])));
    fill(tip, h("strong", labels[current]), series.map(row));
    shade.hidden = tip.hidden = false;
  }

  function leave() {
    anchor = null;
    shade.hidden = tip.hidden = true;
  }

  function select() {
    const chosen = selection();
    leave();
    onBrush?.(...chosen);
  }

  const follow = (event) => moveTo(Math.floor((event.clientX - element.getBoundingClientRect().left - left) / band));

  function onpointerdown(event) {
    follow(event);
    if (!onBrush || event.button !== 0) return;
    anchor = current;
    element.setPointerCapture(event.pointerId);
  }

  function onkeydown(event) {
    const stride = { ArrowLeft: -1, ArrowRight: 1, Home: -keys.length, End: keys.length }[event.key];
    if (event.key === "Enter") select();
    if (event.key === "Escape") leave();
    if (!stride) return;
    event.preventDefault();
    anchor = event.shiftKey && onBrush ? (anchor ?? current) : null;
    moveTo(current + stride);
  }

  const element = h(
    onBrush ? "div.cursor.brushable" : "div.cursor",
    {
      tabindex: 0,
      role: "application",
      "aria-roledescription": "chart",
      "aria-label": label,
      onpointermove: follow,
      onpointerdown,
      onpointerup: () => anchor !== null && select(),
      onpointerleave: leave,
      onblur: leave,
      onkeydown,
    },
    picture,
    shade,
    tip,
  );
  return element;
}
