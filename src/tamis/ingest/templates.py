"""Options that may hold Mustache, each compiled to a function of the document."""

from collections.abc import Callable
from typing import Any, TypeVar

from tamis.ingest.document import Document
from tamis.script.mustache import JSON, compile_template

T = TypeVar("T")

Template = Callable[[Document], T]


def is_template(text: str) -> bool:
    return "{{" in text


def text_template(text: str, media_type: str = JSON) -> Template[str]:
    if not is_template(text):
        return lambda _: text
    render = compile_template(text, media_type)
    needs_prefixes = "_ingest" in text or "_source" in text

    def fill(document: Document) -> str:
        ctx = document.ctx
        filled = render([ctx, {"_source": ctx, "_ingest": document.ingest}] if needs_prefixes else [ctx])
        document.grow(len(filled))
        return filled

    return fill


def read_template(text: str, read: Callable[[str], T]) -> Template[T]:
    """What `read` makes of the text: once, if it is the same for all documents."""
    if is_template(text):
        fill = text_template(text)
        return lambda document: read(fill(document))
    constant = read(text)
    return lambda _: constant


def value_template(value: Any, media_type: str = JSON) -> Template[Any]:
    """Each document gets lists and objects of its own."""
    if isinstance(value, str):
        return text_template(value, media_type)
    if isinstance(value, list):
        elements = [value_template(element, media_type) for element in value]
        return lambda document: [element(document) for element in elements]
    if isinstance(value, dict):
        members = [(text_template(key, media_type), value_template(each, media_type)) for key, each in value.items()]
        return lambda document: {key(document): member(document) for key, member in members}
    return lambda _: value
