"""Filters that add or substitute synonyms, and the one that makes a graph of tokens fit for an index."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from tamis.analysis.batches import compacted, decoded, filter_stretches
from tamis.analysis.components import TokenFilter
from tamis.analysis.files import name_of_set
from tamis.analysis.parameters import Parameters
from tamis.analysis.synonym_rules import Phrase, Replacements, replacements_of, solr_rules, wordnet_rules
from tamis.analysis.tokens import Token, TokenBatch, TokenStream
from tamis.errors import IllegalArgumentError

_TYPE = "SYNONYM"


class SynonymFilter(TokenFilter):
    """At each token the longest rule wins, and matching goes on after its last word."""

    multiplies = True

    def __init__(self, parameters: Parameters) -> None:
        self.is_updateable = parameters.flag("updateable")
        self._is_lenient = parameters.flag("lenient", self.is_updateable)
        self._expand = parameters.flag("expand", True)
        self._read_rules = parameters.choose("format", "solr", {"solr": solr_rules, "wordnet": wordnet_rules})
        self._lines = [line for line in self._given_lines(parameters) if line and line[0] != "#"]
        self._table: dict[Phrase, Replacements] = {}
        self._beginnings: set[Phrase] = set()

    def _given_lines(self, parameters: Parameters) -> list[str]:
        if "synonyms_set" not in parameters:
            return parameters.lines("synonyms", required=True, splits=False)
        if not self.is_updateable:
            raise parameters.invalid("can use a [synonyms_set] only at search time: set [updateable] to true")
        return parameters.file_text("synonyms_set", name_of_set).splitlines()

    def following(self, analyze: Callable[[str], list[Token]]) -> Self:
        """A copy whose rules have been through the steps that come before it in a chain."""
        bound = copy(self)
        try:
            rules = self._read_rules(self._lines)
            bound._table = table = replacements_of(rules, lambda text: self._phrase(text, analyze(text)), self._expand)
        except ValueError as problem:
            raise IllegalArgumentError(f"failed to build synonyms of filter [{self.name}]: {problem}") from None
        bound._beginnings = {phrase[:length] for phrase in table for length in range(1, len(phrase) + 1)}
        bound.context_free = all(len(each) == 1 for source in table for each in (source, *table[source].phrases))
        return bound

    def _phrase(self, text: str, tokens: list[Token]) -> Phrase:
        if tokens and all(token.position == index and token.term for index, token in enumerate(tokens)):
            return tuple(token.term for token in tokens)
        if self._is_lenient:
            return ()
        outcome = (
            "analyzed to a token with position increment != 1" if tokens else "was completely eliminated by analyzer"
        )
        raise ValueError(f"term: {text} {outcome}")

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        self._substitute(self._matches(originals), stream)

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        """Only the tokens from where a rule's first two words stand go through `apply`."""
        if self.context_free:
            return super().apply_all(batch)
        batch, (reaches, second_words) = compacted(batch), self._outline
        terms, ids = decoded(batch.terms), batch.term_ids
        may_start = np.array([(term,) in self._table for term in terms], bool)[ids]
        may_start[:-1] |= np.array([term in second_words for term in terms], bool)[ids[1:]]
        lengths = np.array([reaches.get(term, 0) for term in terms], np.int64)[ids] * may_start
        return filter_stretches(batch, terms, lengths, self.apply)

    @cached_property
    def _outline(self) -> tuple[dict[str, int], set[str]]:
        """How many tokens the rules that start with a word can touch, and the second words of all rules."""
        reaches: dict[str, int] = {}
        for source, found in self._table.items():
            reaches[source[0]] = max(reaches.get(source[0], 0), len(source), *map(len, found.phrases))
        return reaches, {source[1] for source in self._table if len(source) > 1}

    @abstractmethod
    def _substitute(self, matches: Iterator[tuple[list[Token], Replacements | None]], stream: TokenStream) -> None: ...

    def _matches(self, tokens: list[Token]) -> Iterator[tuple[list[Token], Replacements | None]]:
        """Every token once: with the others of its match, or alone."""
        start = 0
        while start < len(tokens):
            phrase: Phrase = ()
            length, found = 1, None
            for index in range(start, len(tokens)):
                if (phrase := (*phrase, tokens[index].term)) not in self._beginnings:
                    break
                if phrase in self._table:
                    length, found = len(phrase), self._table[phrase]
            yield tokens[start : start + length], found
            start += length


