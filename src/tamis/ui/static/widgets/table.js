// A plain table of records.

import { h } from "../core/dom.js";

/** A column is `[title, cellOf]`, or `[title, cellOf, "figure"]` for one that is aligned as numbers are. */
export function table(columns, rows) {
  const head = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const cells = (row) => columns.map(([, cellOf, kind]) => h("td", { class: kind }, cellOf(row)));
  return h(
    "div.scroller",
    h(
      "table",
      h("thead", h("tr", head)),
      h(
        "tbody",
        rows.map((row) => h("tr", cells(row))),
      ),
    ),
  );
}
