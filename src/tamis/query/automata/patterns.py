"""The automata of wildcard patterns and of misspellings."""

import re
from itertools import takewhile

import numpy as np

from tamis.native import Bytes
from tamis.query.automata.automaton import LAST_CODE_POINT, Automaton, Draft
from tamis.query.automata.subsets import EPSILON, MAX_STEPS

_PIECE = re.compile(r"\*+|\\?.", re.DOTALL)
_SYNTAX = re.compile(r"[*?\\]")


def literally(text: str) -> str:
    """The wildcard pattern that only this text fits."""
    return _SYNTAX.sub(r"\\\g<0>", text)


def wildcard(pattern: str, ignore_case: bool = False) -> Automaton:
    """`*` is any text, `?` any character, and a backslash escapes."""
    draft, state, pieces = Draft(), 0, _PIECE.findall(pattern)
    for piece in pieces:
        if piece[0] == "*":
            draft.read(state, state)
        elif piece == "?":
            draft.read(state, state := draft.new_state())
        else:
            draft.read_character(state, state := draft.new_state(), piece[-1], ignore_case)
    draft.labels[state] = 0
    automaton = draft.determinize()
    automaton.sample = _as_sample("".join(piece[-1] for piece in pieces if piece[0] not in "*?"))
    if pattern.startswith("*") and not ignore_case:
        ending = takewhile(lambda piece: piece[0] not in "*?", reversed(pieces))
        automaton.ending = _as_sample("".join(piece[-1] for piece in ending)[::-1])
    return automaton


def levenshtein(text: str, max_edits: int, prefix_length: int = 0, transpositions: bool = True) -> Automaton:
    """Accepts what lies within `max_edits` of the text, none of them in its prefix, and labels it with their number.

    State `place * levels + edits` has used up that much of the text with that many edits.
    """
    points, levels = list(map(ord, text)), max_edits + 1
    draft = Draft((len(points) + 1) * levels)
    draft.labels[-levels:] = range(levels)
    edges = draft.edges
    for place, point in enumerate(points):
        for state in range(place * levels, (place + 1) * levels):
            edges += state, point, point, state + levels
    for place in range(min(prefix_length, len(points)), len(points) + 1):
        for state in range(place * levels, place * levels + max_edits):
            edges += state, 0, LAST_CODE_POINT, state + 1  # an insertion
            if place < len(points):
                edges += state, 0, LAST_CODE_POINT, state + levels + 1  # a substitution
                edges += state, EPSILON, EPSILON, state + levels + 1  # a deletion
            if transpositions and place + 1 < len(points):
                first, second, halfway = points[place], points[place + 1], draft.new_state()
                edges += state, second, second, halfway, halfway, first, first, state + 2 * levels + 1
    automaton = draft.determinize(MAX_STEPS)
    automaton.sample, automaton.is_whole, automaton.max_edits = _as_sample(text), True, max_edits
    return automaton


def _as_sample(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8)
