"""`_explain` and `_rank_eval`."""

from statistics import fmean
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search import QUERY_STRING_PARAMS, body_from_url, search_options
from tamis.api.elastic.search_templates import rendered
from tamis.api.elastic.source_parameters import SOURCE_PARAMS
from tamis.errors import IllegalArgumentError, ParsingError, TamisError, ValidationError
from tamis.hits.fetch import Hit
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.operations import RoutingMissingError
from tamis.node.search import SearchOptions, search
from tamis.node.security.access import needs
from tamis.query.dsl.options import Parameters, read_options
from tamis.query.explanation import Explanation
from tamis.search.evaluation import METRICS, Metric, Rating
from tamis.search.request import parse_search

routes = Routes()

_EXPLAIN_PARAMS = (*QUERY_STRING_PARAMS, *SOURCE_PARAMS, "stored_fields", "routing", "preference")
_NOT_IN_RATED_REQUESTS = {
    **dict.fromkeys(("aggs", "aggregations"), "contain aggregations"),
    "suggest": "contain a suggest section",
    "highlight": "contain a highlighter section",
    "profile": "use profile",
    "explain": "use explain",
}


class _Rated(Parameters, rename={"index": "_index", "id": "_id"}):
    index: str
    id: str | int
    rating: Rating


class _RatedRequest(Parameters):
    id: str
    ratings: list[_Rated]
    request: dict[str, Any] | None = None
    template_id: str | None = None
    params: dict[str, Any] | None = None
    summary_fields: tuple[str, ...] = ()


class _Template(Parameters):
    id: str
    template: dict[str, Any]


class _Evaluation(Parameters):
    requests: list[_RatedRequest]
    metric: dict[str, dict[str, Any]]
    templates: tuple[_Template, ...] = ()
    max_concurrent_searches: int = 10  # an upper bound: they run one at a time


@routes.add("GET POST", "/{index}/_explain/{id}", params=_EXPLAIN_PARAMS, body=Body.OPTIONAL)
@needs(index="read")
async def explain_document(node: Node, request: Request) -> Response:
    name, document_id, body = request.path["index"], request.path["id"], request.json()
    index, routing = node.names.for_reading(name, request.params.get("routing") or None)
    filtered = node.resolve([name]).unrouted()
    if unknown := body.keys() - {"query"}:
        raise ParsingError(f"request does not support [{min(unknown)}]")
    body |= body_from_url(request)
    if "query" not in body:
        raise ValidationError("query is missing")
    if index.mapping.routing_required and routing is None:
        raise RoutingMissingError(index.name, document_id)
    options = SearchOptions([routing or document_id], request.params.get("preference", ""))

    async def find(indices: Selection, query: Any) -> Hit | None:
        only_it = {"query": query, "post_filter": {"ids": {"values": [document_id]}}, "explain": True}
        wanted = parse_search({"_source": False} | body | only_it)
        result = await search(node, request.context, indices, wanted, options)
        return next(iter(result.hits), None)

    matched = await find(filtered, body["query"])
    hit = matched or await find(Selection([index]), {"match_all": {}})
    reply: dict[str, Any] = {"_index": index.name, "_id": document_id, "matched": matched is not None}
    if hit is None:
        return Response(reply, 404)
    reply["explanation"] = hit.explanation if matched else Explanation(0.0, "the document does not match the query")
    if body.keys() & {"_source", "stored_fields"}:
        reply["get"] = {"found": True} | {
            key: part for key, part in (("_source", hit.source), ("fields", hit.fields)) if part
        }
    return Response(reply)


@routes.add(
    "GET POST", "/_rank_eval", "/{index}/_rank_eval", params=(*INDEX_OPTIONS, "search_type"), body=Body.REQUIRED
)
@needs(index="read")
async def evaluate_ranking(node: Node, request: Request) -> dict[str, Any]:
    evaluation = read_options("rank_eval", request.json(), _Evaluation)
    metric = _read_metric(evaluation.metric)
    if not evaluation.requests:
        raise IllegalArgumentError("Cannot evaluate ranking if no search requests with rated results are provided.")
    indices, options = node.resolve(request.names("index"), request.index_options()), search_options(request)
    details, failures = {}, {}
    for rated in evaluation.requests:
        ratings = _ratings_by_document(rated)
        wanted = parse_search(
            await _body_of(node, rated, evaluation) | {"size": metric.k, "_source": list(rated.summary_fields) or False}
        )
        try:
            with request.context.for_part() as context:
                hits = (await search(node, context, indices, wanted, options)).hits
            details[rated.id] = _judge(metric, hits, ratings)
        except TamisError as error:
            failures[rated.id] = {"error": {"root_cause": error.root_causes(), **error.describe()}}
    score = fmean(each["metric_score"] for each in details.values()) if details else "NaN"
    return {"metric_score": score, "details": details, "failures": failures}


async def _body_of(node: Node, rated: _RatedRequest, evaluation: _Evaluation) -> dict[str, Any]:
    template = next((each.template for each in evaluation.templates if each.id == rated.template_id), None)
    if (rated.request is None) == (template is None):
        raise IllegalArgumentError(f"rated request [{rated.id}] needs either a [request] or a known [template_id]")
    body = rated.request or {}
    if template is not None:
        body = await rendered(node, template | {"params": rated.params or {}})
    for key, offence in _NOT_IN_RATED_REQUESTS.items():
        if body.get(key):
            raise IllegalArgumentError(f"Query in rated requests should not {offence}.")
    return body


def _read_metric(definition: dict[str, dict[str, Any]]) -> Metric:
    if len(definition) != 1 or not definition.keys() <= METRICS.keys():
        raise ParsingError(f"[metric] takes one of [{', '.join(METRICS)}], not [{', '.join(definition)}]")
    [(name, parameters)] = definition.items()
    return read_options(name, parameters, METRICS[name])


def _ratings_by_document(rated: _RatedRequest) -> dict[tuple[str, Any], int]:
    ratings = {(document.index, str(document.id)): document.rating for document in rated.ratings}
    if len(ratings) < len(rated.ratings):
        raise IllegalArgumentError(f"Found duplicate rated document key in evaluation request [{rated.id}]")
    return ratings


def _judge(metric: Metric, hits: list[Hit], ratings: dict[tuple[str, Any], int]) -> dict[str, Any]:
    of_hits = [ratings.get((hit.index, hit.id)) for hit in hits]
    score, details = metric.measure(of_hits, list(ratings.values()))
    return {
        "metric_score": score,
        "unrated_docs": [{"_index": hit.index, "_id": hit.id} for hit in hits if (hit.index, hit.id) not in ratings],
        "hits": [{"hit": hit, "rating": rating} for hit, rating in zip(hits, of_hits, strict=True)],
        "metric_details": {metric.name: details},
    }
