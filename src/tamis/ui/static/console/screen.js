// The console: write requests, send the one at the caret, and read the reply.

import { ROOT, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { session } from "../core/session.js";
import { jsonView } from "../widgets/code.js";
import { button, pageHead } from "../widgets/controls.js";
import { attempt, openDialog, toast } from "../widgets/dialogs.js";
import { emptyState, Region } from "../widgets/states.js";
import { draft, forgetPast, keepDraft, notePast, pastRequests } from "./history.js";
import { asCurl, findRequests, forBrowser } from "./requests.js";

const WELCOME = `# Put the caret in a request and press Ctrl+Enter.
GET /_cat/indices?v

GET /_search
{
  "size": 2,
  "query": {"match_all": {}}
}
`;

export default function openConsole(root, leaving) {
  const replies = new Region(leaving, h("section.card.replies", { "aria-label": "Reply", "aria-live": "polite" }));
  const editor = h("textarea.editor", {
    "aria-label": "Requests",
    spellcheck: "false",
    value: draft() ?? WELCOME,
    oninput: () => keepDraft(editor.value),
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(),
  });

  /** Those that the selection touches, or else the first below it. */
  function chosen() {
    const { value, selectionStart: from, selectionEnd: to } = editor;
    const remaining = findRequests(value).filter(({ end }) => end >= from);
    if (!remaining.length) throw new Error("A request starts with a method and a path, as in GET /_cluster/health");
    return remaining.filter(({ start }, place) => place === 0 || start < to);
  }

  const run = () =>
    replies.load(async (signal) => {
      const views = [];
      for (const request of chosen()) {
        notePast(editor.value.slice(request.start, request.end).trim());
        views.push(await replyTo(request, signal));
      }
      return views;
    });

  async function copyCurl() {
    const commands = chosen().map((request) => asCurl(request, ROOT, session()?.user));
    if (!navigator.clipboard) return offerText(commands.join("\n"));
    await navigator.clipboard.writeText(commands.join("\n"));
    toast("Copied.");
  }

  function append(text) {
    editor.value = `${editor.value.trimEnd()}\n\n${text}\n`.trimStart();
    keepDraft(editor.value);
    editor.focus();
  }

  const actions = [
    button("History", () => showHistory(append), { glyph: "clock" }),
    button("Copy as curl", () => attempt(copyCurl)),
    button("Send", run, { kind: "primary", glyph: "play", title: "Ctrl+Enter" }),
  ];
  editor.setSelectionRange(0, 0);
  replies.element.append(emptyState("No reply yet", "Send the request at the caret, or select several."));
  root.append(pageHead("Console", actions), h("div.pair.console", editor, replies.element));
}

async function replyTo(request, signal) {
  const { method, target, body } = forBrowser(request);
  const started = performance.now();
  const response = await send(method, target, { body, signal });
  const text = await response.text();
  const head = h(
    "div.toolbar",
    h(response.ok ? "span.badge" : "span.badge.failed", `${response.status} ${response.statusText}`),
    h("code.label", `${request.method} ${request.target}`),
    h("small", duration(Math.round(performance.now() - started))),
  );
  const isJson = response.headers.get("content-type")?.includes("json");
  return [head, isJson ? jsonView(text) : h("pre.code", { tabindex: 0 }, text)];
}

/** A page gets the clipboard only over HTTPS or on localhost. */
function offerText(text) {
  const box = h("textarea", { "aria-label": "Command", rows: 8, readonly: true, value: text });
  openDialog("Copy as curl", box, h("small", "Press Ctrl+C to copy it."));
  box.select();
}

function showHistory(onPick) {
  const closing = (action) => () => {
    dialog.close();
    action();
  };
  const entry = (text) => h("button.past", { onclick: closing(() => onPick(text)) }, h("code.clamped", text));
  const past = pastRequests();
  const content = past.length
    ? [h("div.history", past.map(entry)), h("div.actions", button("Clear history", closing(forgetPast)))]
    : emptyState("Nothing has been sent yet");
  const dialog = openDialog("History", content);
}
