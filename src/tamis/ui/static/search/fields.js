// The fields of an index or a pattern.

import { get, path } from "../core/api.js";
import { toJson } from "../core/json.js";

const KINDS = {
  date: ["date", "date_nanos"],
  number: ["long", "integer", "short", "byte", "double", "float", "half_float", "scaled_float", "unsigned_long"],
  keyword: ["keyword", "constant_keyword", "wildcard", "version"],
  text: ["text", "match_only_text", "search_as_you_type"],
  ip: ["ip"],
  boolean: ["boolean"],
};
const kindOf = (type) => Object.keys(KINDS).find((kind) => KINDS[kind].includes(type)) ?? "other";

/**
 * A map from each name to `{name, type, kind, exact}`. `exact` names the field to sort and group by, if there is one:
 * the field itself, or a text's keyword. `within` names the field whose source a sub-field indexes.
 */
export async function loadFields(index, signal) {
  const reply = await get(path`/${index}/_field_caps?fields=*`, signal);
  const all = Object.entries(reply.fields).map(([name, types]) => ({ name, ...Object.values(types)[0] }));
  const nested = all.filter(({ type }) => type === "nested").map(({ name }) => `${name}.`);
  const fields = new Map();
  for (const { name, type, aggregatable, metadata_field } of all.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (metadata_field || type === "object" || nested.some((prefix) => name.startsWith(prefix))) continue;
    const kind = kindOf(type);
    const parent = fields.get(name.slice(0, Math.max(0, name.lastIndexOf("."))));
    const exact = aggregatable && kind !== "other" ? name : null;
    if (parent && kind === "keyword") parent.exact ??= exact;
    fields.set(name, { name, type, kind, exact, within: parent?.name });
  }
  return fields;
}

/** Those that documents hold, of the given kinds or of any. */
export function fieldsOf(fields, ...kinds) {
  return [...fields.values()].filter((field) => !field.within && (!kinds.length || kinds.includes(field.kind)));
}

export function likelyTimeField(fields) {
  const names = fieldsOf(fields, "date").map(({ name }) => name);
  return names.find((name) => /^@?timestamp$/.test(name)) ?? names[0] ?? "";
}

/** A document as a map from dotted names to their values. An object that is one value, as a point is, becomes JSON. */
export function flatten(source, fields, prefix = "", flat = new Map()) {
  for (const [key, content] of Object.entries(source ?? {})) {
    const name = prefix + key;
    for (const value of [content].flat(Infinity)) {
      if (value === null) continue;
      const isObject = typeof value === "object";
      if (isObject && fields.get(name)?.kind !== "other") {
        flatten(value, fields, `${name}.`, flat);
        continue;
      }
      if (!flat.has(name)) flat.set(name, []);
      flat.get(name).push(isObject ? toJson(value) : value);
    }
  }
  return flat;
}
