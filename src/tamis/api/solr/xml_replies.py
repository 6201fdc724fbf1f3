"""Replies in XML, where an element's tag is the type of its value."""

import re
from collections.abc import Callable, Iterable
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import msgspec

from tamis.api.solr.params import NamedList

TypeOf = Callable[[str], str]  # the type in the mapping of a document's field

_TAGS = {bool: "bool", int: "int", float: "double", str: "str"}
_FIELD_TAGS = {("long", int): "long", ("float", float): "float", ("date", str): "date"}
_FIELD_TAGS |= {("float", int): "float", ("double", int): "double"}
_MAY_BE_DATES = ("start", "end", "min", "max", "mean", "val", "value", "groupValue")  # in facets, statistics, groups
_DATE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def encode_xml(sections: dict[str, Any], type_of: TypeOf) -> bytes:
    parts = (
        _document(name, value, type_of) if name == "doc" and value is not None else _element(name, value, type_of)
        for name, value in sections.items()
    )
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n{_tagged("response", None, parts)}\n'
    return _NOT_IN_XML.sub(lambda found: f"#{ord(found[0])};", text).encode()  # as Solr writes them


def _element(name: str | None, value: Any, type_of: TypeOf, field_type: str = "") -> str:
    if isinstance(value, msgspec.Raw):
        value = msgspec.json.decode(value)
    if isinstance(value, dict) and not field_type and value.get("numFoundExact") is True:
        counts = "".join(f' {key}="{_text(each)}"' for key, each in value.items() if key != "docs")
        return _tagged("result", name, (_document(None, each, type_of) for each in value["docs"]), counts)
    if isinstance(value, dict | NamedList):
        pairs = value.items() if isinstance(value, dict) else value
        return _tagged("lst", name, (_element(key, each, type_of, field_type) for key, each in pairs))
    if isinstance(value, list | tuple):
        return _tagged("arr", name, (_element(None, each, type_of, field_type) for each in value))
    if value is None:
        return _tagged("null", name, ())
    return _tagged(_tag(name, value, field_type), name, [_text(value)])


def _document(name: str | None, fields: dict[str, Any], type_of: TypeOf) -> str:
    return _tagged("doc", name, (_element(key, value, type_of, type_of(key)) for key, value in fields.items()))


def _tag(name: str | None, value: Any, field_type: str) -> str:
    kind = type(value)
    if kind is str and not field_type and name in _MAY_BE_DATES and _DATE.fullmatch(value):
        return "date"
    if kind is int and value.bit_length() > 31 and (field_type, kind) not in _FIELD_TAGS:
        return "long"
    return _FIELD_TAGS.get((field_type, kind), _TAGS[kind])


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else escape(str(value), {"\r": "&#13;"})


def _tagged(tag: str, name: str | None, content: Iterable[str], attributes: str = "") -> str:
    named = "" if name is None else f" name={quoteattr(name)}"
    return f"<{tag}{named}{attributes}>{''.join(content)}</{tag}>"
