// Marks on the words that matched. They are found by tags that no document can guess, and never parsed as markup.

import { h } from "../core/dom.js";
import { textQuery } from "../search/scope.js";

const TAG = `\uE000${crypto.getRandomValues(new Uint32Array(2)).join("")}\uE001`;
const LONGEST_ANALYSED = 100_000;
const LEAD_CHARACTERS = 60;

export function highlighting(text) {
  if (!text.trim()) return undefined;
  return {
    fields: { "*": {} },
    highlight_query: textQuery(text),
    pre_tags: [TAG],
    post_tags: [TAG],
    number_of_fragments: 0,
    max_analyzed_offset: LONGEST_ANALYSED,
  };
}

/** A field's marked values in a hit, whether it matched itself or by its keyword. */
export function marksOf(hit, name, fields) {
  const names = [name, fields.get(name)?.exact].filter((each) => Object.hasOwn(hit.highlight ?? {}, each));
  return names.flatMap((each) => hit.highlight[each]);
}

/** A value with its matches marked. If it is longer than `limit`, it is cut around the first. */
export function marked(value, marks, limit = Infinity) {
  const text = String(value);
  const pieces = marks.map((mark) => mark.split(TAG)).find((each) => each.join("") === text) ?? [text];
  if (text.length > limit && pieces.length > 1 && pieces[0].length > LEAD_CHARACTERS) {
    pieces[0] = `…${pieces[0].slice(-LEAD_CHARACTERS).replace(/^\S*\s/, "")}`;
  }
  const shown = [];
  for (const [place, piece] of pieces.entries()) {
    const part = piece.slice(0, limit);
    shown.push(place % 2 ? h("mark", part) : part);
    if ((limit -= piece.length) < 0) return [...shown, "…"];
  }
  return shown;
}
