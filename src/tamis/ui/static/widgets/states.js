// What stands in for content that is on its way, absent or refused.

import { fill, h } from "../core/dom.js";
import { pressEnded } from "../core/pointer.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

export const emptyState = (title, advice, ...actions) =>
  h("div.state", h("strong", title), advice && h("p", advice), actions);

export const loadingState = (text = "Loading…") => h("div.state.loading", { role: "status" }, h("span.spinner"), text);

export function errorState(error, retry) {
  const lacksRights = error.status === 403;
  const mayPass = error.status === 0 || error.status === 429 || error.status >= 500;
  return h(
    "div.problem",
    { role: "alert" },
    icon("alert"),
    h("p", lacksRights && h("strong", "You lack the rights for this. "), error.message),
    retry && mayPass && button("Try again", retry),
  );
}

/** A part of a screen that shows what a request brings. Only the latest request counts. */
export class Region {
  #latest;

  constructor(signal, element = h("div")) {
    this.signal = signal;
    this.element = element;
    element.classList.add("region");
  }

  /** `produce(signal)` gives the new content, or undefined to keep the old. That stays in sight meanwhile. */
  async load(produce) {
    this.#latest?.abort();
    this.#latest = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#latest.signal]);
    if (!this.element.hasChildNodes()) this.element.append(loadingState());
    this.element.ariaBusy = "true";
    await pressEnded();
    if (signal.aborted) return;
    const content = await produce(signal).catch((error) => errorState(error, () => this.load(produce)));
    await pressEnded();
    if (signal.aborted) return;
    if (content !== undefined) fill(this.element, content);
    this.element.ariaBusy = "false";
  }
}
