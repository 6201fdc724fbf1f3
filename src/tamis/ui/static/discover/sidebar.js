// The list of fields. Each opens on its most common values among the hits.

import { search } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { number, percent } from "../core/format.js";
import { toJson } from "../core/json.js";
import { currentPlace, link, listed, toggleListed } from "../core/place.js";
import { fieldsOf } from "../search/fields.js";
import { filterButtons } from "../search/filters.js";
import { input } from "../widgets/controls.js";
import { Region } from "../widgets/states.js";
import { columnButton } from "./document.js";
import { PLAIN_VIEW } from "./view.js";

const SYMBOLS = { date: "d", number: "#", keyword: "k", text: "t", ip: "ip", boolean: "b", other: "?" };
const TOP_VALUES = 5;
const MOST_LISTED = 300;

export class Sidebar {
  #list = h("ul");
  #finder = input({ type: "search", placeholder: "Find a field", "aria-label": "Find a field" });
  #opened = new Map(); // from a field's name to the region of its values
  #view;

  constructor(signal) {
    this.signal = signal;
    this.#finder.addEventListener("input", () => this.#view && this.#draw());
    const open = matchMedia("(min-width: 800px)").matches;
    this.element = h("details.card.sidebar", { open }, h("summary", "Fields"), this.#finder, this.#list);
  }

  clear() {
    this.#view = null;
    fill(this.#list);
  }

  show(view) {
    const looks = ({ index, fields, columns }) => toJson([index, fields.size, columns]);
    const opensTheSame = toJson([...this.#opened.keys()]) === toJson(listed("top"));
    const isDrawn = this.#view && looks(this.#view) === looks(view) && opensTheSame;
    this.#view = view;
    if (!isDrawn) this.#draw();
    for (const name of this.#opened.keys()) this.#loadValues(name);
  }

  #draw() {
    const { fields, columns } = this.#view;
    const regionOf = (name) => [name, this.#opened.get(name) ?? new Region(this.signal, h("div.top-values"))];
    const opened = listed("top").filter((name) => fields.has(name));
    this.#opened = new Map(opened.map(regionOf));
    const wanted = this.#finder.value.toLowerCase();
    const found = fieldsOf(fields)
      .filter(({ name }) => name.toLowerCase().includes(wanted))
      .sort((a, b) => columns.includes(b.name) - columns.includes(a.name));
    const remark = found.length > MOST_LISTED ? `${found.length - MOST_LISTED} more` : !found.length && "No fields";
    fill(
      this.#list,
      found.slice(0, MOST_LISTED).map((field) => this.#item(field)),
      remark && h("li.note", remark),
    );
  }

  #item({ name, type, kind }) {
    const onclick = () => {
      toggleListed("top", name);
      this.#draw();
      this.#loadValues(name);
    };
    const symbol = h("span.kind", { "data-kind": kind, "aria-hidden": "true" }, SYMBOLS[kind]);
    const attributes = { onclick, title: `${name} (${type})`, "aria-expanded": `${this.#opened.has(name)}` };
    const line = h("div.line", h("button.text", attributes, symbol, name), columnButton(name, this.#view));
    return h("li", line, this.#opened.get(name)?.element);
  }

  #loadValues(name) {
    this.#opened.get(name)?.load((signal) => topValues(this.#view.fields.get(name), this.#view, signal));
  }
}

async function topValues({ name, exact, type }, { index, query }, signal) {
  if (!exact) return h("p.note", `The values of a ${type} field cannot be counted.`);
  const aggs = { top: { terms: { field: exact, size: TOP_VALUES } } };
  const { hits, aggregations } = await search(index, { size: 0, track_total_hits: true, query, aggs }, signal);
  if (!aggregations.top.buckets.length) return h("p.note", "No hit has this field.");
  const row = ({ key, key_as_string, doc_count }) => {
    const [value, share] = [`${key_as_string ?? key}`, doc_count / hits.total.value];
    return h(
      "div.top-value",
      h("span.label", { title: value }, value),
      h("small", { title: number(doc_count) }, percent(share)),
      filterButtons(exact, value),
      h("span.track", h("i", { style: { width: `${share * 100}%` } })),
    );
  };
  const chart = { type: "bar", group: "values", by: name, ...PLAIN_VIEW };
  return [
    aggregations.top.buckets.map(row),
    h("a", { href: link("visualize", chart, currentPlace().params) }, "Visualize"),
  ];
}
