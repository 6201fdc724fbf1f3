// The first visit, and any later one to add data: a file of the user's, or a sample.

import { h } from "../core/dom.js";
import { chooseFile } from "../core/files.js";
import { go, link } from "../core/place.js";
import { button } from "../widgets/controls.js";
import { attempt } from "../widgets/dialogs.js";
import { icon } from "../widgets/icons.js";
import { loadSample } from "./sample.js";
import { offerUpload } from "./upload.js";

export default function openStart(root, leaving) {
  const zone = h(
    "section.card.offer.drop-zone",
    icon("upload"),
    h("h2", "Drop a file here"),
    h("p", "CSV, TSV, NDJSON or JSON, gzipped or not. The types of its columns are found for you."),
    button("Choose a file", () => chooseFile("", offerUpload), { kind: "primary" }),
  );
  const sampleButton = button("Load sample data", async () => {
    sampleButton.disabled = true;
    sampleButton.textContent = "Loading…";
    await attempt(async () => {
      const index = await loadSample();
      if (!leaving.aborted) go(link("discover", { index }));
    });
    sampleButton.disabled = false;
    sampleButton.textContent = "Load sample data";
  });
  const sample = h(
    "section.card.offer",
    icon("chart"),
    h("h2", "Try a sample"),
    h("p", "A week of generated logs from a web shop, with a dashboard to go with them."),
    sampleButton,
  );
  const more = h(
    "p.note",
    "For large files, folders and logs as they grow, use ",
    h("code", "tamis load"),
    " and ",
    h("code", "tamis ship"),
    ".",
  );
  root.append(h("div.welcome", h("h1", "Add your data"), h("div.pair", zone, sample), more));
  acceptDrops(zone, leaving);
}

/** Anywhere in the window: beside the zone, the browser would leave the app to show the file. */
function acceptDrops(zone, signal) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    const onDrag = (event) => {
      event.preventDefault();
      zone.classList.toggle("active", type === "dragover");
      if (type === "drop") [...event.dataTransfer.files].reverse().forEach(offerUpload);
    };
    addEventListener(type, onDrag, { signal });
  }
}
