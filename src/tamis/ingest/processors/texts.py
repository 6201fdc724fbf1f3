"""Processors that change, split and join strings."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote_plus

from tamis.analysis.deadline import seconds_for
from tamis.analysis.html_strip import HtmlStripFilter
from tamis.analysis.parameters import Parameters, Resources
from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.expressions import Expression
from tamis.ingest.options import Input, Options, changing
from tamis.ingest.values import as_text, class_name, wrong_type

BLANKS = "".join(map(chr, range(ord(" ") + 1)))  # what Java's `trim` takes away
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")


def changing_strings(options: Options, change: Callable[[str, Document], Any]) -> Step:
    """The field holds a string, or a list of them."""
    given = Input(options, object)

    def change_all(value: Any, document: Document) -> Any:
        if type(value) is str:
            return change(value, document)
        if type(value) is not list:
            raise wrong_type(given.path, value, str)
        for element in value:
            if type(element) is not str:
                raise IllegalArgumentError(
                    f"value [{as_text(element)}] of type [{class_name(element)}] in list field [{given.path}] "
                    "cannot be cast to [java.lang.String]"
                )
        return [change(element, document) for element in value]

    return changing(options, given, change_all)


def read_expression(options: Options, name: str) -> Expression:
    try:
        return Expression(options.text(name))
    except IllegalArgumentError as error:
        raise options.fault(name, f"Invalid regex pattern. {error.reason}") from None


def lowercase(options: Options) -> Step:
    return changing_strings(options, lambda text, _: text.lower())


def uppercase(options: Options) -> Step:
    return changing_strings(options, lambda text, _: text.upper())


def trim(options: Options) -> Step:
    return changing_strings(options, lambda text, _: text.strip(BLANKS))


def urldecode(options: Options) -> Step:
    return changing_strings(options, lambda text, _: url_decoded(text))


def url_decoded(text: str) -> str:
    if _BAD_ESCAPE.search(text):
        raise IllegalArgumentError("Could not URL-decode value: a % must be followed by two hexadecimal digits")
    return unquote_plus(text)


def gsub(options: Options) -> Step:
    pattern = read_expression(options, "pattern")
    replacement = pattern.java.replacer(options.text("replacement"))

    def substitute(text: str, document: Document) -> str:
        pieces: list[str] = []
        start = 0
        for match in pattern.matches(text, document.run):
            pieces += text[start : match.start()], replacement(match)
            document.grow(len(pieces[-1]))
            start = match.end()
        return "".join(pieces) + text[start:]

    return changing_strings(options, substitute)


def html_strip(options: Options) -> Step:
    markup = HtmlStripFilter(Parameters("processor", "html_strip", {}, Resources(files={})))

    def strip(text: str, _: Document) -> str:
        return markup.filtered(text, seconds_for(text)) if "<" in text and ">" in text else text

    return changing_strings(options, strip)


def split(options: Options) -> Step:
    given, separator = Input(options), read_expression(options, "separator")
    keeps_trailing = options.flag("preserve_trailing")
    return changing(options, given, lambda text, document: separator.split(text, document.run, keeps_trailing))


def join(options: Options) -> Step:
    given, separator = Input(options, list), options.text("separator")

    def joined(values: list[Any], document: Document) -> str:
        document.grow(len(separator) * len(values))
        return separator.join(map(as_text, values))

    return changing(options, given, joined)
