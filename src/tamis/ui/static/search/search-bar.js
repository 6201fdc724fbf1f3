// The query, the range of time and the filters above a screen. It changes only the address.

import { fill, h } from "../core/dom.js";
import { change } from "../core/place.js";
import { button } from "../widgets/controls.js";
import { filterPill, readFilters } from "./filters.js";
import { QueryBox } from "./query-box.js";
import { timePicker } from "./time-picker.js";

export class SearchBar {
  #time = h("div.contents");
  #pills = h("div.pills");
  #shownQuery;

  constructor(signal, before) {
    this.box = new QueryBox((text) => change({ q: text || null }));
    const submit = button("Search", () => this.box.submit(), { kind: "primary" });
    this.element = h(
      "div",
      { role: "search" },
      h("div.toolbar", before, this.box.element, this.#time, submit),
      this.#pills,
    );
    addEventListener("keydown", (event) => this.#focusOnSlash(event), { signal });
  }

  /** `source` is `{index, fields}`, for completions. What the user is typing survives a refresh. */
  show(params, source, hasTime) {
    const query = params.get("q") ?? "";
    if (query !== this.#shownQuery) this.box.input.value = this.#shownQuery = query;
    this.box.source = source;
    fill(this.#time, hasTime && timePicker(params));
    fill(this.#pills, readFilters(params).map(filterPill));
  }

  #focusOnSlash(event) {
    if (event.key !== "/" || event.target.closest("input, textarea, select, dialog")) return;
    event.preventDefault();
    this.box.input.focus();
  }
}
