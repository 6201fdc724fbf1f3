"""Reads synonyms in the formats of Solr and WordNet."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import msgspec

Phrase = tuple[str, ...]
Rule = tuple[list[str], list[str] | None]  # texts and their replacements, or equivalent texts and None

MAX_PAIRS = 2_000_000

_SOLR_PIECE = re.compile(r"\\.|=>|.", re.DOTALL)
_WORDNET_LINE = re.compile(r"s\((\d+),\d+,'(.*)',.*")


class Replacements(msgspec.Struct):
    phrases: dict[Phrase, None] = {}  # a set that keeps its order
    keeps_original: bool = False


def solr_rules(lines: Iterable[str]) -> Iterator[Rule]:
    for line in lines:
        sides = [[""]]
        for piece in _SOLR_PIECE.findall(line):
            if piece == "=>":
                sides.append([""])
            elif piece == ",":
                sides[-1].append("")
            else:
                sides[-1][-1] += piece[-1]
        if len(sides) > 2:
            raise ValueError(f"more than one explicit mapping specified on the line [{line[:200]}]")
        texts = [[text.strip() for text in side if text.strip()] for side in sides]
        if len(sides) == 2 and not all(texts):
            raise ValueError(f"one side of the line [{line[:200]}] is empty")
        yield texts[0], texts[1] if len(sides) == 2 else None


def wordnet_rules(lines: Iterable[str]) -> Iterator[Rule]:
    for _, entries in groupby(map(_wordnet_entry, lines), key=lambda entry: entry[1]):
        yield [entry[2].replace("''", "'") for entry in entries], None


def _wordnet_entry(line: str) -> re.Match[str]:
    if not (entry := _WORDNET_LINE.fullmatch(line)):
        raise ValueError(f"the line [{line[:200]}] is not in WordNet's format")
    return entry


def replacements_of(
    rules: Iterable[Rule], analyze: Callable[[str], Phrase], expand: bool
) -> dict[Phrase, Replacements]:
    """What each phrase turns into. A text that `analyze` makes nothing of is passed over."""
    table: dict[Phrase, Replacements] = {}
    pairs = 0
    for texts, replacing in rules:
        sources = [phrase for phrase in map(analyze, texts) if phrase]
        are_equals = replacing is None and expand
        if replacing is None:
            targets = sources if expand else sources[:1]
        else:
            targets = [phrase for phrase in map(analyze, replacing) if phrase]
        if (pairs := pairs + len(sources) * len(targets)) > MAX_PAIRS:
            raise ValueError(f"the rules make more than [{MAX_PAIRS}] pairs")
        for index, source in enumerate(sources):
            if others := targets[:index] + targets[index + 1 :] if are_equals else targets:
                replacements = table.setdefault(source, Replacements())
                replacements.phrases.update(dict.fromkeys(others))
                replacements.keeps_original |= are_equals
    return table
