"""A deterministic automaton, and the draft from which one is made."""

from bisect import bisect_right

import numpy as np

from tamis.errors import BadRequestError
from tamis.native import I32, Bytes, Struct
from tamis.query.automata.subsets import DEAD, EPSILON, NONE, REJECT, START, Edge, SubsetBuilder, build_subsets

LAST_CODE_POINT = 0x10FFFF
DEFAULT_STATE_LIMIT = 10_000
EFFORT_PER_STATE = 10  # Lucene's reading of `max_determinized_states`: the sizes of all the sets may add up to this


class TooComplexError(BadRequestError):
    type = "too_complex_to_determinize_exception"


class Automaton(Struct):
    class_starts: I32  # the first code point of each class
    transitions: I32  # a row for each state, with the next state for each class
    labels: I32  # REJECT, or for a Levenshtein automaton the number of edits, or 0
    # What rules out terms by their traits:
    sample: Bytes  # an accepted term holds all these characters but for `max_edits`...
    is_whole: bool  # ...and, if so, no others but for as many
    max_edits: int
    ending: Bytes  # of every accepted term; given where a term's start rules out none that follow

    def accepts(self, term: bytes) -> bool:
        class_starts, table, state = self.class_starts.tolist(), self.transitions, START
        for character in term.decode(errors="replace"):
            state = table.item(state * len(class_starts) + bisect_right(class_starts, ord(character)) - 1)
        return bool(self.labels[state] != REJECT)

    def takes_any_start(self) -> bool:
        """Whether no first character rules a term out."""
        class_count = len(self.class_starts)
        return DEAD not in self.transitions[START * class_count : (START + 1) * class_count].tolist()

    def as_prefix_after(self, start: str) -> "Automaton":
        """Accepts `start`, then what this one accepts, then anything."""
        edges = [*self.class_starts.tolist(), LAST_CODE_POINT + 1]
        first = len(start) - START  # added to this automaton's states
        draft = Draft(first + len(self.labels))
        for state, character in enumerate(start):
            draft.read_character(state, state + 1, character)
        for state, targets in enumerate(self.transitions.reshape(len(self.labels), -1).tolist()):
            if self.labels[state] != REJECT:
                draft.labels[first + state] = 0
                draft.read(first + state, first + state)
                continue
            for number, target in enumerate(targets):
                if target != DEAD:
                    draft.read(first + state, first + target, edges[number], edges[number + 1] - 1)
        return draft.determinize(len(draft.labels))


class Draft:
    """A nondeterministic automaton. It starts in state 0."""

    def __init__(self, state_count: int = 1) -> None:
        self.labels = [REJECT] * state_count
        self.edges: list[int] = []  # the members of each `Edge` in turn

    def new_state(self) -> int:
        self.labels.append(REJECT)
        return len(self.labels) - 1

    def link(self, source: int, target: int) -> None:
        self.edges += source, EPSILON, EPSILON, target

    def read(self, source: int, target: int, low: int = 0, high: int = LAST_CODE_POINT) -> None:
        self.edges += source, low, high, target

    def read_character(self, source: int, target: int, character: str, ignore_case: bool = False) -> None:
        """As in Lucene, only ASCII letters have another case."""
        self.edges += source, ord(character), ord(character), target
        if ignore_case and character.isascii() and character.isalpha():
            self.read_character(source, target, character.swapcase())

    def determinize(self, state_limit: int = DEFAULT_STATE_LIMIT) -> Automaton:
        starts = {0, *self.edges[1::4], *[high + 1 for high in set(self.edges[2::4])]} - {EPSILON, LAST_CODE_POINT + 1}
        class_starts, builder = np.array(sorted(starts), np.int32), SubsetBuilder()
        edges, labels = np.array(self.edges, np.int32).view(Edge.dtype), np.array(self.labels, np.int32)
        count = build_subsets(builder, edges, labels, class_starts, EFFORT_PER_STATE * state_limit + len(labels))  # type: ignore[arg-type]
        if count == NONE:
            raise too_complex(state_limit)
        return Automaton(class_starts, builder.transitions[: count * len(starts)].copy(), builder.labels[:count].copy())


def too_complex(state_limit: int) -> TooComplexError:
    return TooComplexError(
        f"Determinizing the pattern's automaton would require more than {state_limit} effort, or take too long."
    )
