// The dialogs that create, delete and snapshot an index.

import { call, contentOf, get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { go, link } from "../core/place.js";
import { input, labelled, select } from "../widgets/controls.js";
import { ask, toast } from "../widgets/dialogs.js";

export function createIndex() {
  const count = (name, min) => input({ name, type: "number", min, placeholder: "Default" });
  const mappings = h("textarea", {
    name: "mappings",
    rows: 5,
    placeholder: '{"properties": {"title": {"type": "text"}}}',
  });
  ask({
    title: "Create index",
    content: [
      labelled("Name", input({ name: "name", required: true })),
      h("div.row", labelled("Shards", count("shards", 1)), labelled("Replicas", count("replicas", 0))),
      labelled("Mapping", mappings, "Optional. Without it, fields get their types from the first documents."),
    ],
    verb: "Create",
    async act({ name, shards, replicas, mappings }) {
      const settings = JSON.stringify({
        number_of_shards: shards || undefined,
        number_of_replicas: replicas || undefined,
      });
      const body = `{"settings": ${settings}, "mappings": ${mappings.trim() || "{}"}}`;
      const { index } = await contentOf(await send("PUT", path`/${checked(name)}`, { body }));
      go(link("index", { name: index }));
    },
  });
}

/** One index, and not a pattern, a list or an endpoint. */
function checked(name) {
  if (/^_|[*,]/.test(name)) throw new Error("The name of an index cannot start with _ or hold * or a comma.");
  return name;
}

export function deleteIndex(name) {
  ask({
    title: `Delete ${name}?`,
    content: [
      h("p", "All its documents will be gone. This cannot be undone."),
      labelled("Type its name to confirm", input({ name: "typed", required: true })),
    ],
    verb: "Delete",
    kind: "danger",
    async act({ typed }) {
      if (typed !== name) throw new Error("That is not its name.");
      await call("DELETE", path`/${checked(name)}`);
      go(link("indices"));
      toast(`Deleted ${name}.`);
    },
  });
}

export async function takeSnapshot(index) {
  const repositories = Object.keys(await get("/_snapshot"));
  const suggestion = `${index.replace(/^\./, "")}-${localTime(Date.now(), 19).replace(/[ :]/g, "-")}`;
  const where = repositories.length
    ? labelled("Repository", select(repositories, { name: "repository" }))
    : labelled(
        "Folder",
        input({ name: "folder", required: true }),
        "There is no repository yet. Name a folder under the node's path.repo for one.",
      );
  ask({
    title: `Snapshot of ${index}`,
    content: [where, labelled("Snapshot name", input({ name: "name", value: suggestion, required: true }))],
    verb: "Take snapshot",
    async act({ repository = "backups", folder, name }) {
      if (folder) await call("PUT", path`/_snapshot/${repository}`, { type: "fs", settings: { location: folder } });
      const request = { indices: index, include_global_state: false };
      const { snapshot } = await call("PUT", path`/_snapshot/${repository}/${name}?wait_for_completion=true`, request);
      if (snapshot.state !== "SUCCESS")
        throw new Error(`It ended as ${snapshot.state}: ${snapshot.failures[0]?.reason}`);
      toast(`Snapshot ${name} is in ${repository}.`);
    },
  });
}
