// Names and values as they are written in a query.

export const escaped = (text) => text.replace(/[\s+\-=&|><!(){}[\]^"~*?:\\/]/g, "\\$&");

export const unescaped = (text) => text.replace(/\\(.)/g, "$1");

export function quoted(text) {
  return /^[\w.@]+$/.test(text) && !/^(AND|OR|NOT)$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
}
