// Round places for the marks on an axis.

import { intervals } from "../search/time.js";

const STRIDES = intervals(
  "1ms 10ms 100ms 1s 5s 15s 30s 1m 5m 10m 30m 1h 3h 6h 12h 1d 2d 1w 2w 1M 3M 6M 1y 2y 5y 10y 25y 100y 1000y",
);
const LABEL_CHARACTERS = 12;

/** The least of 1, 2, 5, 10, 20... that is not below `rough`. */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

/** About `count` round values, the first and the last of which enclose the range. */
export function valueTicks(min, max, count, areWhole) {
  const step = Math.max(roundStep((max - min || 1) / count), areWhole ? 1 : 0);
  const first = Math.floor(min / step);
  const length = Math.max(Math.ceil(max / step) - first, 1) + 1;
  return Array.from({ length }, (_, place) => (first + place) * step);
}

/** At most about `count` pairs of a key's place and its label. */
export function keyTicks({ keys, labels, step }, count) {
  if (step) return timeTicks(keys, step, count);
  const stride = Math.ceil(keys.length / count);
  const clipped = (label) => (label.length > LABEL_CHARACTERS ? `${label.slice(0, LABEL_CHARACTERS - 1)}…` : label);
  return labels.flatMap((label, place) => (place % stride ? [] : [[place, clipped(label)]]));
}

function timeTicks(keys, step, count) {
  const least = Math.max(step.length, (keys.at(-1) - keys[0]) / count);
  const stride = STRIDES.find(({ length }) => length >= least) ?? STRIDES.at(-1);
  const begins = (key, place) => period(key, stride) !== period(keys[place - 1] ?? key - 1, stride);
  return keys.flatMap((key, place) => (begins(key, place) || keys.length < 3 ? [[place, timeLabel(key, stride)]] : []));
}

/** The number of the stride, on the local calendar, in which a time lies. */
function period(time, { unit, count, length }) {
  const date = new Date(time);
  if (unit === "y") return Math.floor(date.getFullYear() / count);
  if (unit === "M") return Math.floor((date.getFullYear() * 12 + date.getMonth()) / count);
  return Math.floor((time - date.getTimezoneOffset() * 60_000) / length);
}

const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
const CLOCK = { hour: "2-digit", minute: "2-digit" };
const TIME_OPTIONS = {
  y: { year: "numeric" },
  M: { year: "numeric", month: "short" },
  d: { month: "short", day: "numeric" },
  m: CLOCK,
  s: { ...CLOCK, second: "2-digit" },
  ms: { minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 },
};
const formats = {};

function timeLabel(time, { unit }) {
  const isMidnight = new Date(time).setHours(0, 0, 0, 0) === time;
  const precision = { w: "d", h: isMidnight ? "d" : "m" }[unit] ?? unit;
  return (formats[precision] ??= format(TIME_OPTIONS[precision])).format(time);
}
