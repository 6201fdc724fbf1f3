// Names and values as they are written in a query.

export const escaped = (text) => text.replace(/[\s+\-=&|><!(){}[\]^"~*?:\\/]/g, "\\$&");

export const unescaped = (text) => text.replace(/\\(.)/g, "$1");

const phrase = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;

/** In quotes, unless it is one plain word: a text's analyzer might part any other into alternatives. */
export const quoted = (text) => (/^[a-z\d]+$/i.test(text) && !/^(AND|OR|NOT)$/.test(text) ? text : phrase(text));
