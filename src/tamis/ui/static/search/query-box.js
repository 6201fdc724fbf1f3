// The box for a query, with its list of completions.

import { fill, h, uniqueId } from "../core/dom.js";
import { input } from "../widgets/controls.js";
import { icon } from "../widgets/icons.js";
import { completions } from "./completion.js";

const PAUSE_MILLISECONDS = 80;

export class QueryBox {
  /** `{index, fields}`, from which to complete. */
  source = null;
  #offers = [];
  #chosen = -1;
  #asking;
  #timer;

  constructor(onSubmit) {
    this.onSubmit = onSubmit;
    this.list = h("ul.completions", { id: uniqueId(), role: "listbox", "aria-label": "Completions", hidden: true });
    this.input = input({
      role: "combobox",
      "aria-label": "Query",
      "aria-controls": this.list.id,
      "aria-autocomplete": "list",
      "aria-expanded": "false",
      "aria-keyshortcuts": "/",
      placeholder: 'Search for words, "a phrase" or field:value',
      oninput: () => this.#suggestSoon(),
      onkeydown: (event) => this.#onKey(event),
      onblur: () => this.#close(),
    });
    this.element = h("div.query-box", icon("search"), this.input, this.list);
  }

  submit() {
    this.#close();
    this.onSubmit(this.input.value.trim());
  }

  #onKey(event) {
    const count = this.#offers.length;
    const accepts = this.#chosen >= 0 && ["Enter", "Tab"].includes(event.key);
    if (event.isComposing) return;
    if (accepts) this.#accept(this.#offers[this.#chosen]);
    else if (event.key === "Enter") this.submit();
    else if (event.key === "Escape") this.#close();
    else if (event.key === "ArrowDown" && count) this.#show(this.#offers, (this.#chosen + 1) % count);
    else if (event.key === "ArrowUp" && count)
      this.#show(this.#offers, (Math.max(this.#chosen, 0) + count - 1) % count);
    else return;
    event.preventDefault();
  }

  #suggestSoon() {
    this.#close();
    if (!this.source) return;
    const { signal } = (this.#asking = new AbortController());
    this.#timer = setTimeout(async () => {
      const before = this.input.value.slice(0, this.input.selectionStart);
      const offers = await completions(before, this.source, signal).catch(() => []); // the search will say why
      if (!signal.aborted) this.#show(offers, -1);
    }, PAUSE_MILLISECONDS);
  }

  #accept({ replaces, text }) {
    const caret = this.input.selectionStart;
    this.input.setRangeText(text, caret - replaces, caret, "end");
    this.#suggestSoon();
  }

  #close() {
    clearTimeout(this.#timer);
    this.#asking?.abort();
    this.#show([], -1);
  }

  #show(offers, chosen) {
    [this.#offers, this.#chosen] = [offers, chosen];
    const option = (offer, place) => {
      const onmousedown = (event) => {
        event.preventDefault(); // keeps the focus in the box
        this.#accept(offer);
      };
      const attributes = { id: uniqueId(), role: "option", "aria-selected": `${place === chosen}`, onmousedown };
      return h("li", attributes, h("span", offer.label), h("small", offer.note));
    };
    fill(this.list, offers.map(option));
    this.list.hidden = !offers.length;
    this.input.ariaExpanded = `${offers.length > 0}`;
    this.input.setAttribute("aria-activedescendant", this.list.children[chosen]?.id ?? "");
  }
}
