"""The automaton of a regular expression, by Thompson's construction."""

from tamis.query.automata.automaton import DEFAULT_STATE_LIMIT, LAST_CODE_POINT, Automaton, Draft, too_complex
from tamis.query.automata.regexp_syntax import (
    Complement,
    Concatenation,
    Expression,
    OneOf,
    Repeat,
    Syntax,
    Union,
    parse_regexp,
)
from tamis.query.automata.subsets import REJECT, START

MAX_WORK = 100_000  # pieces and edges, in all the drafts of one expression


def regexp(
    pattern: str, syntax: Syntax = Syntax.ALL, ignore_case: bool = False, state_limit: int = DEFAULT_STATE_LIMIT
) -> Automaton:
    return _Compiler(state_limit).compile(parse_regexp(pattern, syntax, ignore_case))


class _Compiler:
    def __init__(self, state_limit: int) -> None:
        self._state_limit = state_limit
        self._work = 0

    def compile(self, expression: Expression) -> Automaton:
        draft = Draft()
        end = self._add(draft, expression, 0)
        draft.labels[end] = 0
        return draft.determinize(self._state_limit)

    def _add(self, draft: Draft, expression: Expression, start: int) -> int:
        """Returns the state in which the expression ends. No edge leads into `start`, or out of a new end."""
        self._spend(1)
        if isinstance(expression, Concatenation):
            for part in expression.parts:
                start = self._add(draft, part, start)
            return start
        end = draft.new_state()
        match expression:
            case OneOf(ranges):
                self._spend(len(ranges))
                for low, high in ranges:
                    draft.read(start, end, low, high)
            case Union(parts):
                for part in parts:
                    draft.link(self._add(draft, part, start), end)
            case Repeat():
                self._add_repeat(draft, expression, start, end)
            case Complement(part):
                self._add_complement(draft, self.compile(part), start, end)
        return end

    def _add_repeat(self, draft: Draft, repeat: Repeat, start: int, end: int) -> None:
        for _ in range(repeat.least - (repeat.most is None)):
            start = self._add(draft, repeat.part, start)
        if repeat.most is None:
            draft.link(start, loop := draft.new_state())
            draft.link(after := self._add(draft, repeat.part, loop), loop)
            draft.link(after if repeat.least else loop, end)
            return
        for _ in range(repeat.most - repeat.least):
            draft.link(start, end)
            start = self._add(draft, repeat.part, start)
        draft.link(start, end)

    def _add_complement(self, draft: Draft, automaton: Automaton, start: int, end: int) -> None:
        self._spend(len(automaton.transitions))
        lows = automaton.class_starts.tolist()
        highs = [*(low - 1 for low in lows[1:]), LAST_CODE_POINT]
        states = [draft.new_state() for _ in automaton.labels]
        draft.link(start, states[START])
        for state, label, row in zip(
            states, automaton.labels, automaton.transitions.reshape(-1, len(lows)), strict=True
        ):
            if label == REJECT:
                draft.link(state, end)
            for low, high, target in zip(lows, highs, row.tolist(), strict=True):
                draft.read(state, states[target], low, high)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise too_complex(self._state_limit)
