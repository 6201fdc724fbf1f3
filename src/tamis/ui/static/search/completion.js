// What may follow the text before the caret in a query: a field's name, or one of its values.

import { call, path, search } from "../core/api.js";
import { escaped, quoted, unescaped } from "./syntax.js";

const MOST = 10;
const VALUE = /((?:\\.|[^\s:()"\\])+):("(?:\\.|[^"\\])*|(?:\\.|[^\s()"\\])*)$/;
const NAME = /(?:\\.|[^\s:()"\\])*$/;

const unsigned = (text) => text.replace(/^[+!-]/, "");

/** Each is `{label, note, replaces, text}`: `text` takes the place of the last `replaces` characters. */
export async function completions(before, { index, fields }, signal) {
  const [, name, typed] = before.match(VALUE) ?? [];
  if (name === undefined) return names(unsigned(before.match(NAME)[0]), fields);
  const field = fields.get(unescaped(unsigned(name)));
  if (!field?.exact || field.kind === "date") return [];
  const found = await values(index, fields.get(field.exact), unescaped(typed.replace(/^"/, "")), signal);
  return found.map((label) => ({ label, note: "value", replaces: typed.length, text: `${quoted(label)} ` }));
}

function names(typed, fields) {
  const start = unescaped(typed).toLowerCase();
  return [...fields.values()]
    .filter(({ name }) => start && `.${name.toLowerCase()}`.includes(`.${start}`))
    .slice(0, MOST)
    .map(({ name, type }) => ({ label: name, note: type, replaces: typed.length, text: `${escaped(name)}:` }));
}

/** The most common values, until there is a start by which to look a keyword up. */
async function values(index, { name: field, type }, start, signal) {
  if (start && type === "keyword") {
    const request = { field, string: start, size: MOST, case_insensitive: true };
    return (await call("POST", path`/${index}/_terms_enum`, request, signal)).terms;
  }
  const aggs = { common: { terms: { field, size: 10 * MOST } } };
  const { buckets } = (await search(index, { size: 0, aggs }, signal)).aggregations.common;
  const labels = buckets.map((bucket) => `${bucket.key_as_string ?? bucket.key}`);
  return labels.filter((label) => label.startsWith(start)).slice(0, MOST);
}
