// Saves all the hits of a search as CSV, as they stood when the export began.

import { call, path, whole } from "../core/api.js";
import { h } from "../core/dom.js";
import { download } from "../core/files.js";
import { counted, number } from "../core/format.js";
import { flatten } from "../search/fields.js";
import { attempt, openDialog, toast } from "../widgets/dialogs.js";
import { BYTE_ORDER_MARK, csvRow } from "./csv.js";
import { sortOf } from "./view.js";

const BATCH = 5000;
const KEEP_ALIVE = "2m";
const NEWLINE = "\r\n";

export function exportCsv(view, leaving) {
  const cancelling = new AbortController();
  const [bar, status] = [h("progress"), h("p", "Starting…")];
  const dialog = openDialog("Export CSV", bar, status, h("small", "Close this to cancel."));
  dialog.addEventListener("close", () => cancelling.abort());
  return attempt(async () => {
    const sheet = new Sheet(view);
    try {
      for await (const { hits, total } of batches(view, AbortSignal.any([leaving, cancelling.signal]))) {
        sheet.add(hits);
        bar.value = sheet.rows / total.value;
        status.textContent = `${number(sheet.rows)} of ${counted(total.value, "row")}`;
      }
    } finally {
      dialog.close();
    }
    download(`${view.index.replace(/[^\p{L}\p{N}._-]+/gu, "_")}.csv`, await sheet.parts(), "text/csv");
    toast(`Exported ${counted(sheet.rows, "row")}.`);
  });
}

async function* batches(view, signal) {
  const request = { size: BATCH, query: view.query, sort: sortOf(view) };
  let reply = await call("POST", path`/${view.index}/_search?scroll=${KEEP_ALIVE}`, request, signal);
  try {
    while (whole(reply).hits.hits.length) {
      yield reply.hits;
      reply = await call("POST", "/_search/scroll", { scroll: KEEP_ALIVE, scroll_id: reply._scroll_id }, signal);
    }
  } finally {
    call("DELETE", "/_search/scroll", { scroll_id: reply._scroll_id }).catch(() => {}); // it expires anyway
  }
}

/** Without chosen columns, there is one for each field that any hit has, so they are known only at the end. */
class Sheet {
  rows = 0;
  #batches = []; // in blobs, which the browser may move out of memory

  constructor({ columns, timeField, fields }) {
    this.fields = fields;
    this.grows = !columns.length;
    this.names = new Set([timeField, ...columns].filter(Boolean));
  }

  add(hits) {
    const documents = hits.map((hit) => flatten(hit._source, this.fields));
    if (this.grows) for (const values of documents) for (const name of values.keys()) this.names.add(name);
    const names = [...this.names];
    const lines = documents.map((values) => csvRow(names.map((name) => values.get(name)?.join(", ") ?? "")) + NEWLINE);
    const lengths = Uint32Array.from(lines, (line) => line.length);
    this.#batches.push({ blob: new Blob([lines.join("")]), lengths, width: names.length });
    this.rows += hits.length;
  }

  async parts() {
    const parts = [BYTE_ORDER_MARK, csvRow([...this.names]), NEWLINE];
    for (const batch of this.#batches) parts.push(await padded(batch, this.names.size));
    return parts;
  }
}

/** A batch's lines, with empty cells for the columns that came after it. */
async function padded({ blob, lengths, width }, fullWidth) {
  if (width === fullWidth) return blob;
  const [text, ending] = [await textOf(blob), ",".repeat(fullWidth - Math.max(width, 1)) + NEWLINE];
  let end = 0;
  const lines = Array.from(lengths, (length) => text.slice(end, (end += length) - NEWLINE.length) + ending);
  return new Blob([lines.join("")]);
}

const textOf = async (blob) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(await blob.arrayBuffer());
