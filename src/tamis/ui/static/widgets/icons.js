// Line icons on a grid of 16 by 16.

import { h, svg } from "../core/dom.js";

const OUTLINES = {
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.6v.1",
  chart: "M2.5 2.5v11h11M6 11V8M9 11V4.5M12 11V6.5",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
  close: "m4 4 8 8M12 4l-8 8",
  column: "M2.5 3h11v10h-11zM9.5 3v10",
  down: "m4 6 4 4 4-4",
  download: "M8 2.5v8M5 7.5l3 3 3-3M3 13.5h10",
  edit: "m3 13 .6-3L11 2.6 13.4 5 6 12.4z",
  leave: "M6.5 2.5H3v11h3.5M6.5 8h7M11 5.5 13.5 8 11 10.5",
  left: "M10 4 6 8l4 4",
  minus: "M3.5 8h9",
  play: "M5 3v10l8-5z",
  plus: "M3.5 8h9M8 3.5v9",
  right: "m6 4 4 4-4 4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2",
  theme: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7z",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M3 13.5h10",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: OUTLINES[name] }));

export const logo = () => h("img.logo", { src: new URL("../icon.svg", import.meta.url), alt: "" });
