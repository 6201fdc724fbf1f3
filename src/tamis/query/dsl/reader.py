"""Walks one query, hands each part to its builder, and keeps the whole within its limits."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from tamis.errors import ParsingError, QueryShardError
from tamis.mapping.mapping import Mapping
from tamis.query.joins import Join
from tamis.query.limits import MAX_CLAUSES, TooManyClausesError
from tamis.query.retrieval import Retrieved
from tamis.query.tree import Query

MAX_DEPTH = 30
MAX_TEXT_LENGTH = 100_000
NAME = "_name"
EXPENSIVE = {"script": "script", "script_score": "script score"} | dict.fromkeys(
    ("nested", "has_child", "has_parent", "parent_id"), "joining"
)

Builder = Callable[[dict[str, Any], "QueryReader"], Query]


class InnerHits(NamedTuple):
    """A join whose matches on the other side are wanted with each hit."""

    join: Join
    query: Any  # this and the options are as the user wrote them
    options: dict[str, Any]


class QueryScope(Struct, frozen=True):
    """What a query means depends on these."""

    mapping: Mapping
    index_name: str
    now_millis: int
    allows_expensive: bool = True
    alias_filter: Query | None = None  # what the aliases that are searched let pass: no part of a reply may show more
    wanted_hits: int = 10  # what `k` is by default
    is_for_inner_hits: bool = False  # of nested objects
    named: dict[str, Query] = field(default_factory=dict)  # reading adds each query that has a `_name`
    inner_hits: dict[str, InnerHits] = field(default_factory=dict)  # and each that has those, by their name
    retrieved: list[Retrieved] = field(default_factory=list)  # and each whose matches are chosen across shards
    names_read: list[str] = field(default_factory=list)  # and the index's name, if a query depends on it

    def read_index_name(self) -> str:
        self.names_read.append(self.index_name)
        return self.index_name

    def check_expensive(self, kind: str) -> None:
        if not self.allows_expensive:
            raise QueryShardError(
                f"[{kind}] queries cannot be executed when 'search.allow_expensive_queries' is set to false."
            )


class QueryReader:
    __slots__ = ("_builders", "_clauses", "_depth", "scope")

    def __init__(self, scope: QueryScope, builders: dict[str, Builder]) -> None:
        self.scope = scope
        self._builders = builders
        self._clauses = 0
        self._depth = 0

    def read(self, body: Any) -> Query:
        name, parameters = _name_and_parameters(body)
        builder = self._builders.get(name)
        if builder is None:
            known = ", ".join(kind for kind in self._builders if not kind.startswith("_"))
            raise ParsingError(f"unknown query [{name}]; the supported queries are [{known}]")
        if self._depth > MAX_DEPTH:
            raise ParsingError(f"The nested depth of the query exceeds the maximum of [{MAX_DEPTH}]")
        if name in EXPENSIVE:
            self.scope.check_expensive(EXPENSIVE[name])
        given_name, parameters = _take_name(name, parameters)
        clauses_before = self._clauses
        self._depth += 1
        query = builder(parameters, self)
        self._depth -= 1
        if self._clauses == clauses_before:
            self.count_clauses(1)
        if given_name is not None:
            self.scope.named[given_name] = query
        return query

    def read_apart(self, body: Any) -> Query:
        """A query on other documents than the hits, so that its names and inner hits are not theirs."""
        scope, self.scope = self.scope, replace(self.scope, named={}, inner_hits={})
        query = self.read(body)
        self.scope = scope
        return query

    def count_clauses(self, count: int) -> None:
        """For builders that make many leaves out of one query. Any other leaf counts as one unasked."""
        self._clauses += count
        if self._clauses > MAX_CLAUSES:
            raise TooManyClausesError


def check_length(text: str) -> None:
    """Call before analysing or parsing a user's text."""
    if len(text) > MAX_TEXT_LENGTH:
        raise QueryShardError(f"the query text has [{len(text)}] characters, and the maximum is [{MAX_TEXT_LENGTH}]")


def _take_name(kind: str, parameters: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """A query's `_name` stands among its parameters, which may lie under a field's name. Alone, it is a field."""
    if type(parameters.get(NAME)) in (str, int) and (
        len(parameters) > 1 or kind in ("match_all", "match_none", "bool")
    ):
        return str(parameters[NAME]), {key: value for key, value in parameters.items() if key != NAME}
    for field_name, inner in parameters.items():
        if type(inner) is dict and type(inner.get(NAME)) in (str, int):
            return str(inner[NAME]), parameters | {
                field_name: {key: value for key, value in inner.items() if key != NAME}
            }
    return None, parameters


def _name_and_parameters(body: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(body, dict):
        raise ParsingError("query malformed, must start with start_object")
    if not body:
        raise ParsingError("query malformed, empty clause found")
    if len(body) > 1:
        first, second, *_ = body
        raise ParsingError(f"[{first}] malformed query, expected [END_OBJECT] but found [{second}]")
    [(name, parameters)] = body.items()
    if not isinstance(parameters, dict):
        raise ParsingError(f"[{name}] query malformed, no start_object after query name")
    return name, parameters
