"""Filters that choose, token by token, which other filters to apply."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Self

from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters, TokenTest
from tamis.analysis.tokens import Token, TokenStream


class Composite(TokenFilter):
    """Names chains of filters, which can be found only once all of an index's filters are defined."""

    def __init__(self, names: list[list[str]]) -> None:
        self._names = names
        self._chains: list[list[TokenFilter]] = []

    @property
    def sees_marks(self) -> bool:
        return True

    def linked(self, link: Callable[[Sequence[str]], list[TokenFilter]]) -> Self:
        linked = copy(self)
        linked._chains = [link(names) for names in self._names]
        steps = [step for chain in linked._chains for step in chain]
        linked.may_refuse |= any(step.may_refuse for step in steps)
        linked.is_updateable = any(step.is_updateable for step in steps)
        linked.marks_keywords = any(step.marks_keywords for step in steps)
        linked.context_free &= all(step.context_free for step in steps)
        linked.reads_offsets |= any(step.reads_offsets for step in steps)
        return linked


class Multiplexer(Composite):
    """Stacks the distinct terms that each chain makes of a token."""

    context_free = multiplies = True

    def __init__(self, parameters: Parameters) -> None:
        chains = [[name.strip() for name in entry.split(",")] for entry in parameters.verbatim("filters")]
        keeps_original = parameters.flag("preserve_original", True)
        super().__init__([[], *chains] if keeps_original else chains)

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        for token in originals:
            variants = (variant for chain in self._chains for variant in _alone(token, chain, stream).tokens)
            for variant in {variant.term: variant for variant in variants}.values():
                variant.position = token.position
                stream.add(variant)


class Condition(Composite):
    may_refuse = reads_offsets = True

    def __init__(self, parameters: Parameters) -> None:
        super().__init__([parameters.verbatim("filter")])
        self._test = _read_test(parameters)

    def apply(self, stream: TokenStream) -> None:
        verdicts, stream.tokens = list(_verdicts(self._test, stream)), []
        shift = 0
        for token, passes in verdicts:
            filtered = _alone(token, self._chains[0] if passes else [], stream)
            for each in filtered.tokens:
                each.position += token.position + shift
                stream.add(each)
            shift += max(filtered.position_end - 1, 0)
        stream.note_shift(shift)


class Predicate(TokenFilter):
    may_refuse = reads_offsets = True

    def __init__(self, parameters: Parameters) -> None:
        self._test = _read_test(parameters)

    def apply(self, stream: TokenStream) -> None:
        stream.tokens = [token for token, passes in _verdicts(self._test, stream) if passes]


def _alone(token: Token, chain: list[TokenFilter], whole: TokenStream) -> TokenStream:
    """What the chain makes of a copy of the token, from position 0."""
    stream = TokenStream([token.with_term(token.term)], 1, whole.text_length, whole.max_tokens)
    stream.tokens[0].position = 0
    for step in chain:
        step.apply(stream)
    return stream


def _verdicts(test: TokenTest, stream: TokenStream) -> Iterator[tuple[Token, bool]]:
    return zip(stream.tokens, map(test, stream.tokens, stream.increments()), strict=True)


def _read_test(parameters: Parameters) -> TokenTest:
    if parameters.resources.compile_test is None:
        raise parameters.invalid("cannot run a script here")
    return parameters.resources.compile_test(parameters.group("script"))
