// The line above the hits: how many there are, and what can be done with them.

import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { change } from "../core/place.js";
import { fieldsOf } from "../search/fields.js";
import { button, select } from "../widgets/controls.js";
import { exportCsv } from "./export.js";

export function summary(view, { total, took }, leaving) {
  const { fields, timeField, isLive, sort, scope } = view;
  const dates = fieldsOf(fields, "date").map(({ name }) => name);
  const isRanked = sort.name === "_score";
  const timeChoice = select([...dates, ["", "No time field"]], {
    "aria-label": "Time field",
    title: "Time field",
    value: timeField,
    onchange: (event) => change({ time: event.target.value, sort: null }),
  });
  const rank = () => change({ sort: isRanked ? null : "-_score", live: null });
  const follow = () => change(isLive ? { live: null } : { live: "on", to: null, sort: null });
  return h(
    "div.toolbar",
    h("p.total", { role: isLive ? null : "status" }, h("strong", counted(total, "hit")), h("small", ` in ${took} ms`)),
    dates.length > 0 && timeChoice,
    Boolean(scope.text && (timeField || !isRanked)) && button("Best first", rank, { "aria-pressed": `${isRanked}` }),
    Boolean(timeField) && button("Live", follow, { glyph: "play", "aria-pressed": `${isLive}` }),
    button("Export CSV", () => exportCsv(view, leaving), { glyph: "download", disabled: !total }),
  );
}
