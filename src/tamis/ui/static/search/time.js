// Ranges of time, and the intervals that histograms cut them into.

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const DAY = 86_400_000;
const UNITS = {
  ms: [1, "millisecond"],
  s: [1000, "second"],
  m: [60_000, "minute"],
  h: [3_600_000, "hour"],
  d: [DAY, "day"],
  w: [7 * DAY, "week"],
  M: [31 * DAY, "month"],
  y: [366 * DAY, "year"],
};

function interval(text) {
  const [, digits, unit] = text.match(/(\d+)(\D+)/);
  const [count, [length, noun]] = [Number(digits), UNITS[unit]];
  return { text, count, unit, length: count * length, label: count === 1 ? noun : `${count} ${noun}s` };
}

export const intervals = (texts) => texts.split(" ").map(interval);

const BUCKETS = intervals("1ms 10ms 100ms 1s 5s 10s 30s 1m 5m 10m 30m 1h 3h 12h 1d 1w 1M 1y");

/** Milliseconds since 1970, from `now`, `now-15m` or an ISO time; undefined for an open end. */
export function instant(text) {
  if (!text) return undefined;
  const relative = text.match(/^now(?:-(\d+[smhdw]))?$/);
  const time = relative ? Date.now() - (relative[1] ? interval(relative[1]).length : 0) : Date.parse(text);
  if (Number.isNaN(time)) throw new Error(`[${text}] is not a time; give one such as now-15m or 2024-01-31T12:00Z`);
  return time;
}

/** A `date_histogram` of at most about `most` buckets, with every one from `min` to `max`. */
export function dateHistogram(field, { min, max }, most) {
  const step = BUCKETS.find(({ length }) => (max - min) / length <= most) ?? BUCKETS.at(-1);
  const date_histogram = {
    field,
    [step.length < DAY ? "fixed_interval" : "calendar_interval"]: step.text,
    time_zone: TIME_ZONE,
    extended_bounds: { min, max },
  };
  return { aggregation: { date_histogram }, step };
}

/** Where the bucket that begins at `start` ends. Days and months differ in length. */
export function bucketEnd(start, { unit, length }) {
  const date = new Date(start);
  if (unit === "y") return date.setFullYear(date.getFullYear() + 1);
  if (unit === "M") return date.setMonth(date.getMonth() + 1);
  return length < DAY ? start + length : date.setDate(date.getDate() + length / DAY);
}
