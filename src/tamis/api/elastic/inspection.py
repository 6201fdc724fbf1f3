"""What can be asked of indices' fields without searching them: `_validate/query` and `_field_caps`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.remotes import ask_clusters
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search import QUERY_STRING_PARAMS, body_from_url
from tamis.context import RequestContext
from tamis.errors import BadRequestError, ParsingError, ValidationError
from tamis.mapping.fields import FieldType
from tamis.mapping.fields.metadata import IGNORED, INDEX, SOURCE
from tamis.mapping.mapping import Mapping
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.query_rewriting import Documents, rewrite_search
from tamis.node.search import search
from tamis.node.security.access import needs
from tamis.query.description import describe
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.dsl.options import Parameters, read_options
from tamis.search.request import parse_count, parse_search
from tamis.segment.schema import ID, ROUTING, SEQ_NO, VERSION
from tamis.wildcards import matches

routes = Routes()

_VALIDATE_PARAMS = (*INDEX_OPTIONS, *QUERY_STRING_PARAMS, "explain", "rewrite", "all_shards")
_CAPS_PARAMS = (*INDEX_OPTIONS, "fields", "include_unmapped", "types")
_INDEX_CAPS_PATH = "/_remote/_field_caps/{index}"
_SHOWN_METADATA = ID, IGNORED, INDEX, ROUTING, SEQ_NO, SOURCE, VERSION
_FAMILIES = {"constant_keyword": "keyword", "wildcard": "keyword", "match_only_text": "text"}


class _CapsBody(Parameters):
    fields: list[str] | str = ""
    index_filter: Any = None


class _Capability(NamedTuple):
    type: str
    searchable: bool = False
    aggregatable: bool = False
    is_metadata: bool = False
    meta: dict[str, str] | None = None


_IndexCaps = dict[str, dict[str, _Capability]]  # by index and field


@routes.add("GET POST", "/_validate/query", "/{index}/_validate/query", params=_VALIDATE_PARAMS, body=Body.OPTIONAL)
@needs(index="read view_index_metadata")
async def validate_query(node: Node, request: Request) -> dict[str, Any]:
    indices = node.resolve(request.names("index"), request.index_options())
    explains, all_shards = request.flag("explain") or request.flag("rewrite"), request.flag("all_shards")
    in_url = {key: value for key, value in body_from_url(request).items() if key == "query"}
    try:
        documents = Documents(node, request.context, [index.name for index in indices])
        wanted = await rewrite_search(documents, parse_count(request.json() | in_url))
    except BadRequestError as error:
        return {"valid": False} | ({"error": error.reason} if explains else {})
    explanations = []
    for index in indices:
        try:
            query = parse_query(wanted.query, QueryScope(index.mapping, index.name, wanted.now_millis))
            verdict = {"index": index.name, "valid": True, "explanation": describe(query, index.mapping)}
        except BadRequestError as error:
            verdict = {"index": index.name, "valid": False, "error": error.reason}
        explanations += [verdict | {"shard": n} for n in range(index.shard_count)] if all_shards else [verdict]
    return {
        "_shards": {"total": len(explanations), "successful": len(explanations), "failed": 0},
        "valid": all(verdict["valid"] for verdict in explanations),
        **({"explanations": explanations} if explains else {}),
    }


@routes.add("GET POST", "/_field_caps", "/{index}/_field_caps", params=_CAPS_PARAMS, body=Body.OPTIONAL)
@needs(index="read view_index_metadata")
async def field_capabilities(node: Node, request: Request) -> dict[str, Any]:
    _read_caps_body(request)  # a fault in it is no cluster's
    by_cluster, skipped = await ask_clusters(node, request, "POST", _INDEX_CAPS_PATH, index_capabilities, _IndexCaps)
    indices = {prefix + index: fields for prefix, answer in by_cluster.items() for index, fields in answer.items()}
    types = request.names("types")
    by_field: defaultdict[str, dict[str, _Capability]] = defaultdict(dict)
    for index, fields in indices.items():
        for name, capability in fields.items():
            if not types or capability.type in types:
                by_field[name][index] = capability
    if request.flag("include_unmapped"):
        for by_index in by_field.values():
            by_index |= {index: _Capability("unmapped") for index in indices if index not in by_index}
    reply: dict[str, Any] = {
        "indices": [*indices],
        "fields": {name: _merged(by_field[name]) for name in sorted(by_field)},
    }
    if skipped:
        reply["failed_indices"] = sum(len(names) for names, _ in skipped)
        reply["failures"] = [{"indices": names, "failure": {"error": error.describe()}} for names, error in skipped]
    return reply


@routes.add("POST", _INDEX_CAPS_PATH, params=_CAPS_PARAMS, body=Body.OPTIONAL)
@needs(index="read view_index_metadata")
async def index_capabilities(node: Node, request: Request) -> _IndexCaps:
    """One cluster's share, which another may ask for."""
    patterns, index_filter = _read_caps_body(request)
    resolved = node.resolve(request.names("index"), request.index_options())
    indices = await with_matches(node, request.context, resolved, index_filter)
    return {index.name: dict(_capabilities(index.mapping, patterns)) for index in indices}


def _read_caps_body(request: Request) -> tuple[list[str], Any]:
    """The patterns of the fields, and the `index_filter`."""
    body = read_options("field_caps_request", request.json(), _CapsBody)
    in_body = body.fields if isinstance(body.fields, list) else [name for name in body.fields.split(",") if name]
    if in_body and "fields" in request.params:
        raise ParsingError("can't specify a request body and [fields] request parameter")
    if not (patterns := in_body or request.names("fields")):
        raise ValidationError("no fields specified")
    return patterns, body.index_filter


async def with_matches(node: Node, context: RequestContext, indices: Selection, query: Any) -> Selection:
    if query is None:
        return indices
    wanted = parse_search({"query": query, "size": 0, "track_total_hits": 1})
    totals = {index: (await search(node, context, indices.only([index]), wanted)).page.total for index in indices}
    return indices.only(filter(totals.get, indices))


def _capabilities(mapping: Mapping, patterns: list[str]) -> Iterator[tuple[str, _Capability]]:
    """Of the fields that fit, and of the objects around them."""
    for name in [*mapping.fields, *mapping.aliases, *_SHOWN_METADATA]:
        field = mapping.field(name)
        if field is not None and any(matches(pattern, name) for pattern in patterns):
            kind = name if field.is_metadata else _FAMILIES.get(field.type, field.type)
            yield name, _Capability(kind, field.searchable, field.doc_values, field.is_metadata, field.meta)
            while name := name.rpartition(".")[0]:
                if (entry := mapping.tree.entries.get(name)) and not isinstance(entry, FieldType):
                    yield name, _Capability(entry.type)


def _merged(by_index: dict[str, _Capability]) -> dict[str, Any]:
    kinds = sorted({capability.type for capability in by_index.values()})
    merged = {}
    for kind in kinds:
        chosen = {index: capability for index, capability in by_index.items() if capability.type == kind}
        described: dict[str, Any] = {"type": kind, "metadata_field": any(each.is_metadata for each in chosen.values())}
        for ability in ("searchable", "aggregatable"):
            lacking = [index for index, capability in chosen.items() if not getattr(capability, ability)]
            described[ability] = not lacking
            if 0 < len(lacking) < len(chosen):
                described[f"non_{ability}_indices"] = lacking
        if len(kinds) > 1:
            described["indices"] = list(chosen)
        for key, value in sorted({item for capability in chosen.values() for item in (capability.meta or {}).items()}):
            described.setdefault("meta", {}).setdefault(key, []).append(value)
        merged[kind] = described
    return merged
