// A date histogram as a chart's keys.

import { localTime } from "../core/format.js";
import { zoomTo } from "../search/scope.js";
import { bucketEnd } from "../search/time.js";

const LABEL_LENGTHS = { y: 4, M: 7, w: 10, d: 10, h: 16, m: 16, s: 19, ms: 23 };

export const timeKeys = (keys, step) => ({
  keys,
  step,
  labels: keys.map((key) => localTime(key, LABEL_LENGTHS[step.unit])),
});

/** An `onBrush` that narrows the screen's range of time to the selection. */
export const zoomer =
  ({ keys, step }) =>
  (first, last) =>
    zoomTo(keys[first], keys[last + 1] ?? bucketEnd(keys[last], step));
