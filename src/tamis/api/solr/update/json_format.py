"""Updates in JSON: a list of documents, or an object of commands."""

from contextlib import suppress
from typing import Any

import msgspec

from tamis.api.solr.bodies import Members, as_object, charset, decode_json, decode_text, listed
from tamis.api.solr.params import NO_PARAMS, Params, UnservedError
from tamis.api.solr.update.commands import Add, Command, Commit, Delete, DeleteByQuery, Document
from tamis.errors import MalformedContentError
from tamis.mapping.parameters import show

_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def read_json(body: bytes, content_type: str, has_commands: bool) -> list[Command]:
    if charset(content_type) == "utf-8":
        with suppress(ValueError):
            return [Add(_split_list(body), NO_PARAMS)]
    commands: list[Command] = []
    for value in decode_json(decode_text(body, content_type)):
        if isinstance(value, list) or not has_commands:
            commands.append(_add(value, NO_PARAMS))
            continue
        for name, given in as_object(value, "an update").pairs:
            commands += [_command(name, each) for each in listed(given)]
    return commands


def read_document(source: msgspec.Raw) -> Document:
    [value] = decode_json(decode_text(bytes(source), ""))
    return _document(value)


def _command(name: str, given: Any) -> Command:
    if name == "delete":
        if not isinstance(given, Members):
            return Delete(_single(given), NO_PARAMS)
        if "query" in given:
            return DeleteByQuery(_single(given["query"]), _options(given, "query"))
        if "id" not in given:
            raise MalformedContentError("a [delete] needs an [id] or a [query]")
        return Delete(_single(given["id"]), _options(given, "id"))
    if name not in ("add", "commit", "optimize"):
        raise UnservedError("update command", name)
    members = as_object(given, name)
    if name != "add":
        return Commit(name == "optimize", _options(members, ""))
    return _add(members["doc"], _options(members, "doc")) if "doc" in members else _add(members, NO_PARAMS)


def _single(subject: Any) -> str:
    if subject is None or isinstance(subject, list | dict):
        raise MalformedContentError(f"the [id] or [query] of a [delete] must be one value, not {show(subject)[:100]}")
    return show(subject)


def _add(documents: Any, options: Params) -> Add:
    return Add([_document(each) for each in listed(documents)], options)


def _document(value: Any) -> Document:
    """A key that comes twice has both values."""
    document: Document = {}
    for name, given in as_object(value, "a document").pairs:
        document[name] = [*listed(document[name]), *listed(given)] if name in document else given
    return document


def _options(members: Members, subject: str) -> Params:
    return Params.of((name, show(value)) for name, value in members.items() if name != subject)
