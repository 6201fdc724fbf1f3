"""The intervals query."""

from collections.abc import Callable, Sequence
from typing import Any

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.fields import Bounds, TextField
from tamis.query.dsl import leaves
from tamis.query.dsl.expansion import Count, Fuzziness, read_fuzzy_rule, read_syntax
from tamis.query.dsl.options import Options, Parameters, Scalar, only_field, read_choice, read_options
from tamis.query.dsl.reader import MAX_DEPTH, QueryReader
from tamis.query.dsl.text import named_analyzer
from tamis.query.dsl.token_graph import Stretch, analyse
from tamis.query.multi_term import BEYOND_UTF8, Between, Regexp, Wildcard
from tamis.query.spans import intervals, steps
from tamis.query.spans.intervals import Rule
from tamis.query.spans.query import SpanQuery
from tamis.query.tree import MatchNone, Query, Term
from tamis.script import parse_script

MODES = ("ordered", "unordered", "unordered_no_overlap")
FILTERS = {
    "containing": (steps.CONTAINING, False),
    "not_containing": (steps.CONTAINING, True),
    "contained_by": (steps.WITHIN, False),
    "not_contained_by": (steps.WITHIN, True),
    "overlapping": (steps.OVERLAPPING, False),
    "not_overlapping": (steps.OVERLAPPING, True),
    "before": (steps.BEFORE, False),
    "after": (steps.AFTER, False),
}


class AnyOfOptions(Parameters):
    intervals: list[dict[str, Any]]
    filter: dict[str, Any] | None = None


class AllOfOptions(AnyOfOptions):
    max_gaps: int = -1
    ordered: bool = False
    mode: str | None = None


class LeafOptions(Parameters, kw_only=True):
    analyzer: str | None = None
    use_field: str | None = None


class MatchOptions(LeafOptions):
    query: Scalar
    max_gaps: int = -1
    ordered: bool = False
    mode: str | None = None
    filter: dict[str, Any] | None = None


class PrefixOptions(LeafOptions):
    prefix: str


class WildcardOptions(LeafOptions):
    pattern: str


class RegexpOptions(WildcardOptions):
    flags: str = ""
    case_insensitive: bool = False


class FuzzyOptions(LeafOptions):
    term: str
    fuzziness: Fuzziness = "auto"
    prefix_length: Count = 0
    transpositions: bool = True


class RangeOptions(LeafOptions):
    gt: str | None = None
    gte: str | None = None
    lt: str | None = None
    lte: str | None = None


def build_intervals(body: dict[str, Any], reader: QueryReader) -> Query:
    name, parameters = only_field("intervals", body)
    if not isinstance(parameters, dict):
        raise ParsingError(f"[intervals] query needs a rule for [{name}]")
    boost = read_options("intervals", {"boost": parameters.get("boost", 1.0)}, Options).boost
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    rules = _RuleReader(reader, leaves.with_positions(field, "intervals"))
    rule = rules.read({key: value for key, value in parameters.items() if key != "boost"})
    reader.count_clauses(rule.leaf_count)
    return SpanQuery(field.name, rule.source, rule.least_length, boost=boost)


