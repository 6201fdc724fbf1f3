"""`_synonyms`: synonym sets and their rules."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec

from tamis.api.elastic.mappings import reload_details
from tamis.api.elastic.messages import Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.scripts import read_body
from tamis.api.elastic.shapes import ACKNOWLEDGED
from tamis.cluster.records import new_id
from tamis.errors import ValidationError
from tamis.node import synonym_sets
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.security.access import needs

T = TypeVar("T")

routes = Routes()

_PRIVILEGE = "manage_search_synonyms"
_PAGING = ("from", "size")
_CHANGING = ("refresh",)  # a change always reloads before it is answered


class _Text(msgspec.Struct, forbid_unknown_fields=True):
    synonyms: str


class _Rule(_Text):
    id: str = msgspec.field(default_factory=new_id)


class _Set(msgspec.Struct, forbid_unknown_fields=True):
    synonyms_set: list[_Rule] | _Rule


@routes.add("GET", "/_synonyms", params=_PAGING)
@needs(cluster=_PRIVILEGE)
async def list_sets(node: Node, request: Request) -> dict[str, Any]:
    sets = node.cluster.state.synonyms
    results = [{"synonyms_set": name, "count": len(sets[name].rules)} for name in _page(request, sorted(sets))]
    return {"count": len(sets), "results": results}


@routes.add("GET", "/_synonyms/{id}", params=_PAGING)
@needs(cluster=_PRIVILEGE)
async def get_set(node: Node, request: Request) -> dict[str, Any]:
    rules = synonym_sets.rules_of(node.cluster.state, request.path["id"])
    return {"count": len(rules), "synonyms_set": [{"id": key, "synonyms": rules[key]} for key in _page(request, rules)]}


@routes.add("PUT", "/_synonyms/{id}", params=_CHANGING, body=Body.REQUIRED)
@needs(cluster=_PRIVILEGE)
async def put_set(node: Node, request: Request) -> Response:
    set_id, given = request.path["id"], read_body(request.json(), _Set).synonyms_set
    rules = {rule.id: rule.synonyms for rule in (given if isinstance(given, list) else [given])}
    result = "updated" if set_id in node.cluster.state.synonyms else "created"
    return _changed(node, result, await synonym_sets.put_set(node, request.context, set_id, rules))


@routes.add("DELETE", "/_synonyms/{id}")
@needs(cluster=_PRIVILEGE)
async def delete_set(node: Node, request: Request) -> dict[str, Any]:
    await synonym_sets.delete_set(node, request.context, request.path["id"])
    return ACKNOWLEDGED


@routes.add("GET", "/_synonyms/{id}/{rule}")
@needs(cluster=_PRIVILEGE)
async def get_rule(node: Node, request: Request) -> dict[str, Any]:
    set_id, rule_id = request.path["id"], request.path["rule"]
    return {"id": rule_id, "synonyms": synonym_sets.rule_of(node.cluster.state, set_id, rule_id)}


@routes.add("PUT", "/_synonyms/{id}/{rule}", params=_CHANGING, body=Body.REQUIRED)
@needs(cluster=_PRIVILEGE)
async def put_rule(node: Node, request: Request) -> Response:
    set_id, rule_id, rule = request.path["id"], request.path["rule"], read_body(request.json(), _Text).synonyms
    result = "updated" if rule_id in synonym_sets.rules_of(node.cluster.state, set_id) else "created"
    return _changed(node, result, await synonym_sets.put_rule(node, request.context, set_id, rule_id, rule))


@routes.add("DELETE", "/_synonyms/{id}/{rule}", params=_CHANGING)
@needs(cluster=_PRIVILEGE)
async def delete_rule(node: Node, request: Request) -> Response:
    reloaded = await synonym_sets.delete_rule(node, request.context, request.path["id"], request.path["rule"])
    return _changed(node, "deleted", reloaded)


def _changed(node: Node, result: str, reloaded: Sequence[Index]) -> Response:
    reply = {"result": result, "reload_analyzers_details": reload_details(node, reloaded)}
    return Response(reply, 201 if result == "created" else 200)


def _page(request: Request, items: Iterable[T]) -> list[T]:
    start, size = request.integer("from", 0, minimum=0), request.integer("size", 10, minimum=0)
    if start + size > synonym_sets.MAX_RULES:
        raise ValidationError(f"[from] + [size] must be less than or equal to {synonym_sets.MAX_RULES}")
    return list(items)[start : start + size]
