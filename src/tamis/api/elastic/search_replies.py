"""A search's result, as Elasticsearch words it."""

import time
from typing import Any

from msgspec import Raw

from tamis.api.elastic.messages import Request
from tamis.hits.fetch import HitList
from tamis.node.search import SearchResult
from tamis.node.search_failures import distinct_failures
from tamis.search.inner_hits import count_as_integers
from tamis.search.request import COUNT_NONE, SearchRequest
from tamis.search.results import Page


def search_reply(request: Request, wanted: SearchRequest, result: SearchResult, started: float) -> dict[str, Any]:
    reply = {
        "took": int((time.monotonic() - started) * 1000),
        "timed_out": result.page.timed_out,
        "_shards": shards_header(result),
        "hits": hits_section(result, wanted, request.flag("rest_total_hits_as_int")),
    }
    if result.clusters:
        reply |= clusters_header(result)
    if wanted.terminate_after:
        reply["terminated_early"] = result.page.terminated_early
    if result.aggregations:
        reply["aggregations"] = Raw(result.aggregations)
    is_typed = request.flag("typed_keys")
    if wanted.suggest:
        names = [f"{each.kind}#{each.name}" if is_typed else each.name for each in wanted.suggest]
        reply["suggest"] = dict(zip(names, result.page.suggestions, strict=True))
    if wanted.profile:
        reply["profile"] = {"shards": result.profiles}
    return reply


def hits_section(result: SearchResult, wanted: SearchRequest, total_as_int: bool) -> HitList:
    if total_as_int:
        count_as_integers(result.hits)
    return {**_total(result.page, wanted, total_as_int), "max_score": result.page.max_score, "hits": result.hits}


def shards_header(result: SearchResult) -> dict[str, Any]:
    total, failed = result.shard_count, len(result.failures)
    header: dict[str, Any] = {"total": total, "successful": total - failed, "skipped": result.skipped, "failed": failed}
    if failed:
        header["failures"] = [failure.describe() for failure in distinct_failures(result.failures)]
    return header


def clusters_header(result: SearchResult) -> dict[str, Any]:
    return {"_clusters": result.clusters} if result.clusters else {}


def _total(page: Page, wanted: SearchRequest, as_int: bool) -> HitList:
    if wanted.count_limit == COUNT_NONE:
        return {"total": -1} if as_int else {}
    relation = "eq" if page.total_is_exact else "gte"
    return {"total": page.total if as_int else {"value": page.total, "relation": relation}}
