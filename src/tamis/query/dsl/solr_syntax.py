"""Where Solr's lucene, dismax and edismax parsers read Lucene's syntax otherwise than `query_string` does."""

import re
from contextlib import suppress
from datetime import UTC
from typing import Any, Literal

from msgspec.structs import replace

from tamis.errors import ParseError, QueryShardError
from tamis.mapping.dates import parse_zone
from tamis.mapping.dates.solr import parse_solr_date
from tamis.mapping.fields import BooleanField, Bounds, DateField, FieldType, TextField
from tamis.mapping.fields.geo_point import GeoPointField
from tamis.mapping.templates import Template
from tamis.query.dsl import leaves
from tamis.query.dsl.expansion import Count
from tamis.query.dsl.fields import EVERY_FIELD, resolve_fields
from tamis.query.dsl.minimum_should_match import required_clauses
from tamis.query.dsl.multi_field import FieldMode
from tamis.query.dsl.options import Slop, boosted, read_options
from tamis.query.dsl.query_string import Interpreter, QueryStringOptions
from tamis.query.dsl.reader import QueryReader, check_length
from tamis.query.syntax import escape, parse_syntax
from tamis.query.syntax.nodes import NESTED_QUERY, Clause, Group, Operand, Pattern, Prefix, Quoted, Range, Word, Words
from tamis.query.syntax.tokens import OPERATORS
from tamis.query.tree import Bool, ConstantScore, MatchAll, MatchNone, Query
from tamis.segment.schema import ID
from tamis.wildcards import matches

SOLR_SYNTAX = "_solr_syntax"
UNIQUE_KEY = "id"
PIECE = re.compile(r'([+-]?)(\w+:(?=\S))?(?:("[^"]+")|([^\s"]+))')
LOWERCASE_OPERATOR = re.compile(r'"[^"]*"|(?<=\s)(and|or)(?=\s)')


class SolrOptions(QueryStringOptions):
    parser: Literal["lucene", "dismax", "edismax"] = "lucene"
    splits_words: bool = False
    lowercase_operators: bool = False
    user_fields: tuple[str, ...] = (EVERY_FIELD,)  # that the text may name; a `-` before a pattern forbids
    phrases: tuple[tuple[Count, list[str], Slop], ...] = ()  # words in each (0: all), the fields, and the slop
    nested: dict[str, Any] | None = None  # the query that each text under `_query_` stands for
    now: int | None = None


