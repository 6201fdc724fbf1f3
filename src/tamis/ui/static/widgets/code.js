// JSON text in colour.

import { h } from "../core/dom.js";

const LONGEST_COLOURED = 200_000;
const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

export function jsonView(text) {
  const pieces = text.length > LONGEST_COLOURED ? [text] : text.split(TOKEN);
  return h(
    "pre.code",
    { tabindex: 0 },
    pieces.map((piece, place) => (place % 2 ? coloured(piece) : piece)),
  );
}

function coloured(token) {
  if (token.endsWith(":")) return h("span.key", token);
  return h(token.startsWith('"') ? "span.string" : "span.literal", token);
}
