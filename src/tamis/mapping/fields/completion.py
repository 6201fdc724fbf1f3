"""`completion`: inputs to suggest as the user types. Each becomes one term for each of its contexts:

    context  US  analysed input  NUL  eight hexadecimal digits that fall as the weight rises  the input as given

So the suggestions for a prefix are a range of the term dictionary.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice, product
from operator import attrgetter
from typing import Any, Literal

import msgspec

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError
from tamis.geo import read_distance
from tamis.mapping.fields.base import Entry, Environment, FieldType, Identity, as_given
from tamis.mapping.fields.geo_point import MAX_GEOHASH_LENGTH, GeoPointField, geohash_of
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.parameters import Parameter, Update, boolean, count, show, text
from tamis.segment.schema import Detail, FieldSpec, TermsSpec

WORD_SEPARATOR, HOLE, CONTEXT_END, INPUT_END = "\x1f", "\x1e", "\x1d", "\0"
MAX_WEIGHT = (1 << 31) - 1
WEIGHT_DIGITS = 8
MAX_CONTEXTS = 10
MOST_READINGS = 64  # of an input whose analyzer stacks tokens
_EQUATOR = 40_075_016.69  # metres


class Context(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    type: Literal["category", "geo"]
    path: str | None = None
    precision: int | str = 6  # of a geohash: its length, or a distance


def geohash_length(precision: int | str) -> int:
    """The shortest geohash whose cells are no wider than a distance."""
    if str(precision).isdigit():
        if not 1 <= int(precision) <= MAX_GEOHASH_LENGTH:
            raise IllegalArgumentError(f"a geohash's [precision] must be from 1 to {MAX_GEOHASH_LENGTH}")
        return int(precision)
    metres, lengths = read_distance(precision), range(1, MAX_GEOHASH_LENGTH + 1)
    return next((length for length in lengths if _EQUATOR / 2 ** ((5 * length + 1) // 2) <= metres), lengths[-1])


def _context_definitions(value: Any) -> list[Any]:
    try:
        contexts = msgspec.convert(value, list[Context], strict=False)
    except msgspec.ValidationError as problem:
        raise ValueError(str(problem)) from None
    if len(contexts) > MAX_CONTEXTS:
        raise ValueError(f"Limit of completion field contexts [{MAX_CONTEXTS}] has been exceeded")
    return list(value)


class CompletionField(FieldType, without=("store",)):
    type = "completion"
    takes_objects = True
    searchable = False

    analyzer_name = Parameter("analyzer", "simple", text, echoed=True)
    search_analyzer_name = Parameter[str | None]("search_analyzer", None, text, Update.FREELY)
    preserve_separators = Parameter("preserve_separators", True, boolean, echoed=True)
    preserve_position_increments = Parameter("preserve_position_increments", True, boolean, echoed=True)
    max_input_length = Parameter("max_input_length", 50, count, Update.FREELY, echoed=True)
    context_definitions = Parameter[list[Any]]("contexts", [], _context_definitions)

    def configure(self, environment: Environment) -> None:
        self.analyzer = environment.analysis.analyzer(self.analyzer_name)
        self.search_analyzer = environment.analysis.analyzer(self.search_analyzer_name or self.analyzer_name)
        contexts = msgspec.convert(self.context_definitions, list[Context], strict=False)
        self.contexts = {context.name: context for context in contexts}
        self.geohash_lengths = {each.name: geohash_length(each.precision) for each in contexts if each.type == "geo"}
        self.points = GeoPointField(self.name, {}, environment)

    @cached_property
    def spec(self) -> FieldSpec | None:
        return TermsSpec(self.name, Detail.DOCS)

    def readings(self, text: str, analyzer: Analyzer) -> list[str]:
        """The analysed forms of a text: several if the analyzer gives a word synonyms."""
        separator = WORD_SEPARATOR if self.preserve_separators else ""
        slots, previous = [], -1
        for position, tokens in groupby(analyzer.tokens(text), attrgetter("position")):
            slots += [[HOLE]] * (position - previous - 1) * self.preserve_position_increments
            slots.append([token.term for token in tokens])
            previous = position
        return [separator.join(words) for words in islice(product(*slots), MOST_READINGS)]

    def terms_of(self, reading: str) -> tuple[bytes, bytes]:
        """The range of the terms that have this analysed input and no context."""
        start = f"{CONTEXT_END}{reading}{INPUT_END}".encode()
        return start, start + b"\xff"

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        given = value if isinstance(value, dict) else {"input": value}
        if unknown := given.keys() - {"input", "weight", "contexts"}:
            raise IllegalArgumentError(f"unknown field name [{min(unknown)}], must be one of [input, weight, contexts]")
        ending = f"{INPUT_END}{MAX_WEIGHT - _read_weight(given.get('weight', 1)):0{WEIGHT_DIGITS}x}"
        prefixes = list(self._context_prefixes(given.get("contexts", {}), document))
        for suggestion in _listed(given.get("input", [])):
            if type(suggestion) is not str:
                raise IllegalArgumentError(f"[input] must be a string or an array of strings, not [{show(suggestion)}]")
            if not {WORD_SEPARATOR, HOLE, CONTEXT_END, INPUT_END}.isdisjoint(suggestion):
                raise IllegalArgumentError(f"Illegal input [{suggestion}]: it holds a reserved control character")
            shown = suggestion[: self.max_input_length]
            for prefix, reading in product(prefixes, self.readings(shown, self.analyzer) if shown.strip() else ()):
                yield self, f"{prefix}{reading}{ending}{shown}".encode()

    def _context_prefixes(self, given: Any, document: Identity) -> Iterable[str]:
        if not isinstance(given, dict) or given.keys() - self.contexts.keys():
            raise IllegalArgumentError(f"[contexts] takes an object whose keys are among [{', '.join(self.contexts)}]")
        prefixes: dict[str, None] = {}
        for name, context in self.contexts.items():
            is_geo = context.type == "geo"
            values = _listed(given.get(name, []), is_geo) + (
                document.values_at(context.path, is_geo) if context.path else []
            )
            for value in (value for value in values if value is not None):
                label = (
                    geohash_of(*self.points.read_place(value), self.geohash_lengths[name]) if is_geo else show(value)
                )
                prefixes[f"{name}{WORD_SEPARATOR}{label}{CONTEXT_END}"] = None
        if self.contexts and not prefixes:
            raise IllegalArgumentError(f"Contexts are mandatory in context enabled completion field [{self.name}]")
        return prefixes or [CONTEXT_END]

    def fetched_value(self, value: Any, format: str | None) -> Any:
        return as_given(value)


def _listed(value: Any, may_be_point: bool = False) -> list[Any]:
    is_point = may_be_point and isinstance(value, list) and bool(value) and type(value[0]) not in (str, dict, list)
    return value if isinstance(value, list) and not is_point else [value]


def _read_weight(value: Any) -> int:
    weight = read_number(value)
    if weight != int(weight) or not 0 <= weight <= MAX_WEIGHT:
        raise IllegalArgumentError(f"weight must be an integer from 0 to {MAX_WEIGHT}, but was [{show(value)}]")
    return int(weight)
