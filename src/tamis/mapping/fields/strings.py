"""`text` and `keyword`."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from tamis.analysis.analyzer import Analyzer
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.shingles import FixedShingles
from tamis.analysis.ngrams import prefixes
from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping.fields.base import MAX_TERM_BYTES, Entry, Environment, Form, Identity, Shortcut, TermsField
from tamis.mapping.parameters import (
    Definition,
    Parameter,
    Update,
    boolean,
    count,
    json_object,
    one_of,
    optional_text,
    show,
    text,
)
from tamis.native import Strings
from tamis.segment.field import Field
from tamis.segment.reader import Segment
from tamis.segment.schema import Detail, FieldSpec, TermsSpec
from tamis.segment.uninvert import occurrences, with_column

NO_LIMIT = (1 << 31) - 1
MAX_PREFIX_LENGTH = 20
# Offsets are not stored: they can be found again by analysing the source.
DETAILS = {"docs": Detail.DOCS, "freqs": Detail.FREQS, "positions": Detail.POSITIONS, "offsets": Detail.POSITIONS}

TERM_VECTORS = (
    *("no", "yes", "with_positions", "with_offsets", "with_positions_offsets"),
    *("with_positions_payloads", "with_positions_offsets_payloads"),
)


class StringField(TermsField):
    index = Parameter("index", True, boolean)
    similarity_name = Parameter[str | None]("similarity", None, text)
    eager_global_ordinals = Parameter("eager_global_ordinals", False, boolean, Update.FREELY)  # a hint with no use here

    analyzer: Analyzer | None = None
    search_analyzer: Analyzer | None = None
    ignore_above = NO_LIMIT

    def configure(self, environment: Environment) -> None:
        name = self.similarity_name or "default"
        if name not in environment.similarities:
            raise MapperParsingError(f"Unknown Similarity type [{name}] for field [{self.name}]")
        self.similarity = environment.similarities[name]
        self.shortcut = Shortcut(
            Form.STRING, self.ignore_above, reads_strings=not (self.analyzer and self.analyzer.may_refuse)
        )

    def term(self, value: Any) -> bytes:
        return _as_text(value).encode()

    def encode(self, value: Any) -> bytes | None:
        return _as_text(value).encode()

    def entries(self, value: Any, document: Identity) -> Iterable[Entry]:
        """Segments hold what the analyzer makes of this, so that is checked here, while the document can be refused."""
        text = _as_text(value)
        (encoded,) = self.encode_all([text]) or [self._checked(text.encode())]
        return [(self, encoded)]

    def encode_all(self, texts: Iterable[str]) -> list[bytes] | None:
        if self.analyzer is None or not self.analyzer.may_refuse:
            return None
        return [*map(self._checked, self.analyzer.prepare(texts))]

    def _checked(self, encoded: bytes) -> bytes:
        if len(encoded) > MAX_TERM_BYTES and self.spec is not None:
            self._check_terms(encoded)
        return encoded

    def _check_terms(self, encoded: bytes) -> None:
        longest = len(encoded)
        if self.analyzer is not None:
            if not self.analyzer.makes_long_terms:
                return
            tokens = self.analyzer.analyze_prepared(Strings.of([encoded]))
            longest = np.diff(tokens.terms.offsets)[tokens.term_ids[tokens.term_ids >= 0]].max(initial=0)
        if longest > MAX_TERM_BYTES:
            raise IllegalArgumentError(
                f'Document contains at least one immense term in field="{self.name}" (whose UTF8 encoding is longer'
                f" than the max length {MAX_TERM_BYTES}), all of which were skipped.  Please correct the analyzer to"
                " not produce such terms."
            )

    def sort_value(self, encoded: bytes) -> str:
        return encoded.decode()

    def stored_value(self, value: Any) -> str | None:
        return str(_as_text(value))


def _prefix_options(value: Any) -> Definition:
    options = {"min_chars": 2, "max_chars": 5} | {key: count(number) for key, number in json_object(value).items()}
    if len(options) > 2 or not 1 <= options["min_chars"] <= options["max_chars"] < MAX_PREFIX_LENGTH:
        raise ValueError(f"it takes [min_chars] and [max_chars], in order, from 1 to {MAX_PREFIX_LENGTH - 1}")
    return options


def _frequency_filter(value: Any) -> Definition:
    value = json_object(value)
    if unknown := value.keys() - {"min", "max", "min_segment_size"}:
        raise ValueError(f"unknown parameter [{min(unknown)}]")
    return {key: count(number) if key == "min_segment_size" else float(show(number)) for key, number in value.items()}


class TextField(StringField):
    type = "text"

    analyzer_name = Parameter("analyzer", "default", text)
    search_analyzer_name = Parameter[str | None]("search_analyzer", None, text, Update.FREELY)
    quote_analyzer_name = Parameter[str | None]("search_quote_analyzer", None, text, Update.FREELY)
    index_options = Parameter("index_options", "positions", one_of(*DETAILS))
    norms = Parameter("norms", True, boolean, Update.ONLY_OFF)
    position_increment_gap = Parameter[int | None]("position_increment_gap", None, count)
    term_vector = Parameter("term_vector", "no", one_of(*TERM_VECTORS))  # they are always made from the source
    doc_values = Parameter("fielddata", False, boolean, Update.FREELY)
    frequency_filter = Parameter[Definition]("fielddata_frequency_filter", {}, _frequency_filter, Update.FREELY)
    index_phrases = Parameter("index_phrases", False, boolean)
    index_prefixes = Parameter[Definition | None]("index_prefixes", None, _prefix_options)

    phrase_field: "TextField | None" = None  # holds pairs of words
    prefix_field: "TextField | None" = None  # holds the prefixes of `prefix_lengths`
    prefix_lengths = range(0)

    analyzer: Analyzer
    search_analyzer: Analyzer

    def configure(self, environment: Environment) -> None:
        if self.position_increment_gap is not None and not (self.index and self.has_positions):
            raise IllegalArgumentError(
                f"Cannot set position_increment_gap on field [{self.name}] without positions enabled"
            )
        analysis = environment.analysis
        self.analyzer = analysis.analyzer(self.analyzer_name)
        if updateable := [step.name for step in self.analyzer.filters if step.is_updateable]:
            raise IllegalArgumentError(
                f"analyzer [{self.analyzer.name}] contains filters [{', '.join(updateable)}] "
                "that are not allowed to run in index time mode."
            )
        self.search_analyzer, self.quote_analyzer = analysis.default_search, analysis.default_search_quoted
        if self.search_analyzer_name is not None or self.analyzer_name != "default":
            self.search_analyzer = self.quote_analyzer = analysis.analyzer(
                self.search_analyzer_name or self.analyzer_name
            )
        if self.quote_analyzer_name is not None:
            self.quote_analyzer = analysis.analyzer(self.quote_analyzer_name)
        super().configure(environment)
        self._add_shortcuts()

    def _add_shortcuts(self) -> None:
        for key in ("fielddata", "index_phrases", "index_prefixes"):
            if self.given.get(key) and not self.index:
                raise IllegalArgumentError(f"Cannot set {key} on unindexed field [{self.name}]")
        if self.index_phrases:
            if not self.has_positions:
                raise IllegalArgumentError(
                    f"Cannot set index_phrases on field [{self.name}] if positions are not enabled"
                )
            self.phrase_field = self.derive("_index_phrase", FixedShingles(2))
        if self.index_prefixes:
            self.prefix_lengths = range(self.index_prefixes["min_chars"], self.index_prefixes["max_chars"] + 1)
            self.prefix_field = self.derive("_index_prefix", prefixes(self.prefix_lengths))
            self.prefix_field.norms, self.prefix_field.index_options = False, "docs"
        self.sub_fields = [field for field in (self.phrase_field, self.prefix_field) if field]

    def derive(self, key: str, step: TokenFilter) -> "TextField":
        """A sub-field whose analyzers take one more step."""
        derived = copy(self)
        vars(derived).update(name=f"{self.name}.{key}", store=False, copy_to=[], doc_values=False, multi_fields={})
        derived.is_hidden, derived.phrase_field, derived.prefix_field = key.startswith("_index"), None, None
        derived.analyzer = self.analyzer.followed_by(step)
        derived.search_analyzer = self.search_analyzer.followed_by(step)
        derived.quote_analyzer = self.quote_analyzer.followed_by(step)
        return derived

    def in_segment(self, segment: Segment) -> Field:
        if not self.doc_values:
            return segment.field(self.name)
        return segment.derive(self._fielddata_key, lambda: self._fielddata(segment))

    def fielddata_size(self, segment: Segment) -> int:
        """The memory that it takes, if a search has loaded it."""
        loaded: Field | None = segment.derived.get(self._fielddata_key)
        return 0 if loaded is None else loaded.column.data.nbytes + loaded.column.chunks.nbytes

    @property
    def _fielddata_key(self) -> object:
        return TextField, self.name, show(self.frequency_filter)

    def _fielddata(self, segment: Segment) -> Field:
        field, limits = segment.field(self.name), self.frequency_filter
        rows, ordinals = occurrences(field)
        if limits and len(rows):
            total = segment.field_entries[self.name].rows_with_terms
            least, most = (n if n > 1 else int(n * total) for n in (limits.get("min", 0), limits.get("max", NO_LIMIT)))
            counts = np.bincount(ordinals)[ordinals]
            is_kept = (least <= counts) & (counts <= most) | (total < limits.get("min_segment_size", 0))
            rows, ordinals = rows[is_kept], ordinals[is_kept]
        return with_column(field, rows, ordinals, field.present)

    @cached_property
    def has_positions(self) -> bool:
        return DETAILS[self.index_options] is Detail.POSITIONS

    @cached_property
    def spec(self) -> FieldSpec | None:
        if not self.index:
            return None
        detail = DETAILS[self.index_options]
        gap = self.analyzer.position_gap if self.position_increment_gap is None else self.position_increment_gap
        return TermsSpec(self.name, detail, self.norms, analyzer=self.analyzer, position_gap=gap)


class KeywordField(StringField):
    type = "keyword"

    doc_values = Parameter("doc_values", True, boolean)
    ignore_above = Parameter("ignore_above", NO_LIMIT, count, Update.FREELY)
    null_value = Parameter[str | None]("null_value", None, optional_text)
    normalizer_name = Parameter[str | None]("normalizer", None, text)
    index_options = Parameter("index_options", "docs", one_of("docs", "freqs"))
    norms = Parameter("norms", False, boolean, Update.ONLY_OFF)
    split_queries_on_whitespace = Parameter("split_queries_on_whitespace", False, boolean, Update.FREELY)

    def configure(self, environment: Environment) -> None:
        if self.normalizer_name is not None:
            self.analyzer = environment.analysis.normalizer(self.normalizer_name)
        if self.split_queries_on_whitespace:
            self.search_analyzer = environment.analysis.custom_analyzer("whitespace", [], [])
        super().configure(environment)

    @cached_property
    def spec(self) -> FieldSpec | None:
        if not self.searchable:
            return None
        detail = DETAILS[self.index_options] if self.index else Detail.NONE
        return TermsSpec(self.name, detail, self.norms and self.index, self.doc_values, self.analyzer)

    def term(self, value: Any) -> bytes:
        text = _as_text(value)
        return (text if self.analyzer is None else self.analyzer.normalize(text)).encode()

    def sorted_terms(self, values: Iterable[Any]) -> list[bytes]:
        """Texts sort as their UTF-8 does, and faster."""
        texts = {value if type(value) is str else _as_text(value) for value in values}
        if self.analyzer is not None:
            texts = set(map(self.analyzer.normalize, texts))
        return list(map(str.encode, sorted(texts)))

    def stored_value(self, value: Any) -> str | None:
        return self.term(value).decode() if self.is_within_limit(_as_text(value)) else None

    def is_within_limit(self, value: str) -> bool:
        return len(value.encode("utf-16-le")) // 2 <= self.ignore_above


KEYWORD_PARAMETERS = KeywordField.parameters.keys() - {"meta"}


def _as_text(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, dict | list) or value is None:
        raise IllegalArgumentError(f"Expected text but found [{show(value)}]")
    return show(value)