class _RuleReader:
    def __init__(self, reader: QueryReader, field: TextField) -> None:
        self._reader = reader
        self._field = field
        self._depth = 0

    def read(self, body: Any) -> Rule:
        if not isinstance(body, dict) or len(body) != 1 or not body.keys() <= _RULES.keys():
            raise ParsingError(f"an interval rule must be exactly one of [{', '.join(_RULES)}]")
        if self._depth > MAX_DEPTH:
            raise ParsingError(f"The nested depth of the interval rules exceeds the maximum of [{MAX_DEPTH}]")
        [(kind, parameters)] = body.items()
        options_class, build = _RULES[kind]
        self._depth += 1
        rule = build(self, read_options(kind, parameters, options_class))
        self._depth -= 1
        return rule

    def any_of(self, options: AnyOfOptions) -> Rule:
        return self._filtered(intervals.any_of([self.read(rule) for rule in options.intervals]), options.filter)

    def all_of(self, options: AllOfOptions) -> Rule:
        return self._combined([self.read(rule) for rule in options.intervals], options)

    def match(self, options: MatchOptions) -> Rule:
        field, analyzer = self._field_and_analyzer(options)
        stretches = analyse(options.query, analyzer)
        if len(stretches) == 1:
            stretches[0].gap = 0
        return self._combined(_words(field, stretches), options)

    def prefix(self, options: PrefixOptions) -> Rule:
        field, analyzer = self._field_and_analyzer(options)
        prefix = analyzer.normalize(self._checked("prefix", options.prefix)).encode()
        return intervals.leaf(Between(prefix, prefix + BEYOND_UTF8, field=field))

    def wildcard(self, options: WildcardOptions) -> Rule:
        field, analyzer = self._field_and_analyzer(options)
        pattern = leaves.normalized_pattern(self._checked("wildcard", options.pattern), analyzer.normalize)
        return intervals.leaf(Wildcard(pattern, field=field))

    def regexp(self, options: RegexpOptions) -> Rule:
        field, _ = self._field_and_analyzer(options)
        pattern = self._checked("regex", options.pattern)
        return intervals.leaf(Regexp(pattern, read_syntax(options.flags), options.case_insensitive, field=field))

    def fuzzy(self, options: FuzzyOptions) -> Rule:
        field, analyzer = self._field_and_analyzer(options)
        rule = read_fuzzy_rule(options.fuzziness, options.prefix_length, 0, options.transpositions, "scoring_boolean")
        return intervals.leaf(rule.pattern(field, analyzer.normalize(self._checked("fuzzy", options.term))))

    def range(self, options: RangeOptions) -> Rule:
        field, analyzer = self._field_and_analyzer(options)
        lows, highs = {options.gt, options.gte} - {None}, {options.lt, options.lte} - {None}
        if len(lows) != 1 or len(highs) != 1:
            raise ParsingError("the interval rule [range] needs one of [gt] and [gte], and one of [lt] and [lte]")
        low, high = (analyzer.normalize(str(ends.pop())) for ends in (lows, highs))
        bounds = Bounds(low, high, options.gt is None, options.lt is None)
        return intervals.leaf(Between(*self._field.term_range(bounds), field=field))

    def _combined(self, rules: Sequence[Rule], options: AllOfOptions | MatchOptions) -> Rule:
        mode = read_choice("mode", options.mode or ("ordered" if options.ordered else "unordered"), MODES)
        return self._filtered(intervals.all_of(rules, mode, min(options.max_gaps, 1 << 31)), options.filter)

    def _filtered(self, rule: Rule, condition: dict[str, Any] | None) -> Rule:
        if condition is None:
            return rule
        if len(condition) != 1 or not condition.keys() <= {*FILTERS, "script"}:
            raise ParsingError(f"an interval filter must be exactly one of [{', '.join(FILTERS)}, script]")
        [(kind, other)] = condition.items()
        if kind == "script":
            return intervals.accepted_by(rule, parse_script(other))
        return intervals.related(rule, *FILTERS[kind], self.read(other))

    def _field_and_analyzer(self, options: LeafOptions) -> tuple[str, Analyzer]:
        given = self._field if options.use_field is None else self._reader.scope.mapping.field(options.use_field)
        if given is None:
            raise IllegalArgumentError(f"[use_field] names the unmapped field [{options.use_field}]")
        field = leaves.with_positions(given, "intervals")
        return field.name, named_analyzer(options.analyzer, self._reader) or field.search_analyzer

    def _checked(self, kind: str, text: str) -> str:
        return leaves.short_enough(kind, text, self._reader.scope)


def _words(field: str, stretches: Sequence[Stretch]) -> list[Rule]:
    """A removed word leaves a gap that belongs to the word after it."""
    rules = []
    for stretch in stretches:
        paths = [intervals.all_of(_words(field, path), "ordered", 0) for path in stretch.paths]
        terms = [intervals.leaf(Term(field, term.encode())) for term in sorted(stretch.terms)]
        rules.append(intervals.extended(intervals.any_of(paths or terms), stretch.gap))
    return rules


_RULES: dict[str, tuple[type[Parameters], Callable[[_RuleReader, Any], Rule]]] = {
    "all_of": (AllOfOptions, _RuleReader.all_of),
    "any_of": (AnyOfOptions, _RuleReader.any_of),
    "fuzzy": (FuzzyOptions, _RuleReader.fuzzy),
    "match": (MatchOptions, _RuleReader.match),
    "prefix": (PrefixOptions, _RuleReader.prefix),
    "range": (RangeOptions, _RuleReader.range),
    "regexp": (RegexpOptions, _RuleReader.regexp),
    "wildcard": (WildcardOptions, _RuleReader.wildcard),
}