class StackedSynonyms(SynonymFilter):
    """Lays the words of a synonym over the tokens from its match on, so longer ones overlap what follows."""

    def _substitute(self, matches: Iterator[tuple[list[Token], Replacements | None]], stream: TokenStream) -> None:
        slots: list[tuple[Token, bool]] = []  # each token, and whether it stays
        overlays: dict[int, list[tuple[str, int | None, int]]] = defaultdict(list)  # term, end offset, length
        for words, found in matches:
            stays = found is None or found.keeps_original
            for phrase in found.phrases if found else ():
                end, length = (words[-1].end_offset, len(words) if stays else 1) if len(phrase) == 1 else (None, 1)
                for index, term in enumerate(phrase, len(slots)):
                    overlays[index].append((term, end, length))
            slots += [(word, stays) for word in words]
        for _ in range(len(slots), max(overlays, default=0) + 1 if overlays else 0):
            last = slots[-1][0]
            slots.append((Token("", last.position + 1, last.start_offset, last.end_offset), False))
            stream.position_end = max(stream.position_end, last.position + 2)
        closed = 0
        for index, (token, stays) in enumerate(slots):
            token.position = max(token.position - closed, stream.tokens[-1].position if stream.tokens else 0)
            if stays:
                stream.add(token)
            elif index not in overlays:
                closed += token.position > stream.tokens[-1].position
            for term, end, length in overlays.get(index, ()):
                stream.add(Token(term, token.position, token.start_offset, end or token.end_offset, _TYPE, length))
        stream.note_shift(-closed)


class SynonymGraph(SynonymFilter):
    """Gives each synonym a path of its own, from the position before its match to the one after."""

    _flattens = False

    def apply(self, stream: TokenStream) -> None:
        super().apply(stream)
        if self._flattens:
            FlattenGraph().apply(stream)

    def flattened(self) -> Self:
        both = copy(self)
        both._flattens = not self.context_free  # single words make no graph
        return both

    def _substitute(self, matches: Iterator[tuple[list[Token], Replacements | None]], stream: TokenStream) -> None:
        shift, steps = 0, list[tuple[int, int]]()
        for words, found in matches:
            if found is None:
                words[0].position += shift
                stream.add(words[0])
                continue
            span = words[0].start_offset, words[-1].end_offset
            paths = [[Token(term, 0, *span, _TYPE) for term in phrase] for phrase in found.phrases]
            if found.keeps_original:
                paths.append(words)
            start, last_before = words[0].position + shift, words[-1].position
            end = start + 1 + sum(len(path) - 1 for path in paths)
            inner_nodes = iter(range(start + 1, end))
            for path in paths:
                nodes = [start, *(next(inner_nodes) for _ in path[1:]), end]
                for index, token in enumerate(path):
                    token.position, token.position_length = nodes[index], nodes[index + 1] - nodes[index]
                steps += pairwise(nodes)
            for token in sorted((token for path in paths for token in path), key=lambda token: token.position):
                stream.add(token)
            shift = end - 1 - last_before
        stream.note_shift(shift)
        stream.path_steps += steps


class FlattenGraph(TokenFilter):
    """Puts parallel paths on top of one another: a node's new position is the length of the longest path to it."""

    def apply(self, stream: TokenStream) -> None:
        steps = [(token.position, token.position + token.position_length) for token in stream.tokens]
        if not steps and not stream.path_steps:
            return
        depths = _depths(steps + stream.path_steps)
        starts: dict[int, int] = {}
        ends: dict[int, int] = {}
        for token in stream.tokens:
            start, end = depths[token.position], depths[token.position + token.position_length]
            token.position, token.position_length = start, end - start
            starts[start] = max(starts.get(start, 0), token.start_offset)
            ends[end] = min(ends.get(end, token.end_offset), token.end_offset)
        stream.tokens.sort(key=lambda token: token.position)
        offset = 0
        for token in stream.tokens:
            token.start_offset = offset = max(offset, starts[token.position])
            token.end_offset = max(offset, ends[token.position + token.position_length])
        stream.position_end = max(depths.values()) + max(stream.position_end - max(depths), 0)
        stream.path_steps = []


def _depths(steps: list[tuple[int, int]]) -> dict[int, int]:
    """The longest path to each node. Where a path breaks off or starts anew, a removed token led to the next node."""
    starts, ends = {start for start, _ in steps}, {end for _, end in steps}
    first = min(starts)
    holes = [(node, node + 1) for node in range(first, max(ends)) if node not in starts or node + 1 not in ends]
    depths = {first: first}
    for start, end in sorted(steps + holes):
        depths[end] = max(depths.get(end, 0), depths[start] + 1)
    return depths
