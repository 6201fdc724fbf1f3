"""The spellcheck component. Its dictionary is a field's terms."""

import re
from typing import Any

from tamis.api.solr.params import Params
from tamis.api.solr.select.queries import Queries
from tamis.api.solr.select.searching import Searching
from tamis.search.suggest import Entry
from tamis.settings import values

SPELLCHECK_PARAMS = (
    "spellcheck",
    *(f"spellcheck.{name}" for name in ("q", "dictionary", "count", "accuracy", "onlyMorePopular", "extendedResults")),
    *(f"spellcheck.{name}" for name in ("collate", "collateExtendedResults", "maxCollations", "maxCollationTries")),
    *(f"spellcheck.{name}" for name in ("build", "reload")),  # the dictionary is always up to date
)
_NO_WORDS = re.compile(r"\{![^}]*\}|[\w.]+:|[\[{][^\]}]*[\]}]|\b(?:AND|OR|NOT)\b|[~^][\d.]*|\w*[*?][\w*?]*")


async def spellcheck(searching: Searching, matches: int) -> dict[str, Any]:
    params = searching.params
    text = params.text("spellcheck.q") or params.text("q")
    words = text if "spellcheck.q" in params else _NO_WORDS.sub(lambda found: " " * len(found[0]), text)
    entries = [entry for entry in await _suggest(searching, words) if entry.options]
    is_extended = params.flag("spellcheck.extendedResults")
    section = {
        "suggestions": params.named_list((_typed(text, each), _suggestion(each, is_extended)) for each in entries)
    }
    if is_extended:
        section["correctlySpelled"] = bool(matches) and not entries
    if params.flag("spellcheck.collate"):
        collations = await _collations(searching, text, entries) if entries else []
        section["collations"] = params.named_list(("collation", each) for each in collations)
    return section


async def _suggest(searching: Searching, words: str) -> list[Entry]:
    params, name = searching.params, searching.params.text("spellcheck.dictionary", "default")
    if name == "default":
        name = (params.names("qf") or searching.queries.default_fields(params))[0].partition("^")[0]
    searching.queries.field(name)
    if not words.strip() or not all(index.mapping.field(name) for index in searching.indices):
        return []
    suggester = {
        "field": name,
        "size": params.count("spellcheck.count", 1),
        "accuracy": params.value("spellcheck.accuracy", values.number(0, 1), 0.5),
        "suggest_mode": "popular" if params.flag("spellcheck.onlyMorePopular") else "missing",
    }
    body = {"size": 0, "suggest": {"spelling": {"text": words, "term": suggester}}}
    [entries] = (await searching.run(body)).page.suggestions
    if searching.indices[0].shard_count == len(searching.indices) == 1 or suggester["suggest_mode"] == "popular":
        return entries
    return await _unknown_everywhere(searching, name, entries)


async def _unknown_everywhere(searching: Searching, field: str, entries: list[Entry]) -> list[Entry]:
    """A shard suggests for a word that it lacks, though another may have it."""
    unknown = []
    for entry in (entry for entry in entries if entry.options):
        if not (await searching.run({"size": 0, "query": {"term": {field: entry.text}}})).page.total:
            unknown.append(entry)
    return unknown


def _suggestion(entry: Entry, is_extended: bool) -> dict[str, Any]:
    options = [{"word": option.text, "freq": option.freq} if is_extended else option.text for option in entry.options]
    place = {"startOffset": entry.offset, "endOffset": entry.offset + entry.length}
    return {"numFound": len(options), **place, "suggestion": options}


async def _collations(searching: Searching, text: str, entries: list[Entry]) -> list[Any]:
    """The text with each word's best correction, then with its second best. With tries, only those that have hits."""
    params, collations = searching.params, []
    tries, most = params.count("spellcheck.maxCollationTries", 0), params.count("spellcheck.maxCollations", 1)
    for rank in range(min(tries or most, max(len(entry.options) for entry in entries))):
        corrections = [(entry, entry.options[min(rank, len(entry.options) - 1)].text) for entry in entries]
        corrected, hits = _corrected(text, corrections), 0
        if tries:
            query = Queries(searching.indices, params.under(Params(q=[corrected]))).main()
            hits = (await searching.run({"size": 0, "query": searching.filtered(query)})).page.total
        if hits or not tries:
            changes = params.named_list((_typed(text, entry), word) for entry, word in corrections)
            extended = {"collationQuery": corrected, "hits": hits, "misspellingsAndCorrections": changes}
            collations.append(extended if params.flag("spellcheck.collateExtendedResults") else corrected)
    return collations[:most]


def _typed(text: str, entry: Entry) -> str:
    """Offsets count UTF-16 units."""
    return text.encode("utf-16-le")[2 * entry.offset : 2 * (entry.offset + entry.length)].decode("utf-16-le")


def _corrected(text: str, corrections: list[tuple[Entry, str]]) -> str:
    units = bytearray(text.encode("utf-16-le"))
    for entry, word in sorted({entry.offset: (entry, word) for entry, word in corrections}.values(), key=_from_the_end):
        units[2 * entry.offset : 2 * (entry.offset + entry.length)] = word.encode("utf-16-le")
    return units.decode("utf-16-le")


def _from_the_end(correction: tuple[Entry, str]) -> int:
    return -correction[0].offset
