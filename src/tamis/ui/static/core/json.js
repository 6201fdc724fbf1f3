// JSON in which 64-bit integers keep every digit: those that a Number would round become BigInts.

export function parseJson(text) {
  return /\d{16}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

function keepDigits(key, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
  return isRounded ? BigInt(context.source) : value;
}

export function toJson(content, indent) {
  return JSON.stringify(
    content,
    (key, value) => (typeof value === "bigint" ? JSON.rawJSON(`${value}`) : value),
    indent,
  );
}