def build_solr_syntax(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options(SOLR_SYNTAX, body, SolrOptions)
    text = str(options.query)
    check_length(text)
    if options.parser == "lucene":
        return SolrInterpreter(options, reader).group(parse_solr(text), None) or MatchNone()
    group, minimum = _parse_forgivingly(text, options), options.minimum_should_match
    if not any(map(_has_operator, group.clauses)) or options.parser == "dismax":
        minimum = minimum or ("100%" if options.default_operator.lower() == "and" else None)
        options = replace(options, default_operator="or")
    interpreter = SolrInterpreter(options, reader)
    query = interpreter.group(group, None) or MatchNone()
    if minimum is not None and isinstance(query, Bool) and query.should:
        required = min(required_clauses(str(minimum).strip(), len(query.should)), len(query.should))
        query.minimum_should_match = required or query.minimum_should_match
    phrases = interpreter.phrase_boosts(group)
    return Bool(must=[query], should=phrases) if phrases else query


def parse_solr(text: str) -> Group:
    try:
        return parse_syntax(text, is_solr=True)
    except ParseError as error:
        raise QueryShardError(f"Cannot parse '{text[:1000]}': {error.reason}") from None


def is_true(text: str) -> bool:
    """To Solr any other text is false."""
    return text.lstrip().startswith(("1", "t", "T"))


def _parse_forgivingly(text: str, options: SolrOptions) -> Group:
    """What is not valid syntax is searched for as text."""
    if options.lowercase_operators:
        text = LOWERCASE_OPERATOR.sub(lambda found: found[0].upper() if found[1] else found[0], text)
    is_extended = options.parser == "edismax"
    with suppress(ParseError):
        return parse_syntax(text, is_solr=True) if is_extended else parse_syntax(_plain(text, False, True))
    plain = _plain(text, keeps_fields=is_extended, keeps_operators=False)
    return parse_syntax(plain) if plain else Group([])


def _plain(text: str, keeps_fields: bool, keeps_operators: bool) -> str:
    """Escapes all but signs and closed quotes."""
    pieces = []
    for sign, field, phrase, word in PIECE.findall(text):
        is_disarmed = word.isalpha() and word in OPERATORS and not keeps_operators
        operand = phrase.replace("\\", "\\\\") or "\\" * is_disarmed + escape(word)
        pieces.append(sign + (field if keeps_fields else escape(field)) + operand)
    return " ".join(pieces)


def _has_operator(clause: Clause) -> bool:
    return bool(clause.modifier) or clause.conjunction == "OR" or isinstance(clause.operand, Group)


class SolrInterpreter(Interpreter):
    _options: SolrOptions

    def group(self, group: Group, name: str | None) -> Query | None:
        """A row of words stays one text only for a single text field, whose synonyms may span them."""
        if any(isinstance(clause.operand, Words) for clause in group.clauses):
            fields = self._fields(name, "")
            if self._options.splits_words or len(fields) != 1 or not isinstance(fields[0][0], TextField):
                group = Group([each for clause in group.clauses for each in _word_by_word(clause)])
        return super().group(group, name)

    def phrase_boosts(self, group: Group) -> list[Query]:
        bare = (clause for clause in group.clauses if clause.field is None and clause.modifier != "-")
        words = [each.operand.text for one in bare for each in _word_by_word(one) if isinstance(each.operand, Word)]
        queries = []
        for size, patterns, slop in self._options.phrases if len(words) > 1 else ():
            mode, length = FieldMode("phrase", self._mode.tie_breaker, slop), size or len(words)
            fields = resolve_fields(patterns, self._scope.mapping)
            for start in range(len(words) - length + 1):
                queries.append(mode.search(self._matcher, fields, " ".join(words[start : start + length])))
        return [query for query in queries if query is not None]

    def _clause(self, clause: Clause, name: str | None) -> Query | None:
        if clause.field is not None:
            clause = self._with_known_field(clause, clause.field)
        if not clause.is_constant:
            return super()._clause(clause, name)
        query = super()._clause(replace(clause, boost=1.0), name)
        return query and boosted(ConstantScore(query), clause.boost)

    def _with_known_field(self, clause: Clause, name: str) -> Clause:
        """For edismax, a name that is no field's is part of the text."""
        if name == EVERY_FIELD and clause.operand == Pattern("*"):
            return clause
        is_mapped = self._scope.mapping.field(name) is not None
        is_known = is_mapped or name == UNIQUE_KEY or self._is_foreseen(name)
        if self._options.parser == "lucene":
            if not is_known and name != NESTED_QUERY:
                raise QueryShardError(f"undefined field {name}")
        elif not (is_known and self._may_name(name)):
            if isinstance(clause.operand, Word | Quoted | Prefix):
                return replace(clause, field=None, operand=Word(f"{name}:{clause.operand.text}"))
            return replace(clause, field=None)
        return replace(clause, field=ID) if name == UNIQUE_KEY and not is_mapped else clause

    def _is_foreseen(self, name: str) -> bool:
        """Whether a template is for fields of that name, whatever they hold."""
        templates = map(Template, self._scope.mapping.tree.root.dynamic_templates)
        return any(template.applies(name, "string") and template.applies(name, "long") for template in templates)

    def _may_name(self, name: str) -> bool:
        fitting = [each for each in self._options.user_fields if matches(each.removeprefix("-"), name)]
        return bool(fitting) and not any(each.startswith("-") for each in fitting)

    def _operand(self, operand: Operand, name: str | None) -> Query | None:
        match operand:
            case Quoted(text) if name == NESTED_QUERY and text in (nested := self._options.nested or {}):
                return self._reader.read(nested[text])
            case Word(text) | Quoted(text) if name and isinstance(self._scope.mapping.field(name), DateField):
                operand = Range(text, text, include_low=True, include_high=True)
            case Word(text) | Quoted(text) if name and isinstance(self._scope.mapping.field(name), BooleanField):
                operand = Word("true" if is_true(text) else "false")
            case Pattern("*") if name is None:
                return MatchAll()
        if name is None and not self._options.fields and not isinstance(operand, Group):
            raise QueryShardError("no field name specified in query and no default specified via 'df' param")
        return super()._operand(operand, name)

    def _words(self, text: str, name: str | None) -> Query | None:
        """`>5` is no comparison."""
        return self._mode.search(self._matcher, self._fields(name, ""), text)

    def _range(self, field: FieldType, ends: Range) -> Query:
        if ends.low is None and ends.high is None:
            return leaves.exists(field)
        if isinstance(field, GeoPointField):
            box = {"bottom_left": ends.low or "-90,-180", "top_right": ends.high or "90,180"}
            return self._reader.read({"geo_bounding_box": {field.name: box}})
        if not isinstance(field, DateField):
            return super()._range(field, ends)
        now = self._scope.now_millis if self._options.now is None else self._options.now
        zone = parse_zone(self._options.time_zone) if self._options.time_zone else UTC
        low, high = (end and str(parse_solr_date(end, now, zone)) for end in (ends.low, ends.high))
        return leaves.between(field, Bounds(low, high, ends.include_low, ends.include_high, format="epoch_millis"))


def _word_by_word(clause: Clause) -> list[Clause]:
    return [Clause(Word(word)) for word in clause.operand.words] if isinstance(clause.operand, Words) else [clause]
