"""`_termvectors`, `_mtermvectors` and `_terms_enum`."""

import time
from typing import Annotated, Any

import msgspec

from tamis.api.elastic.inspection import with_matches
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search import read_keep_alive
from tamis.errors import TamisError, ValidationError
from tamis.node import terms
from tamis.node.node import Node
from tamis.node.reading import Freshness, Lookup
from tamis.node.security.access import needs
from tamis.query.dsl.options import Parameters, read_options
from tamis.search.term_vectors import VectorOptions

routes = Routes()

_VECTOR_PARAMS = (
    *("fields", "offsets", "positions", "payloads", "term_statistics", "field_statistics"),
    *("routing", "version", "realtime", "preference"),
)


class _Wanted(VectorOptions, rename={"index": "_index", "id": "_id"}):
    index: str | None = None
    id: str | int | None = None
    doc: dict[str, Any] | None = None
    routing: str | None = None
    version: int | None = None
    realtime: bool = True
    preference: str = ""


class _ManyWanted(Parameters):
    docs: tuple[dict[str, Any], ...] = ()
    ids: tuple[str | int, ...] = ()
    parameters: dict[str, Any] | None = None


class _TermsEnum(Parameters):
    field: str
    string: str = ""
    size: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 10
    case_insensitive: bool = False
    search_after: str | None = None
    index_filter: Any = None
    timeout: str = "1s"


@routes.add(
    "GET POST", "/{index}/_termvectors", "/{index}/_termvectors/{id}", params=_VECTOR_PARAMS, body=Body.OPTIONAL
)
@needs(index="read")
async def get_term_vectors(node: Node, request: Request) -> dict[str, Any]:
    in_path = {"_id": request.path["id"]} if "id" in request.path else {}
    return await _vectors(node, request, _read_wanted(request, request.json() | in_path))


@routes.add("GET POST", "/_mtermvectors", "/{index}/_mtermvectors", params=(*_VECTOR_PARAMS, "ids"), body=Body.OPTIONAL)
@needs(index="read")
async def get_many_term_vectors(node: Node, request: Request) -> dict[str, Any]:
    body = read_options("mtermvectors", request.json(), _ManyWanted)
    documents = [*body.docs, *({"_id": each} for each in (*body.ids, *request.names("ids")))]
    if not documents:
        raise ValidationError("multi term vectors: no documents requested")
    replies = []
    for wanted in [_read_wanted(request, (body.parameters or {}) | document) for document in documents]:
        try:
            replies.append(await _vectors(node, request, wanted))
        except TamisError as error:
            described = {"root_cause": error.root_causes(), **error.describe()}
            replies.append({"_index": wanted.index, "_id": wanted.id, "error": described})
    return {"docs": replies}


@routes.add("GET POST", "/{index}/_terms_enum", body=Body.REQUIRED)
@needs(index="read")
async def enumerate_terms(node: Node, request: Request) -> dict[str, Any]:
    wanted = read_options("terms_enum", request.json(), _TermsEnum)
    indices = await with_matches(node, request.context, node.resolve(request.names("index")), wanted.index_filter)
    question = terms.TermsQuestion(
        wanted.field, wanted.string, wanted.case_insensitive, wanted.search_after, wanted.size
    )
    found, is_complete = await terms.list_terms(
        node, request.context, indices, question, read_keep_alive(wanted.timeout) or 0
    )
    count = sum(index.shard_count for index in indices)
    return {"_shards": {"total": count, "successful": count, "failed": 0}, "terms": found, "complete": is_complete}


def _read_wanted(request: Request, given: dict[str, Any]) -> _Wanted:
    in_url = {name: value for name, value in request.params.items() if name in _VECTOR_PARAMS}
    wanted = read_options("termvectors", {"_index": request.path.get("index"), **in_url, **given}, _Wanted)
    if wanted.index is None or (wanted.id is None) == (wanted.doc is None):
        raise ValidationError("term vectors need an index, and either an id or a doc")
    return wanted


async def _vectors(node: Node, request: Request, wanted: _Wanted) -> dict[str, Any]:
    assert wanted.index is not None
    started = time.monotonic()
    options = VectorOptions(**{name: getattr(wanted, name) for name in VectorOptions.__struct_fields__})
    lookup = Lookup(wanted.index, str(wanted.id), wanted.routing, version=wanted.version)
    source = None if wanted.doc is None else msgspec.json.encode(wanted.doc)
    freshness = Freshness(wanted.realtime, preference=wanted.preference)
    version, vectors = await terms.get_vectors(node, request.context, lookup, source, options, freshness)
    return {
        "_index": node.names.shown(wanted.index),
        **({} if wanted.id is None else {"_id": lookup.id}),
        "_version": version,
        "found": vectors is not None,
        "took": int((time.monotonic() - started) * 1000),
        **({} if vectors is None else {"term_vectors": vectors}),
    }
