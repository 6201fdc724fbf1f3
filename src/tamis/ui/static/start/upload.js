// Sends a file to the node's loader, and shows what became of it.

import { contentOf, get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { go, link } from "../core/place.js";
import { button, input, labelled, select, suggesting } from "../widgets/controls.js";
import { ask, openDialog, toast } from "../widgets/dialogs.js";

const LARGEST_FILE = 100 << 20; // a node's default limit on a request
const AUTOMATIC = ["", "Automatic"];
const LABELS = {
  separator: "Separator",
  "header-line": "Header line",
  decimal: "Decimal mark",
  dates: "Dates",
  encoding: "Encoding",
  id: "Id field",
};
const OPTION = new RegExp(`--(${Object.keys(LABELS).join("|")})\\b`, "g");

/** The loader's messages name the options of `tamis load`. */
const inOurWords = (message) => message.replace(OPTION, (_, name) => `“${LABELS[name]}”`);

export function offerUpload(file) {
  const options = h("details", h("summary", "Options"), optionFields());
  const name = file.name
    .toLowerCase()
    .replace(/(\.\w+)?(\.gz)?$/, "")
    .replace(/[^\p{L}\p{N}]+/gu, "-");
  ask({
    title: `Load ${file.name}`,
    content: [labelled("Index", input({ name: "index", value: name.replace(/^-|-$/g, ""), required: true })), options],
    verb: "Load",
    async act({ index, appends, ...chosen }) {
      try {
        if (!appends && (await exists(index))) {
          options.open = true;
          throw new Error(`${index} exists. Choose another name, or allow adding to it.`);
        }
        report(index, await upload(file, index, chosen));
      } catch (error) {
        options.open ||= inOurWords(error.message) !== error.message;
        throw Object.assign(error, { message: inOurWords(error.message) });
      }
    },
  });
}

function optionFields() {
  const separators = [AUTOMATIC, [",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"]];
  const dates = [AUTOMATIC, ["dmy", "dmy: day first"], ["mdy", "mdy: month first"]];
  return h(
    "div.row",
    labelled(LABELS.separator, select(separators, { name: "separator" })),
    labelled(LABELS["header-line"], input({ name: "header_line", type: "number", min: 1, placeholder: "Automatic" })),
    labelled(LABELS.decimal, select([AUTOMATIC, [".", "Point"], [",", "Comma"]], { name: "decimal" })),
    labelled(LABELS.dates, select(dates, { name: "dates" })),
    labelled(
      LABELS.encoding,
      suggesting(["windows-1252", "shift_jis", "gb18030"], { name: "encoding", placeholder: "UTF-8" }),
    ),
    labelled(LABELS.id, input({ name: "id", placeholder: "Generated ids" })),
    labelled(
      "If the index exists",
      select(
        [
          ["", "Stop"],
          ["yes", "Add to it"],
        ],
        { name: "appends" },
      ),
    ),
  );
}

async function exists(index) {
  const found = await get(path`/_resolve/index/${index}*`);
  return Object.values(found)
    .flat()
    .some(({ name }) => name === index);
}

async function upload(file, index, chosen) {
  if (file.size > LARGEST_FILE) throw new Error("The file is larger than 100 MB. Load it with the command tamis load.");
  const target = `${path`/_load/${index}`}?${new URLSearchParams({ filename: file.name, ...chosen })}`;
  return contentOf(await send("POST", target, { body: file, type: "application/octet-stream" }));
}

function report(index, { written, rejected, rejections, notes }) {
  const discover = () => go(link("discover", { index }));
  const summary = `Loaded ${counted(written, "document")} into ${index}`;
  if (written && !rejected && !notes.length) {
    discover();
    return toast(`${summary}.`);
  }
  const list = (messages) =>
    h(
      "ul.messages",
      messages.map((message) => h("li", inOurWords(message))),
    );
  openDialog(
    summary,
    notes.length > 0 && list(notes),
    rejected > 0 && [h("h3", `${counted(rejected, "row was", "rows were")} left out`), list(rejections)],
    written > 0 && h("div.actions", button("Search them", discover, { kind: "primary" })),
  ).classList.add("wide");
}
