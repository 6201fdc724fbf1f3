"""Patterns over Unicode properties, and their compilation into the tables of a deterministic automaton."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.analysis.unicode import ASCII_END, CODE_POINT_COUNT
from tamis.native import U8, U16

DEAD = 0  # the state from which nothing matches
START = 1
NO_RULE = 0xFF


class Pattern:
    """`a + b` is one pattern after the other, and `a | b` is either."""

    def __add__(self, other: "Pattern") -> "Pattern":
        return _Sequence((self, other))

    def __or__(self, other: "Pattern") -> "Pattern":
        return _Either(self, other)


@dataclass(frozen=True)
class OneOf(Pattern):
    """One character of a set, written as between the brackets of a class of the `regex` package."""

    members: str


@dataclass(frozen=True)
class Some(Pattern):
    """Once or more."""

    repeated: Pattern


@dataclass(frozen=True)
class _Sequence(Pattern):
    parts: tuple[Pattern, ...]


@dataclass(frozen=True)
class _Either(Pattern):
    left: Pattern
    right: Pattern


def maybe(pattern: Pattern) -> Pattern:
    return pattern | _Sequence(())


def any_number(pattern: Pattern) -> Pattern:
    return maybe(Some(pattern))


class Tables(NamedTuple):
    classes: U8  # per code point; the characters of one class belong to the same sets
    transitions: U16  # per state and class
    rules: U8  # per state: the first rule that ends there, or NO_RULE
    may_be_in_token: U8  # per pair of bytes, as `first + 256 * second`: whether `first` can then be part of a token


def compile_rules(rules: Sequence[Pattern]) -> Tables:
    graph = _Graph()
    entry = graph.new_node()
    exits = [graph.add(rule, entry) for rule in rules]
    classes, sets_of_class = _classify(sorted({members for members, _ in graph.steps.values()}))

    # The subset construction: a state is the set of nodes that the text so far can lead to.
    states = [frozenset[int](), graph.closure([entry])]
    numbers = {state: number for number, state in enumerate(states)}
    rows = []
    for state in states:
        steps = [graph.steps[node] for node in state if node in graph.steps]
        successors = [graph.closure(node for members, node in steps if members in sets) for sets in sets_of_class]
        for successor in successors:
            if successor not in numbers:
                numbers[successor] = len(states)
                states.append(successor)
        rows.append([numbers[successor] for successor in successors])

    transitions = np.array(rows, np.uint16)
    first_rules = [next((rule for rule, node in enumerate(exits) if node in state), NO_RULE) for state in states]
    accepted = np.array(first_rules, np.uint8)
    return Tables(classes, transitions, accepted, _token_bytes(transitions[:, classes[:ASCII_END]], accepted))


class _Graph:
    """A nondeterministic automaton, by Thompson's construction."""

    def __init__(self) -> None:
        self.new_node = count().__next__
        self.steps: dict[int, tuple[str, int]] = {}  # a node's one edge that reads a character
        self._jumps: dict[int, list[int]] = defaultdict(list)  # edges that read nothing

    def add(self, pattern: Pattern, before: int) -> int:
        """Returns the node that is reached by reading `pattern` from `before`."""
        start, end = self.new_node(), self.new_node()
        self._jumps[before].append(start)
        match pattern:
            case OneOf(members):
                self.steps[start] = members, end
            case Some(repeated):
                self._jumps[self.add(repeated, start)] += [start, end]
            case _Either(left, right):
                self._jumps[self.add(left, start)].append(end)
                self._jumps[self.add(right, start)].append(end)
            case _Sequence(parts):
                for part in parts:
                    start = self.add(part, start)
                self._jumps[start].append(end)
        return end

    def closure(self, nodes: Iterable[int]) -> frozenset[int]:
        pending = list(nodes)
        reached = set(pending)
        while pending:
            found = [node for node in self._jumps[pending.pop()] if node not in reached]
            reached.update(found)
            pending += found
        return frozenset(reached)


def _classify(sets: Sequence[str]) -> tuple[U8, list[set[str]]]:
    """Each code point's class, and the sets that each class is in."""
    import regex  # slow to import, and not needed once the tables are cached

    everything = np.arange(CODE_POINT_COUNT, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    memberships = np.zeros(CODE_POINT_COUNT, np.int64)
    for bit, members in enumerate(sets):
        for run in regex.finditer(f"[{members}]+", everything, regex.VERSION1):
            memberships[run.start() : run.end()] |= 1 << bit
    distinct = np.unique(memberships)
    sets_of_class = [{members for bit, members in enumerate(sets) if mask >> bit & 1} for mask in distinct]
    return np.searchsorted(distinct, memberships).astype(np.uint8), sets_of_class


def _token_bytes(ascii_transitions: NDArray[np.uint16], rules: U8) -> U8:
    """A byte is surely outside all tokens if no token ends with it, and none goes on with the byte that follows."""
    possible = np.ones((256, 256), np.uint8)  # by second byte, then first
    for first in range(ASCII_END):
        reached = np.unique(ascii_transitions[:, first])
        if (reached == DEAD).all():
            possible[:, first] = False
        elif (rules[reached] == NO_RULE).all():
            possible[:ASCII_END, first] = (ascii_transitions[reached] != DEAD).any(axis=0)
    return possible.ravel()
