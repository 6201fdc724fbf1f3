// The button that shows the range of time, and the choices behind it.

import { h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { change } from "../core/place.js";
import { button, input, labelled } from "../widgets/controls.js";
import { ask } from "../widgets/dialogs.js";
import { instant } from "./time.js";

const PRESETS = new Map([
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
  ["now-365d", "Last year"],
  [null, "All time"],
]);

export function timePicker(params) {
  const [from, to] = [params.get("from"), params.get("to")];
  const endsNow = !to || (from && to === "now");
  const label = (endsNow && PRESETS.get(from)) || `${shown(from, "the start")} → ${shown(to, "the end")}`;
  return button(label, () => choose(from, to), { glyph: "clock", title: "Time range", class: "time-picker" });
}

const shown = (time, open) => (time ? localTime(time, 19).replace(/:00$/, "") : open);

function choose(from, to) {
  const preset = ([start, label]) =>
    button(label, () => {
      dialog.close();
      change({ from: start, to: start && "now" });
    });
  const end = (label, name, time) => {
    const value = time && localTime(instant(time), 19);
    return labelled(label, input({ type: "datetime-local", step: 1, name, value }));
  };
  const dialog = ask({
    title: "Time range",
    content: [h("div.presets", [...PRESETS].map(preset)), h("div.row", end("From", "from", from), end("To", "to", to))],
    verb: "Apply",
    act(values) {
      const [start, stop] = [values.from, values.to].map((text) => (text ? new Date(text).toISOString() : null));
      if (start && stop && start >= stop) throw new Error("The range must begin before it ends.");
      change({ from: start, to: stop });
    },
  });
}
