// Buttons, form fields and the other small parts that all screens share.

import { h, uniqueId } from "../core/dom.js";
import { icon } from "./icons.js";

/** `kind` is "primary" or "danger". */
export function button(label, onclick, { kind, glyph, ...attributes } = {}) {
  return h(kind ? `button.${kind}` : "button", { type: "button", onclick, ...attributes }, glyph && icon(glyph), label);
}

export function iconButton(glyph, label, onclick, attributes) {
  return h("button.bare", { type: "button", title: label, "aria-label": label, onclick, ...attributes }, icon(glyph));
}

export const submitButton = (label, kind = "primary") => h(`button.${kind}`, { type: "submit" }, label);

export const input = (attributes) => h("input", { autocomplete: "off", spellcheck: "false", ...attributes });

/** Each option is a value, or a value and its label. */
export function select(options, attributes) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    attributes,
    pairs.map(([value, label]) => h("option", { value }, label)),
  );
}

/** An input that takes any text, and its list of likely ones. */
export function suggesting(suggestions, attributes) {
  const list = h(
    "datalist",
    { id: uniqueId() },
    suggestions.map((value) => h("option", { value })),
  );
  return [input({ list: list.id, ...attributes }), list];
}

export function labelled(label, control, hint) {
  const [main] = [control].flat();
  main.id = uniqueId();
  return h("div.field", h("label", { for: main.id }, label), control, hint && h("small", hint));
}

/** `onSubmit` gets the values of the named controls. */
export function form(onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(Object.fromEntries(new FormData(event.target)));
  };
  return h("form", { onsubmit }, children);
}

export const pageHead = (title, ...actions) => h("div.page-head", h("h1", title), actions);

export const card = (title, ...content) => h("section.card", { "aria-label": title }, h("h2", title), content);

export const health = (status) => h("span.health", { "data-status": status }, status);

export const stat = (label, value) => h("div.card.stat", h("span", label), h("strong", value));
