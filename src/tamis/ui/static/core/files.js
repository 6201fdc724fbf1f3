// Files to and from the user's disk.

import { h } from "./dom.js";

const DOWNLOAD_MILLISECONDS = 60_000;

export function download(name, parts, type) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
}

export function chooseFile(accept, onChosen) {
  h("input", { type: "file", accept, onchange: (event) => onChosen(event.target.files[0]) }).click();
}
