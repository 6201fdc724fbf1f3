// The work under way in the cluster.

import { call, get, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { button } from "../widgets/controls.js";
import { ask } from "../widgets/dialogs.js";
import { emptyState } from "../widgets/states.js";
import { table } from "../widgets/table.js";

const MOST_TASKS = 50;

export async function loadTasks(signal) {
  const { tasks } = await get("/_tasks?detailed=true&group_by=none", signal);
  const longest = tasks
    .filter(({ action }) => !action.includes(":monitor/"))
    .sort((a, b) => b.running_time_in_nanos - a.running_time_in_nanos);
  if (!longest.length) return emptyState("Nothing is running", "Searches, reindexing and other long work show here.");
  const columns = [
    ["Task", ({ action, description }) => [action, h("div.note.clamped", description)]],
    ["Running for", (task) => duration(task.running_time_in_nanos / 1e6), "figure"],
    [
      h("span.unseen", "Actions"),
      (task) => task.cancellable && !task.cancelled && button("Cancel", () => cancel(task)),
    ],
  ];
  return table(columns, longest.slice(0, MOST_TASKS));
}

function cancel({ node, id, action, description }) {
  ask({
    title: "Stop this task?",
    content: [h("p", action), h("p.note.clamped", description)],
    verb: "Stop it",
    kind: "danger",
    act: () => call("POST", path`/_tasks/${node}:${id}/_cancel`),
  });
}
