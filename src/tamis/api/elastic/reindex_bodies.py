"""Reads the bodies of `_reindex`, and the searches in those of `_update_by_query` and `_delete_by_query`."""

import re
from collections.abc import Collection
from typing import Any, cast, get_args

from msgspec.structs import replace

from tamis.errors import IllegalArgumentError, MalformedContentError, NumberFormatError, ValidationError
from tamis.hits.sort_clauses import BY_RELEVANCE
from tamis.mapping.parameters import show
from tamis.node.operations import Target
from tamis.node.reindexing.changes import DISCARD_ROUTING, KEEP_ROUTING, Destination
from tamis.node.reindexing.remote_source import RemoteSource
from tamis.node.remotes.http import Endpoint, authorization
from tamis.search.request import SearchRequest, parse_search
from tamis.settings import values
from tamis.settings.remote import Address, Tls
from tamis.shard.operations import VersionType

DEFAULT_BATCH_SIZE = 1000
REMOTE_TIMEOUT = "30s"

_SEARCH_KEYS = {
    *("query", "size", "sort", "_source", "slice", "runtime_mappings", "min_score", "post_filter", "terminate_after"),
    *("timeout", "stats", "version", "seq_no_primary_term"),
}
_REMOTE_SEARCH_KEYS = {"query", "size", "sort", "_source", "slice", "min_score", "post_filter", "runtime_mappings"}
_REMOTE_KEYS = {"host", "username", "password", "api_key", "headers", "socket_timeout", "connect_timeout"}
_HEADER_NAME = re.compile(
    r"(?!(host|connection|upgrade|transfer-encoding|content-.*)$)[\w-]+", re.ASCII | re.IGNORECASE
)


def members(name: str, given: Any, known: Collection[str] | None = None) -> dict[str, Any]:
    """A copy of an object, without its nulls."""
    if not isinstance(given, dict):
        raise MalformedContentError(f"[{name}] must be an object")
    if known is not None and (unknown := given.keys() - known):
        raise MalformedContentError(f"[{name}] unknown field [{min(unknown)}]")
    return {key: value for key, value in given.items() if value is not None}


def read_scroll(body: dict[str, Any], max_docs: int | None) -> SearchRequest:
    """The search of a whole scroll. Unless it is sorted, it goes in the order in which the documents are stored."""
    search = parse_search({"size": DEFAULT_BATCH_SIZE, **body})
    if body.get("sort") and not search.sort:
        search.sort = BY_RELEVANCE
    _check_keys(body, _SEARCH_KEYS)
    if search.size == 0:
        raise ValidationError("[size] cannot be [0] in a scroll context")
    return replace(search, size=min(search.size, max_docs or search.size))


def read_destination(given: Any, require_alias: bool) -> Destination:
    dest = members("dest", given, ("index", "routing", "op_type", "version_type", "pipeline"))
    texts = {key: _text("dest", key, value) for key, value in dest.items()}
    routing = texts.get("routing", KEEP_ROUTING)
    if routing not in (KEEP_ROUTING, DISCARD_ROUTING) and not routing.startswith("="):
        raise ValidationError("routing must be unset, [keep], [discard] or [=<some new value>]")
    op_type, version_type = texts.get("op_type", "index").lower(), texts.get("version_type", "internal")
    if op_type not in ("index", "create"):
        raise IllegalArgumentError(f"opType must be 'create' or 'index', found: [{op_type}]")
    version_type = "external" if version_type == "external_gt" else version_type
    if version_type not in get_args(VersionType):
        raise IllegalArgumentError(f"No version type match [{version_type}]")
    if op_type == "create" and version_type != "internal":
        raise ValidationError("create operations only support internal versioning. use index instead")
    target = Target(texts.get("index", ""), None, require_alias, texts.get("pipeline"))
    return Destination(target, routing, op_type == "create", cast(VersionType, version_type))


def read_source_names(given: Any) -> list[str]:
    lists = [_text("source", "index", each) for each in (given if isinstance(given, list) else [given])]
    return [name for text in lists for name in values.comma_list(text)]


def read_remote_source(given: Any, tls: Tls, names: list[str], search: dict[str, Any], size: int) -> RemoteSource:
    """No error quotes a value that may be a secret."""
    remote = members("remote", given)
    if unknown := remote.keys() - _REMOTE_KEYS:
        raise IllegalArgumentError(f"Unsupported fields in [remote]: [{','.join(sorted(unknown))}]")
    _check_keys(search, _REMOTE_SEARCH_KEYS)
    headers = members("headers", remote.pop("headers", {}))
    texts = {key: _text("remote", key, value) for key, value in remote.items()}
    for present, absent in (("username", "password"), ("password", "username")):
        if present in texts and absent not in texts:
            raise ValidationError(f"reindex from remote source included {present} but not {absent}")
    if {"api_key", "username"} <= texts.keys():
        raise ValidationError("reindex from remote source takes an api_key or a username, but not both")
    headers |= authorization(*(texts.get(key, "") for key in ("username", "password", "api_key")))
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and isinstance(value, str) and value.isprintable()):
            raise IllegalArgumentError(f"[headers] cannot hold [{name[:100]}] with that value")
    timeouts = (_seconds(key, texts.get(key, REMOTE_TIMEOUT)) for key in ("connect_timeout", "socket_timeout"))
    connect_seconds, read_seconds = timeouts
    body = {"sort": ["_doc"], **search, "size": size, "version": True}
    return RemoteSource(Endpoint(_address(texts.get("host")), headers, tls, connect_seconds, read_seconds), names, body)


def _address(host: str | None) -> Address:
    if host is None:
        raise IllegalArgumentError("[host] must be specified to reindex from a remote cluster")
    try:
        return Address.parse(host)
    except ValueError as problem:
        shown = "one with a user in it" if "@" in host else f"[{host[:200]}]"
        raise IllegalArgumentError(f"[host] {problem} but was {shown}") from None


def _seconds(key: str, text: str) -> float:
    try:
        return values.duration(text)
    except ValueError as problem:
        reason = f"failed to parse setting [{key}] with value [{text}]"
        raise IllegalArgumentError(reason) from NumberFormatError(str(problem))


def _check_keys(search: dict[str, Any], allowed: Collection[str]) -> None:
    if others := search.keys() - allowed:
        raise ValidationError(f"{min(others)} is not supported in this context")


def _text(holder: str, key: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise MalformedContentError(f"[{holder}] failed to parse field [{key}]: it must be a string")
    return show(value)
