// The table of hits, a page at a time.

import { search } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { localTime, MISSING, number } from "../core/format.js";
import { toJson } from "../core/json.js";
import { change, listed, toggleListed } from "../core/place.js";
import { flatten } from "../search/fields.js";
import { button, iconButton } from "../widgets/controls.js";
import { documentView, toggleColumn } from "./document.js";
import { highlighting, marked, marksOf } from "./highlight.js";
import { MOST_ROWS, sortOf } from "./view.js";

const CELL_CHARACTERS = 300;
const SUMMARY_FIELDS = 30;

const keyOf = (hit) => `${hit._index}/${hit._id}`;

export class Hits {
  element = h("section.card.hits", { "aria-label": "Hits" });
  #drawn;
  #rows = []; // for each, the function that opens or closes it as the address says

  async load(view, signal) {
    const { index, query, scope, fields, timeField } = view;
    const request = {
      size: view.rows,
      query,
      sort: sortOf(view),
      track_total_hits: true,
      highlight: highlighting(scope.text),
      fields: timeField ? [{ field: timeField, format: "epoch_millis" }] : undefined, // the source may spell it anyhow
    };
    const { hits, took } = await search(index, request, signal);
    signal.throwIfAborted();
    const rows = hits.hits.map((hit) => ({ ...hit, values: flatten(hit._source, fields) }));
    const drawing = toJson([hits.hits, view.columns, view.sort, timeField]);
    if (drawing !== this.#drawn) this.#draw(view, rows);
    else for (const showDetails of this.#rows) showDetails();
    this.#drawn = drawing;
    this.#offerMore(view, rows.length, hits.total.value);
    const hasNewFields = rows.some(({ values }) => [...values.keys()].some((name) => !fields.has(name)));
    return { total: hits.total.value, took, hasNewFields };
  }

  #draw(view, rows) {
    this.#rows = [];
    const names = [...new Set([view.timeField, ...view.columns].filter(Boolean))];
    const head = h(
      "tr",
      h("th.toggle", h("span.unseen", "Details")),
      names.map((name) => heading(name, view)),
      !view.columns.length && h("th", "Document"),
    );
    const table = h(
      "table",
      h("thead", head),
      h(
        "tbody",
        rows.map((hit) => this.#row(hit, names, view)),
      ),
    );
    fill(this.element, h("div.scroller", table), h("footer"));
  }

  #offerMore(view, shown, total) {
    const more = () => change({ rows: Math.min(shown * 2, MOST_ROWS) }, { replace: true });
    const offer = shown < MOST_ROWS ? button("Show more", more) : " Export them to get all.";
    fill(this.element.lastChild, shown < total && [`The first ${number(shown)} of ${number(total)}.`, offer]);
  }

  #row(hit, names, view) {
    const details = h("tr.details");
    const showDetails = () => {
      const isOpen = listed("open").includes(keyOf(hit));
      if (toggle.ariaExpanded === `${isOpen}`) return;
      toggle.ariaExpanded = `${isOpen}`;
      details.hidden = !isOpen;
      fill(details, isOpen && h("td", { colspan: names.length + 2 }, documentView(hit, view)));
    };
    const toggle = iconButton("right", "Show the document");
    const onclick = (event) => {
      if (!getSelection().isCollapsed && !toggle.contains(event.target)) return; // the user is selecting text
      toggleListed("open", keyOf(hit));
      showDetails();
    };
    const cells = names.map((name) => (name === view.timeField ? timeCell(hit, name) : cell(hit, name, view)));
    showDetails();
    this.#rows.push(showDetails);
    return [
      h("tr.hit", { onclick }, h("td.toggle", toggle), cells, !view.columns.length && digest(hit, view)),
      details,
    ];
  }
}

function heading(name, view) {
  const isSorted = view.sort.name === name;
  const { descends } = view.sort;
  const onclick = () => change({ sort: isSorted && descends ? `+${name}` : `-${name}`, live: null });
  const arrow = isSorted && h("span", { "aria-hidden": "true" }, descends ? " ↓" : " ↑");
  return h(
    name === view.timeField ? "th.time" : "th",
    { scope: "col", "aria-sort": isSorted && (descends ? "descending" : "ascending") },
    view.fields.get(name)?.exact ? h("button.text", { title: "Sort", onclick }, name, arrow) : name,
    view.columns.includes(name) && iconButton("close", `Remove the column ${name}`, () => toggleColumn(name, view)),
  );
}

function timeCell(hit, name) {
  const time = hit.fields?.[name]?.[0];
  return h("td.time", time === undefined ? MISSING : localTime(Number(time)));
}

function valuesOf(hit, name, { fields }) {
  const marks = marksOf(hit, name, fields);
  const values = (hit.values.get(name) ?? [MISSING]).slice(0, SUMMARY_FIELDS);
  return values.map((value, place) => [place > 0 && ", ", marked(value, marks, CELL_CHARACTERS)]);
}

const cell = (hit, name, view) => h("td", h("div.clamped", valuesOf(hit, name, view)));

/** Running text comes first, and then the other fields, led by those that matched. */
function digest(hit, view) {
  const names = [...hit.values.keys()].filter((name) => name !== view.timeField);
  const isMarked = (name) => marksOf(hit, name, view.fields).length > 0;
  const isProse = (name) => view.fields.get(name)?.kind === "text" && !view.fields.get(name).exact;
  const pair = (name) => [h("span.name", name), " ", valuesOf(hit, name, view), " "];
  const others = names.filter((name) => !isProse(name)).sort((a, b) => isMarked(b) - isMarked(a));
  const prose = names.filter(isProse).slice(0, SUMMARY_FIELDS);
  return h(
    "td",
    prose.length > 0 &&
      h(
        "div.clamped.prose",
        prose.map((name) => [valuesOf(hit, name, view), " "]),
      ),
    h("div.clamped.pairs", others.slice(0, SUMMARY_FIELDS).map(pair)),
  );
}
