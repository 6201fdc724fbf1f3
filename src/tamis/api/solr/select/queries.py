"""Solr's query parsers, as queries of the DSL. The shards read the syntax itself: see `query.dsl.solr_syntax`."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from tamis.api.solr.params import Params, UnservedError, split_local
from tamis.api.solr.schema.fields import Field
from tamis.api.solr.schema.schema import find_field, schema_of
from tamis.api.solr.select.functions import Function, split_outside_parentheses
from tamis.errors import QueryShardError
from tamis.mapping.dates.solr import parse_solr_date
from tamis.node.index import Index
from tamis.query.dsl.reader import check_length
from tamis.query.dsl.solr_syntax import SOLR_SYNTAX, parse_solr
from tamis.query.limits import MAX_CLAUSES, TooManyClausesError
from tamis.query.syntax.nodes import NESTED_QUERY, Group, Quoted
from tamis.search.request import MATCH_ALL, MATCH_NONE
from tamis.settings import values

Query = dict[str, Any]

_LUCENE = ("q.op", "df", "sow")
_DISMAX = (*_LUCENE, "q.alt", "qf", "mm", "pf", "ps", "qs", "tie", "bq", "bf")
_EDISMAX = (*_DISMAX, "pf2", "pf3", "ps2", "ps3", "boost", "uf", "lowercaseOperators")
_SPATIAL = ("sfield", "pt", "d")
QUERY_PARAMS = ("q", "fq", "defType", "NOW", "TZ", *_EDISMAX, *_SPATIAL)
LABELS = ("type", "tag", "cache", "cost")  # local parameters that any parser takes
_NOT_NEGATIVE = "Math.max(0.0, {})"  # as a score must be


class Queries:
    """Of one request."""

    def __init__(self, indices: Sequence[Index], params: Params) -> None:
        self._indices = indices
        self._params = params
        self._count = 0

    @cached_property
    def now(self) -> int:
        return self._params.value("NOW", values.integer(0, values.MAX_LONG), time.time_ns() // 1_000_000)

    def field(self, name: str) -> Field:
        return find_field(self._indices, name)

    def function(self, text: str) -> Function:
        return Function(text, self._params, self.field, self.now)

    def default_fields(self, params: Params) -> list[str]:
        if name := params.text("df"):
            return [self.field(name).name]
        index = self._indices[0]
        return ["_text_"] if schema_of(index.mapping).description else list(index.settings.default_field)

    def main(self) -> Query:
        """Only the lucene parser gives way to local parameters, so that a user's text cannot choose another."""
        text, parser = self._params.text("q"), self._params.text("defType", "lucene")
        return self.read(text) if parser == "lucene" else self._by_parser(parser, text, self._params)

    def read(self, text: str, labels: Sequence[str] = LABELS) -> Query:
        local, text = split_local(text, self._params)
        parser = local.text("type", "lucene")
        if local and parser in _PARSERS:
            local.check((*labels, *_PARSERS[parser][1]), "local parameter")
        return self._by_parser(parser, text, self._params.under(local))

    def _by_parser(self, parser: str, text: str, params: Params) -> Query:
        if parser not in _PARSERS:
            raise UnservedError("query parser", parser)
        self._count += 1  # parameters that refer to each other could multiply without end
        if self._count > MAX_CLAUSES:
            raise TooManyClausesError
        return _PARSERS[parser][0](self, text, params)

    def _lucene(self, text: str, params: Params) -> Query:
        if text == "*:*":
            return MATCH_ALL
        if not text.strip():
            return MATCH_NONE
        options = self._syntax(text, params) | {"fields": self.default_fields(params)}
        if NESTED_QUERY in text or "{!" in text:
            check_length(text)
            options["nested"] = {each: self.read(each) for each in _nested_texts(parse_solr(text))}
        return {SOLR_SYNTAX: options}

    def _syntax(self, text: str, params: Params) -> Query:
        options: Query = {"query": text, "fuzziness": 2}
        if "q.op" in params:
            options["default_operator"] = params.text("q.op")
        if params.flag("sow"):
            options["splits_words"] = True
        if "NOW" in text:
            options["now"] = self.now
        if "TZ" in params:
            options["time_zone"] = params.text("TZ")
        return options

    def _dismax(self, text: str, params: Params, parser: str = "dismax") -> Query:
        if text.strip():
            query = {SOLR_SYNTAX: self._syntax(text, params) | self._dismax_options(params, parser)}
        else:
            query = self.read(params.text("q.alt"))
        bonuses = [self.read(each) for each in params.texts("bq")]
        for weighted in (each for given in params.texts("bf") for each in split_outside_parentheses(given, r"\s")):
            function, _, weight = weighted.partition("^")
            bonuses.append(self._func(f"product({function},{weight})" if weight else function, params))
        return {"bool": {"must": query, "should": bonuses}} if bonuses else query

    def _dismax_options(self, params: Params, parser: str) -> Query:
        fields = params.names("qf") or self.default_fields(params)
        for name in fields:
            self.field(name.partition("^")[0])
        options: Query = {"parser": parser, "fields": fields, "lenient": True}
        if "mm" in params:
            options["minimum_should_match"] = params.text("mm")
        if "tie" in params:
            options["tie_breaker"] = params.value("tie", values.number(0, 1), 0.0)
        if "qs" in params:
            options["phrase_slop"] = params.count("qs", 0)
        if "uf" in params:
            options["user_fields"] = params.names("uf")
        if params.flag("lowercaseOperators"):
            options["lowercase_operators"] = True
        if phrases := [*_phrases(params, "", 0), *_phrases(params, "2", 2), *_phrases(params, "3", 3)]:
            options["phrases"] = [each for each in phrases if parser == "edismax" or not each[0]]
        return options

    def _edismax(self, text: str, params: Params) -> Query:
        return self._multiplied(self._dismax(text, params, "edismax"), params.texts("boost"))

    def _boost(self, text: str, params: Params) -> Query:
        return self._multiplied(self.read(text), [params.required("b")])

    def _func(self, text: str, params: Params) -> Query:
        return self._multiplied(MATCH_ALL, [text])

    def _multiplied(self, query: Query, factors: list[str]) -> Query:
        scripts = [{"script_score": {"script": self.function(each).script(_NOT_NEGATIVE)}} for each in factors]
        return {"function_score": {"query": query, "functions": scripts}} if scripts else query

    def _frange(self, text: str, params: Params) -> Query:
        tests = [
            f"{comparison}{'e' * params.flag(inclusion, True)}({text},{params.text(end)})"
            for end, comparison, inclusion in (("l", "gt", "incl"), ("u", "lt", "incu"))
            if end in params
        ]
        script = self.function(f"product(1,{','.join(tests) or 1})").script("{} != 0")
        return {"constant_score": {"filter": {"script": {"script": script}}}}

    def _term(self, text: str, params: Params) -> Query:
        field = self.field(params.required("f"))
        return {"term": {field.name: self._value(field, text)}}

    def _terms(self, text: str, params: Params) -> Query:
        field, separator = self.field(params.required("f")), params.text("separator", ",")
        texts = text.split(separator.strip() or None) if text else []
        return {"terms": {field.name: [self._value(field, each) for each in texts]}}

    def _field(self, text: str, params: Params) -> Query:
        field = self.field(params.required("f"))
        return {"match_phrase": {field.name: self._value(field, text)}}

    def _prefix(self, text: str, params: Params) -> Query:
        return {"prefix": {self.field(params.required("f")).name: text}}

    def _value(self, field: Field, text: str) -> object:
        if field.type == "boolean":
            return field.value(text)
        return parse_solr_date(text, self.now) if field.type == "date" else text

    def _bool(self, text: str, params: Params) -> Query:
        clauses: Query = {occur: [*map(self.read, params.texts(occur))] for occur in _OCCURS}
        return {"bool": clauses | ({"minimum_should_match": params.text("mm")} if "mm" in params else {})}

    def _geofilt(self, text: str, params: Params) -> Query:
        circle = {"distance": f"{params.required('d')}km", **self.origin(params)}
        return {"constant_score": {"filter": {"geo_distance": circle}}}

    def origin(self, params: Params) -> dict[str, str]:
        return {self.field(params.required("sfield")).name: params.required("pt")}


