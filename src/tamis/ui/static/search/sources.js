// The indices, aliases and data streams that the user may search.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { link } from "../core/place.js";
import { recall } from "../core/storage.js";
import { suggesting } from "../widgets/controls.js";
import { icon } from "../widgets/icons.js";
import { emptyState } from "../widgets/states.js";

async function listSources(signal) {
  const { indices, aliases, data_streams } = await get("/_resolve/index/*", signal);
  return [...data_streams, ...aliases, ...indices].map(({ name }) => name).sort();
}

/** The one that was searched last, or else one that has documents. Undefined if there is none at all. */
export async function likelySource(signal) {
  const [names, found] = await Promise.all([listSources(signal), get("/*/_search?size=1&_source=false", signal)]);
  const filled = found.hits.hits[0]?._index.replace(/^\.ds-(.*)-[\d.]+-\d+$/, "$1");
  return [recall("index"), filled].find((name) => names.includes(name)) ?? names[0];
}

/** An input for a name or a pattern. A list shows only what matches its input, so that is emptied while it is open. */
export function sourcePicker(signal, onPick) {
  const [box, list] = suggesting([], { "aria-label": "Index or pattern" });
  const show = (name) => {
    if (name !== box.placeholder) box.value = box.placeholder = name;
  };
  box.addEventListener("focus", async () => {
    box.value = "";
    const names = await listSources(signal).catch(() => []); // a name can still be typed
    list.replaceChildren(...names.map((value) => h("option", { value })));
  });
  box.addEventListener("blur", () => (box.value ||= box.placeholder));
  box.addEventListener("change", () => box.value.trim() && onPick(box.value.trim()));
  return { element: h("div.source", box, list, icon("down")), show };
}

export const noDataState = () =>
  emptyState("There is no data yet", null, h("a.button.primary", { href: link("start") }, "Add data"));
