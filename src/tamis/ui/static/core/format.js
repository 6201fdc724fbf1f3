// Numbers, sizes and times for people, in the browser's locale and time zone.

const plain = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const precise = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 4 });

export const MISSING = "–";

export function number(value) {
  if (value == null) return MISSING;
  return (Math.abs(Number(value)) < 1 ? precise : plain).format(value);
}

export const shortNumber = (value) => compact.format(value);

export const percent = (share) => `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%`;

export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

export function bytes(size) {
  if (size == null) return MISSING;
  const power = Math.max(0, Math.floor(Math.log2(size) / 10));
  return `${precise.format(size / 1024 ** power)} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(milliseconds) {
  const units = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });
  const [unit, length] = units.find(([, each]) => milliseconds >= each) ?? ["ms", 1];
  return `${number(Math.round((milliseconds / length) * 10) / 10)} ${unit}`;
}

/** As in 2024-01-31 23:59:59.999, cut to `length` characters. */
export function localTime(time, length = 23) {
  const date = new Date(time);
  const shifted = new Date(date - date.getTimezoneOffset() * 60_000);
  return isNaN(shifted) ? String(time) : shifted.toISOString().replace("T", " ").slice(0, length);
}
