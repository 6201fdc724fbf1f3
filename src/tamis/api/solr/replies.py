"""Replies and errors in Solr's shape, in the format that `wt` asks for."""

import time
from functools import cache

import msgspec

from tamis.api.router import Reply
from tamis.api.solr.params import NO_PARAMS, Params, UnservedError
from tamis.api.solr.routes import Request, Sections
from tamis.api.solr.schema.schema import VERSION, schema_of
from tamis.api.solr.select.documents import SCORE, new_names
from tamis.api.solr.targets import named_indices
from tamis.api.solr.xml_replies import TypeOf, encode_xml
from tamis.errors import TamisError, UnauthenticatedError, as_tamis_error
from tamis.node.node import Node
from tamis.node.search_failures import SearchPhaseError

_HEADERS = {name: {"Content-Type": f"application/{name};charset=utf-8"} for name in ("json", "xml")}
_EXCEPTION = "org.apache.solr.common.SolrException"
_encode = msgspec.json.Encoder().encode


class Replying:
    """Made before the request is carried out, so that a bad option stops it."""

    def __init__(self, params: Params, sent: Params, started: float) -> None:
        self._format = params.text("wt", "json")
        if self._format not in _HEADERS:
            raise UnservedError("response format", f"wt={self._format}")
        self._is_indented, self._has_header = params.flag("indent"), not params.flag("omitHeader")
        self._echoed = NO_PARAMS if params.text("echoParams") == "none" else sent
        self._started = started

    def reply(self, node: Node, request: Request, sections: Sections) -> Reply:
        header = {"status": 0, "QTime": int((time.monotonic() - self._started) * 1000)}
        header |= sections.pop("responseHeader", {})
        if self._has_header:
            sections = {"responseHeader": header | self._echo(sections), **sections}
        if self._format == "xml":
            return Reply(200, _HEADERS["xml"], encode_xml(sections, _field_types(node, request)))
        content = _encode(sections)
        return Reply(200, _HEADERS["json"], msgspec.json.format(content) if self._is_indented else content)

    def _echo(self, sections: Sections) -> Sections:
        if not (self._echoed and ("response" in sections or "grouped" in sections)):
            return {}
        return {"params": {name: texts[0] if len(texts) == 1 else texts for name, texts in self._echoed.items()}}


def error_reply(error: Exception, params: Params = NO_PARAMS) -> Reply:
    known = as_tamis_error(error)
    is_xml, classes = params.text("wt") == "xml", {"error-class": _EXCEPTION, "root-error-class": _EXCEPTION}
    metadata = classes if is_xml else NO_PARAMS.named_list(classes.items())
    sections = {
        "responseHeader": {"status": known.status, "QTime": 0},
        "error": {"metadata": metadata, "msg": _message(known), "code": known.status},
    }
    challenge = {"WWW-Authenticate": 'Basic realm="solr"'} if isinstance(known, UnauthenticatedError) else {}
    body = encode_xml(sections, str) if is_xml else _encode(sections)
    return Reply(known.status, _HEADERS["xml" if is_xml else "json"] | challenge, body)


def _message(error: TamisError) -> str:
    if isinstance(error, SearchPhaseError):
        return str(error.root_causes()[0]["reason"])
    cause = str(error.details.get("caused_by", {}).get("reason", ""))
    cause = _message(error.__cause__) if isinstance(error.__cause__, TamisError) else cause
    return error.reason if cause in error.reason else f"{error.reason}: {cause}"


def _field_types(node: Node, request: Request) -> TypeOf:
    """The indices are looked up only if the reply holds a document."""
    old_names = new_names(request.params.names("fl"))

    @cache
    def type_of(shown_name: str) -> str:
        name = old_names.get(shown_name, shown_name)
        fields = (schema_of(index.mapping).field(name) for index in named_indices(node, request))
        usual = {SCORE: "float", VERSION: "long"}.get(name, "keyword")
        return next((field.type for field in fields if field), usual)

    return type_of
