"""Shows what an index makes of its fields and of text."""

from collections.abc import Sequence
from typing import Any

from tamis.analysis.analyzer import Analyzer
from tamis.analysis.api import answer_analyze
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.strings import StringField
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.settings import IndexSettings
from tamis.view.analysis import analysis_of


def field_definitions(index: Index, patterns: Sequence[str], include_defaults: bool) -> dict[str, dict[str, Any]]:
    mapping = index.mapping
    fields = (
        mapping.aliases.get(name, field) for pattern in patterns for name, field in mapping.named(pattern).items()
    )
    return {field.name: field.to_dict(include_defaults) for field in fields}


async def analyze(
    node: Node, context: RequestContext, index: Index | None, body: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The reply, and warnings."""
    context.raise_if_cancelled()
    analysis = index.mapping.analysis if index else analysis_of(None)
    field_analyzer = _field_analyzer(index, body["field"]) if index and isinstance(body.get("field"), str) else None
    settings = index.settings if index else IndexSettings()
    return await node.pools.search.run(answer_analyze, body, analysis, field_analyzer, settings)


def _field_analyzer(index: Index, name: str) -> Analyzer | None:
    field = index.mapping.field(name)
    if field is None:
        return None
    if not isinstance(field, StringField):
        raise IllegalArgumentError(
            f"Can't process field [{name}], Analysis requests are only supported on tokenized fields"
        )
    return field.analyzer or index.mapping.analysis.analyzer("keyword")
