"""The simple_query_string query: gives the pieces of the forgiving syntax their meaning."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import FieldType
from tamis.mapping.parameters import show
from tamis.query.dsl import leaves
from tamis.query.dsl.fields import has_every_field, resolve_fields
from tamis.query.dsl.minimum_should_match import with_minimum
from tamis.query.dsl.multi_field import FieldMode, normalized
from tamis.query.dsl.options import boosted, read_options
from tamis.query.dsl.query_string import SyntaxOptions, analysed_prefix
from tamis.query.dsl.reader import QueryReader, check_length
from tamis.query.dsl.text import TextMatcher, best_of, named_analyzer, requires_all
from tamis.query.syntax.nodes import Clause, Fuzzy, Group, Prefix, Quoted, Word
from tamis.query.syntax.simple import MAX_DEPTH, Feature, parse_simple
from tamis.query.tree import Bool, MatchAll, MatchNone, Query


class SimpleOptions(SyntaxOptions):
    flags: str | int = ""


def build_simple_query_string(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("simple_query_string", body, SimpleOptions)
    text, features = show(options.query), _read_features(options.flags)
    check_length(text)
    interpreter = _Interpreter(options, reader)
    query = MatchAll() if text.strip() == "*" else interpreter.group(parse_simple(text, features), 0)
    return boosted(with_minimum(query or MatchNone(), options.minimum_should_match), options.boost)


class _Interpreter:
    """A result of None is a clause with no tokens."""

    def __init__(self, options: SimpleOptions, reader: QueryReader) -> None:
        mapping = reader.scope.mapping
        patterns = options.fields or mapping.settings.default_field
        self._options = options
        self._scope = reader.scope
        self._fields = resolve_fields(patterns, mapping)
        suffix = options.quote_field_suffix
        self._quote_fields = resolve_fields(patterns, mapping, suffix) if suffix else self._fields
        self._matcher = TextMatcher(
            reader,
            named_analyzer(options.analyzer, reader),
            requires_all(options.default_operator),
            has_every_field(patterns) if options.lenient is None else options.lenient,
            synonyms_are_phrases=options.auto_generate_synonyms_phrase_query,
        )

    def group(self, group: Group, depth: int) -> Query | None:
        """Operators apply from left to right, so each change of operator nests all that came before it."""
        top, joined, is_conjunction, operator = None, list[Query](), None, None
        for clause in group.clauses:
            operator = operator or (clause.conjunction if top else None)
            query = self._clause(clause, depth)
            if query is None:
                continue
            if top is None:
                top = query
                continue
            needs_all, operator = operator == "AND" if operator else self._matcher.requires_all, None
            if needs_all != is_conjunction:
                joined, is_conjunction, depth = [top], needs_all, depth + 1
                top = Bool(must=joined) if needs_all else Bool(should=joined)
            if depth > MAX_DEPTH:
                raise IllegalArgumentError(f"the query's operators and parentheses nest more than [{MAX_DEPTH}] deep")
            joined.append(query)
        return top

    def _clause(self, clause: Clause, depth: int) -> Query | None:
        match clause.operand:
            case Word(text):
                query = FieldMode("most_fields", 1.0).search(self._matcher, self._fields, text)
            case Quoted(text, slop):
                query = FieldMode("phrase", 0.0, slop or 0).search(self._matcher, self._quote_fields, text)
            case Prefix(text):
                query = self._in_all_fields(partial(self._prefix, text))
            case Fuzzy(text, edits):
                query = self._in_all_fields(partial(self._fuzzy, text, edits))
            case operand:
                assert isinstance(operand, Group)
                query = self.group(operand, depth + 1)
        return Bool(should=[MatchAll()], must_not=[query]) if query and clause.modifier == "-" else query

    def _prefix(self, text: str, field: FieldType) -> Query:
        if self._options.analyze_wildcard:
            return analysed_prefix(self._matcher, field, text, needs_all=False) or MatchNone()
        return leaves.starts_with(field, normalized(self._matcher, field, text), self._scope)

    def _fuzzy(self, text: str, edits: str, field: FieldType) -> Query:
        rule = self._options.fuzzy_rule(edits)
        return leaves.resembles(field, normalized(self._matcher, field, text), rule, self._scope)

    def _in_all_fields(self, build: Callable[[FieldType], Query]) -> Query:
        return best_of(
            [boosted(self._matcher.leaf(partial(build, field)), boost) for field, boost in self._fields], 1.0
        )


def _read_features(flags: str | int) -> Feature:
    if isinstance(flags, int) or not flags:
        return Feature.ALL & (-1 if flags == "" else int(flags))
    features = Feature.NONE
    for name in filter(None, flags.upper().split("|")):
        if name not in Feature.__members__:
            raise IllegalArgumentError(f"Unknown simple_query_string flag [{name}]")
        features |= Feature[name]
    return features