def _phrases(params: Params, suffix: str, size: int) -> Iterator[tuple[int, list[str], int]]:
    """A field may have a slop of its own: `title~2^10`."""
    if names := params.names(f"pf{suffix}"):
        by_slop: dict[int, list[str]] = {}
        for weighted in names:
            field, caret, boost = weighted.partition("^")
            name, _, slop = field.partition("~")
            chosen = params.under(Params({f"ps{suffix}": [slop]} if slop else {}))
            by_slop.setdefault(chosen.count(f"ps{suffix}", params.count("ps", 0)), []).append(name + caret + boost)
        yield from ((size, fields, slop) for slop, fields in by_slop.items())


def _nested_texts(group: Group) -> Iterator[str]:
    for clause in group.clauses:
        if clause.field == NESTED_QUERY:
            if not isinstance(clause.operand, Quoted):
                raise QueryShardError(f"the query after [{NESTED_QUERY}:] must be in quotes")
            yield clause.operand.text
        elif isinstance(clause.operand, Group):
            yield from _nested_texts(clause.operand)


_OCCURS = ("must", "must_not", "should", "filter")
# Each with its local parameters.
_PARSERS: dict[str, tuple[Callable[[Queries, str, Params], Query], tuple[str, ...]]] = {
    "lucene": (Queries._lucene, _LUCENE),
    "dismax": (Queries._dismax, _DISMAX),
    "edismax": (Queries._edismax, _EDISMAX),
    "bool": (Queries._bool, (*_OCCURS, "mm")),
    "boost": (Queries._boost, ("b",)),
    "field": (Queries._field, ("f",)),
    "frange": (Queries._frange, ("l", "u", "incl", "incu")),
    "func": (Queries._func, ()),
    "geofilt": (Queries._geofilt, _SPATIAL),
    "prefix": (Queries._prefix, ("f",)),
    "raw": (Queries._term, ("f",)),
    "term": (Queries._term, ("f",)),
    "terms": (Queries._terms, ("f", "separator", "method")),
}
