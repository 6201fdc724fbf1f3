"""`text` and `keyword`."""

from functools import cached_property
from typing import Any

import numpy as np

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping.fields.base import MAX_TERM_BYTES, Environment, Form, Shortcut, TermsField
from tamis.mapping.parameters import Parameter, Update, boolean, count, one_of, only_default, show, text
from tamis.native import Strings
from tamis.segment.schema import Detail, FieldSpec, TermsSpec

NO_LIMIT = (1 << 31) - 1
# Offsets are not stored: they can be found again by analysing the source.
DETAILS = {"docs": Detail.DOCS, "freqs": Detail.FREQS, "positions": Detail.POSITIONS, "offsets": Detail.POSITIONS}


class StringField(TermsField):
    index = Parameter("index", True, boolean)
    similarity_name = Parameter[str | None]("similarity", None, text)
    eager_global_ordinals = Parameter("eager_global_ordinals", False, boolean, Update.FREELY)  # a hint with no use here

    analyzer: Analyzer | None = None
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
        """Segments hold what the analyzer makes of this, so that is checked here, while the document can be refused."""
        encoded = _as_text(value).encode()
        if self.analyzer is not None and self.analyzer.may_refuse:
            self.analyzer.check(_as_text(value))
        if len(encoded) > MAX_TERM_BYTES and self.spec is not None:
            self._check_terms(encoded)
        return encoded

    def _check_terms(self, encoded: bytes) -> None:
        longest = len(encoded)
        if self.analyzer is not None:
            tokens = self.analyzer.analyze(Strings.of([encoded]))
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


class TextField(StringField):
    type = "text"

    analyzer_name = Parameter("analyzer", "default", text)
    search_analyzer_name = Parameter[str | None]("search_analyzer", None, text, Update.FREELY)
    quote_analyzer_name = Parameter[str | None]("search_quote_analyzer", None, text, Update.FREELY)
    index_options = Parameter("index_options", "positions", one_of(*DETAILS))
    norms = Parameter("norms", True, boolean, Update.ONLY_OFF)
    position_increment_gap = Parameter[int | None]("position_increment_gap", None, count)
    term_vector = only_default("term_vector", "no")
    fielddata = only_default("fielddata", False)
    index_phrases = only_default("index_phrases", False)

    analyzer: Analyzer

    def configure(self, environment: Environment) -> None:
        if self.position_increment_gap is not None and not (self.index and self.has_positions):
            raise IllegalArgumentError(
                f"Cannot set position_increment_gap on field [{self.name}] without positions enabled"
            )
        analysis = environment.analysis
        self.analyzer = analysis.analyzer(self.analyzer_name)
        self.search_analyzer, self.quote_analyzer = analysis.default_search, analysis.default_search_quoted
        if self.search_analyzer_name is not None or self.analyzer_name != "default":
            self.search_analyzer = self.quote_analyzer = analysis.analyzer(
                self.search_analyzer_name or self.analyzer_name
            )
        if self.quote_analyzer_name is not None:
            self.quote_analyzer = analysis.analyzer(self.quote_analyzer_name)
        super().configure(environment)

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
    null_value = Parameter[str | None]("null_value", None, lambda value: None if value is None else text(value))
    normalizer_name = Parameter[str | None]("normalizer", None, text)
    index_options = Parameter("index_options", "docs", one_of("docs", "freqs"))
    norms = Parameter("norms", False, boolean, Update.ONLY_OFF)
    split_queries_on_whitespace = only_default("split_queries_on_whitespace", False)

    def configure(self, environment: Environment) -> None:
        if self.normalizer_name is not None:
            self.analyzer = environment.analysis.normalizer(self.normalizer_name)
        super().configure(environment)

    @cached_property
    def spec(self) -> FieldSpec | None:
        if not self.searchable:
            return None
        detail = DETAILS[self.index_options] if self.index else Detail.NONE
        return TermsSpec(self.name, detail, self.norms and self.index, self.doc_values, self.analyzer)

    def term(self, value: Any) -> bytes:
        return super().term(value if self.analyzer is None else self.analyzer.normalize(_as_text(value)))

    def stored_value(self, value: Any) -> str | None:
        is_ignored = len(_as_text(value).encode("utf-16-le")) // 2 > self.ignore_above
        return None if is_ignored else self.term(value).decode()


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list) or value is None:
        raise IllegalArgumentError(f"Expected text but found [{show(value)}]")
    return show(value)
