"""Runs pipelines without a node."""

from tamis.context import RequestContext
from tamis.ingest.options import Options
from tamis.ingest.parsing import parse_pipeline
from tamis.ingest.simulation import simulate


def results(processors, sources, verbose=False, others=None, **definition):
    stored = {name: parse_pipeline(name, {"processors": each}, {}) for name, each in (others or {}).items()}
    pipeline = parse_pipeline("main", {"processors": processors, **definition}, {})
    body = Options({"docs": [{"_index": "logs-app-default", "_source": source} for source in sources]})
    return simulate(pipeline, body, verbose, RequestContext(), stored.get)


def outcome(processors, source, **options):
    """The source that comes out, or the reason why none does, or None if it is dropped."""
    (result,) = results(processors, [source], **options)
    return result and (result["error"]["reason"] if "error" in result else result["doc"]["_source"])


def made(kind, value, **options):
    """What a processor makes of the field `m`, which is left out if it stays as it was."""
    result = outcome([{kind: {"field": "m", **options}}], {"m": value})
    return (
        result if isinstance(result, str) else {key: new for key, new in result.items() if (key, new) != ("m", value)}
    )
