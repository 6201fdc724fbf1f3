// Discover: search an index, see when the hits occur, and read them.

import { fill, h } from "../core/dom.js";
import { change, go, link } from "../core/place.js";
import { pressEnded } from "../core/pointer.js";
import { Poller } from "../core/polling.js";
import { remember } from "../core/storage.js";
import { loadFields } from "../search/fields.js";
import { SearchBar } from "../search/search-bar.js";
import { likelySource, sourcePicker } from "../search/sources.js";
import { emptyState, Region } from "../widgets/states.js";
import { loadHistogram } from "./histogram.js";
import { Hits } from "./hits.js";
import { Sidebar } from "./sidebar.js";
import { summary } from "./summary.js";
import { PLAIN_VIEW, readView } from "./view.js";

const LIVE_SECONDS = 2;

export default function openDiscover(root, leaving) {
  const picker = sourcePicker(leaving, (index) => change({ index, time: null, f: null, ...PLAIN_VIEW }));
  const bar = new SearchBar(leaving, picker.element);
  const sidebar = new Sidebar(leaving);
  const results = new Region(leaving, h("div.results"));
  const hits = new Hits();
  const head = h("section.card.overview");
  const poller = new Poller(leaving);
  let known = null; // the fields of the index that was searched last
  root.append(h("h1.unseen", "Discover"), bar.element, h("div.discover", sidebar.element, results.element));

  async function openLikelySource(signal) {
    const index = await likelySource(signal);
    if (index) change({ index }, { replace: true });
    else go(link("start"), { replace: true });
  }

  async function show(params, signal) {
    const index = params.get("index");
    if (!index) return openLikelySource(signal);
    picker.show(index);
    if (known?.index !== index) {
      bar.show(params, null, false);
      sidebar.clear();
      known = null;
    }
    if (!known || known.isStale) {
      known = { index, fields: await loadFields(index, signal) };
      remember("index", index);
    }
    const view = readView(params, known.fields);
    bar.show(params, known, Boolean(view.timeField));
    sidebar.show(view);
    const [found, histogram] = await Promise.all([hits.load(view, signal), loadHistogram(view, signal)]);
    await pressEnded();
    signal.throwIfAborted();
    known.isStale = found.hasNewFields || !known.fields.size;
    fill(head, summary(view, found, leaving), found.total > 0 && histogram);
    // Left in place, the table keeps its scroll position and the user's selection.
    if (found.total && hits.element.isConnected) return undefined;
    return [head, found.total ? hits.element : h("div.card", nothingFound(view))];
  }

  return (params) =>
    poller.run(() => results.load((signal) => show(params, signal)), params.has("live") ? LIVE_SECONDS : 0);
}

function nothingFound({ query, index, timeField, scope }) {
  if (query.match_all)
    return emptyState(`${index} has no documents`, null, h("a", { href: link("start") }, "Add data"));
  const isTimed = timeField && (scope.from ?? scope.to) !== undefined;
  return emptyState("No documents match", `Try fewer words or filters${isTimed ? ", or a longer range of time" : ""}.`);
}
