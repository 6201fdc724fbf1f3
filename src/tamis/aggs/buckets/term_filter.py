"""`include` and `exclude`: which terms may have a bucket."""

from functools import cached_property
from typing import Annotated, Any

import mmh3
import numpy as np
from msgspec import Meta

from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.values.base import Flags, Values
from tamis.aggs.values.shape import Kind
from tamis.analysis.unicode import read_code_point
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.native import I64, U8, Strings, entry_point, string_at
from tamis.query.automata import Automaton, regexp
from tamis.query.automata.subsets import DEAD, REJECT, START, class_of

PARTITION_SEED = 31
MAX_PATTERN_LENGTH = 1000


class UnsuitedPatternError(IllegalArgumentError):
    """The client's fault, though Elasticsearch's REST tests demand a status other than 400."""

    status = 422


class Partition(Parameters):
    partition: int
    num_partitions: Annotated[int, Meta(lt=1 << 31)]


class TermFilter:
    """Partitions are those of Elasticsearch."""

    def __init__(self, aggregation_name: str, include: Any, exclude: Any) -> None:
        self._aggregation_name = aggregation_name
        self.accepts_all = include is None and exclude is None
        self._partition = read_parameters("include", include, Partition) if isinstance(include, dict) else None
        self._include, self._exclude = None if self._partition else include, exclude
        if self._partition and not 0 <= self._partition.partition < self._partition.num_partitions:
            raise IllegalArgumentError("Partition must be >=0 and < numPartition")
        if self._partition and exclude is not None:
            raise IllegalArgumentError("Cannot specify any excludes when using a partition-based include")
        for name, given in (("include", self._include), ("exclude", self._exclude)):
            if not isinstance(given, str | list | None):
                raise MalformedContentError(f"[{name}] takes a regular expression or a list of values")
            if isinstance(given, str) and len(given) > MAX_PATTERN_LENGTH:
                raise IllegalArgumentError(
                    f"The length of regex [{len(given)}] used in the [{name}] has exceeded the allowed maximum of "
                    f"[{MAX_PATTERN_LENGTH}]."
                )

    @cached_property
    def _automata(self) -> dict[str, Automaton]:
        return {given: regexp(given) for given in (self._include, self._exclude) if isinstance(given, str)}

    def accepted(self, values: Values, codes: I64, now_millis: int) -> Flags:
        distinct, places = np.unique(codes, return_inverse=True)
        is_accepted = np.ones(len(distinct), np.bool_)
        if self._partition:
            is_accepted = _hashes(values, distinct) % self._partition.num_partitions == self._partition.partition
        if self._include is not None:
            is_accepted &= self._fits(self._include, values, distinct, now_millis)
        if self._exclude is not None:
            is_accepted &= ~self._fits(self._exclude, values, distinct, now_millis)
        return is_accepted[places]

    def _fits(self, given: str | list[Any], values: Values, codes: I64, now_millis: int) -> Flags:
        if isinstance(given, list):
            keys = np.fromiter((values.shape.parse(each, now_millis) for each in given), object, len(given))
            listed, is_known = values.codes_of(keys)
            return np.isin(codes, listed[is_known])
        if values.shape.kind is not Kind.KEYWORD or values.dictionary is None:
            raise UnsuitedPatternError(
                f"Aggregation [{self._aggregation_name}] cannot support regular expression style include/exclude "
                "settings as they can only be applied to string fields. Use an array of values for include/exclude "
                "clauses"
            )
        everything = values.dictionary.all_if_many(len(codes))
        terms = everything or values.dictionary.strings(codes)
        is_accepted = np.empty(len(terms), np.uint8)
        _accept_terms(self._automata[given], terms, is_accepted)
        return (is_accepted.take(codes) if everything else is_accepted).view(np.bool_)


@entry_point
def _accept_terms(automaton: Automaton, terms: Strings, is_accepted: U8) -> None:
    for index in range(len(is_accepted)):
        term, state, offset = string_at(terms, index), START, 0
        while offset < len(term) and state != DEAD:
            code_point, width = read_code_point(term, offset)
            row = automaton.transitions[state * len(automaton.class_starts) :]
            state = row[class_of(automaton.class_starts, code_point)]
            offset += width
        is_accepted[index] = automaton.labels[state] != REJECT


def _hashes(values: Values, codes: I64) -> I64:
    if values.dictionary is not None:
        return np.array([mmh3.hash(term, PARTITION_SEED) for term in values.dictionary.terms(codes)], np.int64)
    mixed = codes.view(np.uint64)
    mixed = (mixed ^ mixed >> 32) * np.uint64(0x4CD6944C5CC20B6D)
    mixed = (mixed ^ mixed >> 29) * np.uint64(0xFC12C5B19D3259E9)
    return (mixed ^ mixed >> 32).view(np.int64)
