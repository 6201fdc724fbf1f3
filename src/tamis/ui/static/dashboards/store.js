// Dashboards, as documents of a hidden index and as files.

import { call, get, path } from "../core/api.js";
import { download } from "../core/files.js";
import { readPanel } from "./panel.js";

const INDEX = ".tamis-dashboards";
const DEFINITION = {
  settings: { hidden: true, auto_expand_replicas: "0-1" },
  mappings: { dynamic: false },
};
const FORMAT = 1;
const MOST_DASHBOARDS = 10_000;
const MOST_PANELS = 100;
const LARGEST_FILE = 1 << 20;

/** The parameters of a dashboard's address that it can keep as its defaults. */
export const VIEW_PARAMS = ["q", "f", "from", "to", "refresh"];

/** What is stored and exported. `view` is a query string of VIEW_PARAMS. */
function documentOf({ format = FORMAT, title, view = "", panels = [] }) {
  if (format !== FORMAT) throw new Error(`The dashboard is in format ${format}; this release reads format ${FORMAT}.`);
  if (typeof title !== "string" || !title.trim()) throw new Error("A dashboard must have a name.");
  if (!Array.isArray(panels) || panels.length > MOST_PANELS) {
    throw new Error(`A dashboard has a list of at most ${MOST_PANELS} panels.`);
  }
  return { format, title: title.trim(), view: String(view), panels: panels.map(readPanel) };
}

const find = (size, signal) => get(`/${INDEX}/_search?size=${size}&ignore_unavailable=true`, signal);

export async function listDashboards(signal) {
  const { hits } = await find(MOST_DASHBOARDS, signal);
  const entry = ({ _id, _source }) => ({ id: _id, title: `${_source.title}`, size: _source.panels?.length ?? 0 });
  return hits.hits.map(entry).sort((a, b) => a.title.localeCompare(b.title));
}

export async function loadDashboard(id, signal) {
  const found = await get(path`/${INDEX}/_doc/${id}`, signal).catch(reworded(404, "There is no such dashboard."));
  return { ...documentOf(found._source), id, version: versionOf(found) };
}

/** Returns the new dashboard's id. */
export async function createDashboard(dashboard) {
  const content = documentOf(dashboard);
  if (!(await find(0))._shards.total) await call("PUT", `/${INDEX}`, DEFINITION);
  return (await call("POST", `/${INDEX}/_doc?refresh=true`, content))._id;
}

/** Fails if someone else has changed it since it was loaded. Returns it as saved. */
export async function saveDashboard(dashboard) {
  const [number, term] = dashboard.version.split("-");
  const target = path`/${INDEX}/_doc/${dashboard.id}?refresh=true&if_seq_no=${number}&if_primary_term=${term}`;
  const conflict = reworded(409, "Someone else has changed this dashboard. Reload the page to see their version.");
  return { ...dashboard, version: versionOf(await call("PUT", target, documentOf(dashboard)).catch(conflict)) };
}

export const deleteDashboard = (id) => call("DELETE", path`/${INDEX}/_doc/${id}?refresh=true`);

export function exportDashboard(dashboard) {
  download(`${dashboard.title}.json`, [JSON.stringify(documentOf(dashboard), null, 2)], "application/json");
}

export async function importDashboard(file) {
  const refusal = (cause) => new Error(`${file.name} is not an exported dashboard: ${cause}`);
  if (file.size > LARGEST_FILE) throw refusal("it is larger than 1 MB.");
  const content = await new Response(file).json().catch((error) => Promise.reject(refusal(error.message)));
  if (!content?.format) throw refusal("it names no format.");
  return createDashboard(content);
}

const versionOf = ({ _seq_no, _primary_term }) => `${_seq_no}-${_primary_term}`;

const reworded = (status, message) => (error) => Promise.reject(error.status === status ? new Error(message) : error);
