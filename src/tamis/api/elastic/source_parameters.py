"""The URL parameters that choose what is returned of a document's source."""

from tamis.api.elastic.messages import Request
from tamis.mapping.source import SourceFilter

SOURCE_PARAMS = ("_source", "_source_includes", "_source_excludes")


def source_filter(request: Request, default: SourceFilter | None) -> SourceFilter | None:
    """None if no source is wanted, and `default` if the URL does not say."""
    if request.params.keys().isdisjoint(SOURCE_PARAMS):
        return default
    switch = request.params.get("_source", "true")
    if switch == "false":
        return None
    includes = request.names("_source_includes") or ([] if switch == "true" else request.names("_source"))
    return SourceFilter(tuple(includes), tuple(request.names("_source_excludes")))
