"""Minimal intervals (Boldi and Vigna, 2016): none that a rule gives contains another.

An `or` therefore hides its longer alternatives, which an enclosing rule may need. As in Lucene, such a rule is turned
into an `or` of itself over each alternative.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from tamis.query.limits import MAX_CLAUSES, TooManyClausesError
from tamis.query.multi_term import TermPattern
from tamis.query.spans import steps
from tamis.query.spans.query import Source
from tamis.query.tree import Term
from tamis.script import Script


class Rule(Struct):
    source: Source
    least_length: int
    leaf_count: int
    split: Callable[[], Sequence["Rule"]] | None = None
    mode: str = ""  # if it is all of its `parts`, with no other condition
    parts: Sequence["Rule"] = ()
    is_repeat: bool = False  # then its gaps count in a sequence or set that holds it

    def __post_init__(self) -> None:
        if self.leaf_count > MAX_CLAUSES:
            raise TooManyClausesError

    def alternatives(self) -> Sequence["Rule"]:
        return self.split() if self.split else [self]


def leaf(query: Term | TermPattern) -> Rule:
    return Rule(Source.of(query), 1, 1)


def any_of(rules: Sequence[Rule]) -> Rule:
    rules = _distinct(rules)
    if len(rules) == 1:
        return rules[0]
    source = Source.union([_whole(rule) for rule in rules]).then(steps.MINIMAL)
    least_length = min((rule.least_length for rule in rules), default=0)
    return Rule(source, least_length, _leaf_count(rules), lambda: [a for rule in rules for a in rule.alternatives()])


def extended(rule: Rule, before: int) -> Rule:
    return Rule(rule.source.then(steps.EXTEND, before), rule.least_length + before, rule.leaf_count) if before else rule


def all_of(rules: Sequence[Rule], mode: str, max_gaps: int) -> Rule:
    """`mode` is `ordered`, `unordered` or `unordered_no_overlap`. A negative `max_gaps` is no limit."""
    if len(rules) < 2:
        return any_of(rules)
    if mode == "ordered" and max_gaps == 0:
        return any_of(_over_alternatives(rules, _phrase))
    if mode == "unordered_no_overlap":
        if 2 ** len(rules) > MAX_CLAUSES:
            raise TooManyClausesError
        pair = [all_of(rules[:-1], mode, max_gaps), rules[-1]]
        rule = any_of([_ordered(pair), _ordered(pair[::-1])])
    else:
        rules = [part for rule in rules for part in (rule.parts if rule.mode == mode else [rule])]
        rule = _ordered(rules) if mode == "ordered" else _unordered(rules)
    if max_gaps < 0:
        return rule
    return any_of([_then(each, steps.MAX_GAPS, max_gaps) for each in rule.alternatives()])


def related(rule: Rule, kind: int, is_negated: bool, other: Rule) -> Rule:
    def relate(pair: Sequence[Rule]) -> Rule:
        source = Source(kind, [_whole(each) for each in pair], is_negated=is_negated)
        return Rule(source, pair[0].least_length, _leaf_count(pair))

    if kind == steps.CONTAINING:
        return any_of([relate([big, other]) for big in _long_alternatives(rule)])
    if kind == steps.WITHIN and not is_negated:
        return any_of([relate([rule, big]) for big in _long_alternatives(other)])
    return relate([rule, other])


def accepted_by(rule: Rule, script: Script) -> Rule:
    return Rule(Source(steps.AMONG, [_whole(rule)], script=script), rule.least_length, rule.leaf_count)


def _phrase(rules: Sequence[Rule]) -> Rule:
    source = Source(steps.CHAIN, [_whole(rule) for rule in rules]).then(steps.MAX_GAPS)
    return Rule(source, sum(rule.least_length for rule in rules), _leaf_count(rules))


def _ordered(rules: Sequence[Rule]) -> Rule:
    runs = [list(same) for _, same in itertools.groupby(rules, lambda rule: rule.source)]
    return _combined("ordered", [_repeated(run[0], len(run)) for run in runs])


def _unordered(rules: Sequence[Rule]) -> Rule:
    sources = [rule.source for rule in rules]
    return _combined("unordered", [_repeated(rule, sources.count(rule.source)) for rule in _distinct(rules)])


def _combined(mode: str, parts: Sequence[Rule]) -> Rule:
    if len(parts) == 1:
        return parts[0]
    source = Source(steps.CHAIN if mode == "ordered" else steps.WINDOW, [part.source for part in parts])
    least_length = sum(part.least_length for part in parts)
    split = partial(_over_alternatives, parts, partial(_combined, mode))
    return Rule(source.then(steps.MINIMAL), least_length, _leaf_count(parts), split, mode, parts)


def _repeated(rule: Rule, count: int) -> Rule:
    """It needs as many different intervals. Lucene counts its length once."""
    if count == 1:
        return rule
    return Rule(rule.source.then(steps.REPEAT, after=count), rule.least_length, rule.leaf_count, is_repeat=True)


def _whole(rule: Rule) -> Source:
    """With no gaps showing."""
    return rule.source.then(steps.EXTEND) if rule.is_repeat else rule.source


def _then(rule: Rule, kind: int, after: int) -> Rule:
    return Rule(_whole(rule).then(kind, after=after), rule.least_length, rule.leaf_count)


def _long_alternatives(rule: Rule) -> list[Rule]:
    """Single words cannot hide one another, so they stay together."""
    alternatives = rule.alternatives()
    words = [each for each in alternatives if each.least_length == 1]
    return ([any_of(words)] if words else []) + [each for each in alternatives if each.least_length != 1]


def _over_alternatives(rules: Sequence[Rule], combine: Callable[[Sequence[Rule]], Rule]) -> list[Rule]:
    choices = [_long_alternatives(rule) for rule in rules]
    if math.prod(map(len, choices)) * len(rules) > MAX_CLAUSES:
        raise TooManyClausesError
    return [combine(choice) for choice in itertools.product(*choices)]


def _distinct(rules: Sequence[Rule]) -> list[Rule]:
    sources = [rule.source for rule in rules]
    return [rule for place, rule in enumerate(rules) if sources.index(rule.source) == place]


def _leaf_count(rules: Sequence[Rule]) -> int:
    return sum(rule.leaf_count for rule in rules)
