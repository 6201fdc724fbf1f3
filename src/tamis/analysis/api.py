"""Answers the body of an `_analyze` request."""

from collections.abc import Iterator
from typing import Any

import msgspec

from tamis.analysis.analyzer import Analyzer, filtered_text
from tamis.analysis.registry import Analysis
from tamis.analysis.tokens import MAX_TOKENS, Token
from tamis.errors import IllegalArgumentError, MalformedContentError, ValidationError
from tamis.settings import IndexSettings


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    text: str | list[str] | None = None
    analyzer: str | None = None
    normalizer: str | None = None
    field: str | None = None
    tokenizer: str | dict[str, Any] | None = None
    filter: list[str | dict[str, Any]] = []
    char_filter: list[str | dict[str, Any]] = []
    explain: bool = False
    attributes: str | list[str] = []


def answer_analyze(
    body: dict[str, Any], analysis: Analysis, field_analyzer: Analyzer | None, settings: IndexSettings
) -> tuple[dict[str, Any], list[str]]:
    """The reply, and warnings about the request. `field_analyzer` is that of the body's `field`, if mapped."""
    try:
        request = msgspec.convert(body, _Request, strict=False)
    except msgspec.ValidationError as problem:
        raise MalformedContentError(f"[analyze_request] {problem}") from None
    _validate(request, has_index=not analysis.is_global)
    analyzer = _choose_analyzer(request, analysis, field_analyzer)
    if request.tokenizer is not None:
        analyzer.check_limits(settings)
    # Elasticsearch's built-in analyzers leave a gap between texts only when they serve an index.
    gap = analyzer.position_gap if not analysis.is_global or analyzer.is_custom else 0
    run = _Run(_as_list(request.text), gap, settings.analyze_max_token_count, _as_list(request.attributes))
    steps = (*analyzer.char_filters, analyzer.tokenizer, *analyzer.filters)
    warnings = [warning for step in steps for warning in step.warnings]
    if request.explain:
        return {"detail": run.explain(analyzer)}, warnings
    return {"tokens": [_describe(token) for token in run.tokens(analyzer)]}, warnings


def _validate(request: _Request, has_index: bool) -> None:
    has_components = request.tokenizer is not None or request.filter or request.char_filter
    if not _as_list(request.text):
        raise ValidationError("text is missing")
    if request.normalizer is not None:
        if not has_index:
            raise ValidationError("index is required if normalizer is specified")
        if request.tokenizer is not None or request.analyzer is not None:
            raise ValidationError("tokenizer/analyze should be null if normalizer is specified")
    named = {
        "a named analyzer": request.analyzer,
        "a named normalizer": request.normalizer,
        "a field-specific analyzer": request.field,
    }
    for description, name in named.items():
        if name is not None and has_components:
            raise ValidationError(f"cannot define extra components on {description}")
    if request.field is not None and not has_index:
        raise IllegalArgumentError("analysis based on a specific field requires an index")


def _choose_analyzer(request: _Request, analysis: Analysis, field_analyzer: Analyzer | None) -> Analyzer:
    if request.tokenizer is not None:
        return analysis.custom_analyzer(request.tokenizer, request.filter, request.char_filter)
    if request.filter or request.char_filter:
        return analysis.custom_normalizer(request.filter, request.char_filter)
    if request.analyzer is not None:
        return analysis.analyzer(request.analyzer)
    if request.normalizer is not None:
        return analysis.normalizer(request.normalizer)
    return field_analyzer or analysis.default


class _Run(msgspec.Struct):
    """The texts of a request, and how to show their tokens."""

    texts: list[str]
    position_gap: int
    max_token_count: int
    attributes: list[str]

    def tokens(self, analyzer: Analyzer) -> Iterator[Token]:
        tokens = analyzer.tokens_of_values(self.texts, self.position_gap, max(MAX_TOKENS, self.max_token_count))
        for count, token in enumerate(tokens, start=1):
            if count > self.max_token_count:
                raise IllegalArgumentError(
                    "The number of tokens produced by calling _analyze has exceeded the allowed maximum of "
                    f"[{self.max_token_count}]. This limit can be set by changing the [index.analyze.max_token_count] "
                    "index level setting."
                )
            yield token

    def explain(self, analyzer: Analyzer) -> dict[str, Any]:
        if not analyzer.is_custom:
            return {"custom_analyzer": False, "analyzer": self._stage(analyzer.name, analyzer)}
        tokenizer, filters, char_filters = analyzer.tokenizer, analyzer.filters, analyzer.char_filters
        return {
            "custom_analyzer": True,
            "charfilters": [
                {
                    "name": step.name,
                    "filtered_text": [filtered_text(t, char_filters[:count]) for t in self.texts],
                }
                for count, step in enumerate(char_filters, 1)
            ],
            "tokenizer": self._stage(tokenizer.name, Analyzer(tokenizer, [], char_filters)),
            "tokenfilters": [
                self._stage(step.name, Analyzer(tokenizer, filters[:count], char_filters))
                for count, step in enumerate(filters, 1)
            ],
        }

    def _stage(self, name: str, chain: Analyzer) -> dict[str, Any]:
        shown = ["bytes", "positionLength", "termFrequency"]
        if any(token_filter.uses_keyword_mark for token_filter in chain.filters):
            shown.append("keyword")
        if wanted := {attribute.lower() for attribute in self.attributes}:
            shown = [attribute for attribute in shown if attribute.lower() in wanted]
        return {"name": name, "tokens": [_describe(token) | _attributes(token, shown) for token in self.tokens(chain)]}


def _describe(token: Token) -> dict[str, Any]:
    described = {
        "token": token.term,
        "start_offset": token.start_offset,
        "end_offset": token.end_offset,
        "type": token.type,
        "position": token.position,
    }
    return described | {"positionLength": token.position_length} if token.position_length > 1 else described


def _attributes(token: Token, shown: list[str]) -> dict[str, Any]:
    attributes = {
        "bytes": f"[{' '.join(f'{byte:x}' for byte in token.term.encode())}]",
        "keyword": token.keyword,
        "positionLength": token.position_length,
        "termFrequency": 1,
    }
    return {name: value for name, value in attributes.items() if name in shown}


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
