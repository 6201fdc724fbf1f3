// The analyzer playground: what each step of an analyzer makes of a text.

import { call, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { change } from "../core/place.js";
import { input, labelled, pageHead, select, suggesting } from "../widgets/controls.js";
import { emptyState, Region } from "../widgets/states.js";

const PAUSE_MILLISECONDS = 150;
const MODES = { chain: "A chain of steps", analyzer: "A named analyzer", field: "A field's analyzer" };
const DEFAULTS = {
  text: "The <b>Quick</b> Brown Foxes jumped over the lazy dogs at the café.",
  mode: "chain",
  index: "",
  char_filter: "html_strip",
  tokenizer: "standard",
  filter: "lowercase, asciifolding, stop, porter_stem",
  analyzer: "english",
  field: "",
};
const ANALYZERS = ["standard", "simple", "whitespace", "keyword", "stop", "english", "french", "german", "spanish"];
const TOKENIZERS = [
  "standard",
  "whitespace",
  "letter",
  "keyword",
  "ngram",
  "edge_ngram",
  "uax_url_email",
  "path_hierarchy",
];

export default function openAnalyzer(root, leaving) {
  const steps = new Region(leaving, h("div.steps"));
  const list = "Names, parted by commas.";
  const ofMode = (mode, ...fields) => h("div.contents", { "data-mode": mode }, fields);
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    const apply = () => leaving.aborted || change(Object.fromEntries(new FormData(choices)), { replace: true });
    timer = setTimeout(apply, PAUSE_MILLISECONDS);
  };
  const choices = h(
    "form.card.choices",
    { oninput },
    labelled("Text", h("textarea", { name: "text", rows: 4 })),
    labelled("Analyze with", select(Object.entries(MODES), { name: "mode" })),
    ofMode(
      "chain",
      labelled("Character filters", input({ name: "char_filter" }), list),
      labelled("Tokenizer", suggesting(TOKENIZERS, { name: "tokenizer" })),
      labelled("Token filters", h("textarea", { name: "filter", rows: 2, spellcheck: "false" }), list),
    ),
    ofMode("analyzer", labelled("Analyzer", suggesting(ANALYZERS, { name: "analyzer" }))),
    ofMode("field", labelled("Field", input({ name: "field" }))),
    labelled("Index", input({ name: "index" }), "For its fields, and the analyzers and steps that it defines."),
  );
  root.append(pageHead("Analyzer playground"), h("div.visualize", choices, steps.element));

  return (params) => {
    const wanted = { ...DEFAULTS, ...Object.fromEntries(params) };
    for (const control of choices.elements) control.value = wanted[control.name];
    for (const group of choices.querySelectorAll("[data-mode]")) group.hidden = group.dataset.mode !== wanted.mode;
    steps.load((signal) => analyze(wanted, signal));
  };
}

async function analyze({ text, mode, index, char_filter, tokenizer, filter, analyzer, field }, signal) {
  if (!text) return h("div.card", emptyState("Type a text to analyze"));
  if (mode === "field" && !(index && field)) return h("div.card", emptyState("Name a field and its index"));
  const names = (list) => list.split(/[\s,]+/).filter(Boolean);
  const chain = { char_filter: names(char_filter), tokenizer, filter: names(filter) };
  const request = { text, explain: true, ...{ chain, analyzer: { analyzer }, field: { field } }[mode] };
  const { detail } = await call("POST", index ? path`/${index}/_analyze` : "/_analyze", request, signal);
  const stages = detail.analyzer ? [detail.analyzer] : [detail.tokenizer, ...(detail.tokenfilters ?? [])];
  const kindOf = (place) => (detail.analyzer ? "analyzer" : place ? "token filter" : "tokenizer");
  return [
    detail.charfilters?.map(({ name, filtered_text }) => step(name, "character filter", h("code", filtered_text))),
    stages.map(({ name, tokens }, place) =>
      step(name, `${kindOf(place)} · ${counted(tokens.length, "token")}`, chips(tokens, stages[place - 1]?.tokens)),
    ),
  ];
}

const step = (name, note, content) =>
  h("section.card", { "aria-label": name }, h("div.toolbar", h("h2", name), h("small", note)), content);

/** Those that the step has made or changed stand out. */
function chips(tokens, earlier = tokens) {
  const identity = ({ token, start_offset }) => `${start_offset} ${token}`;
  const unchanged = new Set(earlier.map(identity));
  const chip = (each) => {
    const title = `Position ${each.position}, characters ${each.start_offset} to ${each.end_offset}, ${each.type}`;
    const selector = unchanged.has(identity(each)) ? "li.token" : "li.token.changed";
    return h(selector, { title }, h("code", each.token), h("small", each.position));
  };
  return h("ul.tokens", tokens.map(chip));
}
